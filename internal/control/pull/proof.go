package pull

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/control/run"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/forge"
	"github.com/belay/belay/internal/git"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/stringx"
)

// statusName is the name of Belay's commit status.
const statusName = "belay"

// provenance is what the issue's runs say of the commit that was pushed.
type provenance struct {
	// maker is the run that made the commit. Its ID is empty if a person did.
	maker run.Run
	// hosts are those that any of the runs contacted. With openNetwork there may have been others.
	hosts       []string
	openNetwork bool
	check       issue.CheckResult
	hasCheck    bool
}

func (w *work) provenance(ctx context.Context) (p provenance, err error) {
	s := w.service
	_, project, err := run.DescribeIssue(ctx, s.Store.Queries, w.issue)
	if err != nil {
		return p, err
	}
	p.check, p.hasCheck = issue.CheckResultOf(w.issue), project != nil && project.Check != ""
	runs, err := control.All(ctx, control.System, w.CompanyID,
		func(ctx context.Context, actor control.Actor, companyID string, page control.PageRequest) (control.Page[run.Run], error) {
			return s.Runs.List(ctx, actor, companyID, run.Filter{IssueID: w.IssueID}, page)
		})
	for _, r := range slices.Backward(runs) {
		if head := ptr.Value(r.HeadCommit); head == w.Push.Head && head != ptr.Value(r.BaseCommit) {
			p.maker = r
		}
		if r.Network != nil {
			p.hosts, p.openNetwork = append(p.hosts, r.Network.Contacted...), p.openNetwork || r.Network.Mode == enum.NetworkOpen
		}
	}
	for i, host := range p.hosts {
		p.hosts[i] = strings.TrimSuffix(host, ":443")
	}
	p.hosts = slices.Compact(slices.Sorted(slices.Values(p.hosts)))
	return p, err
}

// status is the commit status, which names as many of the hosts as fit.
func (p provenance) status() forge.Check {
	status := forge.Check{Name: statusName, State: forge.CheckPassed}
	start := "check " + issue.CheckResult{Status: p.check.Status}.InWords()
	switch {
	case p.check.Status == issue.CheckFailed:
		status.State = forge.CheckFailed
	case p.check.Status == issue.CheckNotRun && p.hasCheck:
		status.State = forge.CheckPending
	case p.check.Status == issue.CheckNotRun:
		start = "no check"
	}
	if len(p.check.ChangedScripts) > 0 {
		start += ", script changed"
	}
	if digest := ptr.Value(p.maker.ContextDigest); digest != "" {
		start += "; context " + git.Short(digest)
	}
	for shown := len(p.hosts); ; shown-- {
		status.Description = start + "; hosts: " + p.hostsInWords(p.hosts[:shown])
		if shown == 0 || utf8.RuneCountInString(status.Description) <= forge.MaxDescriptionRunes {
			return status
		}
	}
}

func (p provenance) hostsInWords(shown []string) string {
	words := slices.Clone(shown)
	if more := len(p.hosts) - len(shown); more > 0 {
		words = append(words, fmt.Sprintf("%d more", more))
	}
	if p.openNetwork {
		words = append(words, "any (open network)")
	}
	if len(words) == 0 {
		return "none"
	}
	return strings.Join(words, ", ")
}

// sendProof gives the pushed commit its status, which leads to the comment with its attestation.
func (w *work) sendProof(ctx context.Context) error {
	p, err := w.provenance(ctx)
	if err != nil {
		return err
	}
	text, err := w.attestation(ctx, p)
	if err == nil {
		err = w.keepComment(ctx, text)
	}
	if err != nil {
		return err
	}
	status, repo, commit := p.status(), w.headRepo(), w.Push.Head
	status.URL = w.Comment.URL
	sent := commit + " " + digestOf(status.Description)
	if w.Push.Status == sent {
		return nil
	}
	if _, err := w.once(ctx, write{
		action: "status_set", id: fmt.Sprint(w.ID, " ", w.Comment.Edits, " ", sent), subject: w.subject(),
		send: func(ctx context.Context, _ string) (posted, error) {
			return posted{}, w.client.SetStatus(ctx, repo, commit, status)
		},
		find: func(ctx context.Context, _ string, _ time.Time) (*posted, error) {
			checks, err := w.client.Checks(ctx, repo, commit)
			if slices.ContainsFunc(checks, func(c forge.Check) bool { return c.Name == status.Name && c.Description == status.Description }) {
				return &posted{}, nil
			}
			return nil, err
		},
	}); err != nil {
		return err
	}
	return w.record(ctx, func() { w.Push.Status = sent })
}

// attestation returns the text of the comment that goes with the status.
func (w *work) attestation(ctx context.Context, p provenance) (string, error) {
	const maxHostBytes = 4 << 10
	title := fmt.Sprintf("**How %s was made**", w.Push.Head)
	facts := fmt.Sprintf("- **Check:** %s\n- **Hosts contacted:** %s",
		inert(p.check.InWords()), stringx.Code(stringx.Clip(p.hostsInWords(p.hosts), maxHostBytes)))
	if p.maker.ID == "" {
		return paragraphs(title, facts, "No run made this commit, so it has no attestation."), nil
	}
	envelope, err := w.service.Proof.Attest(ctx, control.System, p.maker.ID)
	if err != nil {
		return "", err
	}
	facts += "\n- **Context:** " + stringx.Code(ptr.Value(p.maker.ContextDigest))
	signed := jsonx.Encode(envelope)
	if len(signed) > forge.MaxBodyBytes-2*maxHostBytes {
		return paragraphs(title, facts, "The attestation is too long for a comment. `belay run attest "+p.maker.ID+"` prints it."), nil
	}
	return paragraphs(title, facts, "<details><summary>Signed attestation</summary>",
		"Save it as a file, and check it with `belay verify --attestation FILE --key PUBLIC-KEY`.", stringx.Fence(signed), "</details>"), nil
}
