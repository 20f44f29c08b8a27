package pull

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/control/run"
	"github.com/belay/belay/internal/control/spend"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/forge"
	"github.com/belay/belay/internal/stringx"
)

// descriptionState is what a pull request's title and body are made from.
type descriptionState struct {
	Template string `json:"template,omitempty"`
	// Title and Body are the agent's own, if it has written them. Revised is set until they are sent.
	Title   string `json:"title,omitempty"`
	Body    string `json:"body,omitempty"`
	Revised bool   `json:"revised,omitempty"`
	// Sent is the digest of the text that Belay last put above the facts. Any other text there is a person's, and is kept.
	Sent string `json:"sent,omitempty"`
	// Draft is what Belay last made the pull request. It is not made that again if a person has changed it.
	Draft bool `json:"draft,omitempty"`
	// DraftInDoubt is set from before a change of Draft is sent until its answer is recorded.
	DraftInDoubt bool `json:"draftInDoubt,omitempty"`
}

// setsDraft reports whether to change a pull request's draft state. A state that Belay did not give it is a person's, and is kept.
// After a lost answer, it may be Belay's own.
func (d descriptionState) setsDraft(onForge, wanted bool) bool {
	return onForge != wanted && (d.Draft != wanted || d.DraftInDoubt)
}

// summaries returns what the issue's runs have reported since its last pull request, oldest first, and the id of the last one.
func (w *work) summaries(ctx context.Context) (text, lastRunID string, err error) {
	links, err := w.service.Store.ListIssueForgeLinks(ctx, w.IssueID)
	if err != nil {
		return "", "", err
	}
	var after string
	for _, row := range links {
		if earlier, _ := decodeLink(row); earlier.ID != w.ID && earlier.Merged {
			after = max(after, earlier.ReportedRunID)
		}
	}
	runs, err := w.service.Store.ListLastStandardRuns(ctx, w.IssueID)
	var parts []string
	for i, row := range slices.Backward(runs) {
		if lastRunID = row.ID; row.ID > after && (run.Submitted(row) || i == 0) && !slices.Contains(parts, row.Summary) {
			parts = append(parts, row.Summary)
		}
	}
	return paragraphs(parts...), lastRunID, err
}

// describe returns the text above the facts: the agent's own, or else the template with the summary and the check filled in.
func (w *work) describe(summary string) string {
	if w.Description.Body != "" {
		return inert(w.Description.Body)
	}
	var tested string
	if check := issue.CheckResultOf(w.issue); check.Command != "" {
		tested = "Belay runs " + stringx.Code(check.Command) + " on a clean checkout. The result is below."
	}
	return fillTemplate(w.Description.Template, inert(summary), tested)
}

var (
	frontMatter    = regexp.MustCompile(`(?s)\A---\n.*?\n---\n`)
	summaryHeading = regexp.MustCompile(`(?im)^(#{1,6} |\*\*).*\b(summary|descri(be|ption)|overview|what|changes|motivation)\b.*\n`)
	testHeading    = regexp.MustCompile(`(?im)^(#{1,6} |\*\*).*\b(test(s|ed|ing)?|verif(y|ied|ication))\b.*\n`)
	// guidance is the comments that follow a heading, and tell an author what to write.
	guidance = regexp.MustCompile(`(?s)\A(\s*<!--.*?-->)*`)
)

// fillTemplate puts each text under the first heading that asks for it. A summary that has no heading goes first. No box is ticked.
func fillTemplate(template, summary, tested string) string {
	template = frontMatter.ReplaceAllString(strings.ReplaceAll(template, "\r\n", "\n"), "") + "\n"
	headings := htmlComment.ReplaceAllStringFunc(template, func(comment string) string { return strings.Repeat(" ", len(comment)) })
	under := func(heading *regexp.Regexp) int {
		if at := heading.FindStringIndex(headings); at != nil {
			return at[1] + len(guidance.FindString(template[at[1]:]))
		}
		return 0
	}
	first, second := under(summaryHeading), under(testHeading)
	switch {
	case second == 0 || second == first:
		second, tested = len(template), ""
	case second < first:
		first, second, summary, tested = second, first, tested, summary
	}
	return paragraphs(template[:first], summary, template[first:second], tested, template[second:])
}

// factsMarkers enclose the part of the body that Belay keeps up to date.
func (w *work) factsMarkers() (start, end string) {
	return w.service.marker(w.ID + " facts"), w.service.marker(w.ID + " end of facts")
}

// facts returns the end of the pull request's body.
func (w *work) facts(ctx context.Context) (string, error) {
	source, err := newestLink(ctx, w.service.Store.Queries, w.IssueID, issue.LinkSource)
	var closes string
	if source.Number != 0 && source.baseRepo().Is(w.baseRepo()) {
		closes = fmt.Sprintf("Closes #%d", source.Number)
	}
	check := issue.CheckResultOf(w.issue)
	checked := inert(check.InWords())
	if check.Command != "" {
		checked += " (" + stringx.Code(stringx.Clip(check.Command, maxProblemBytes)) + ")"
	}
	list := fmt.Sprintf("- **Check:** %s\n- **Cost:** %s\n- **Belay:** %s %s",
		checked, cmp.Or(spend.CostOfIssue(w.issue).InWords(), "none reported"), w.issue.Identifier, statusInWords(w.issue.Status))
	start, end := w.factsMarkers()
	return paragraphs(start, "---", closes, list, end), err
}

func statusInWords(status enum.IssueStatus) string {
	switch status {
	case enum.IssueTodo, enum.IssueInProgress:
		return "is not finished"
	case enum.IssueInReview:
		return "waits for a person"
	case enum.IssueBacklog:
		return "is in the backlog"
	default:
		return "is " + string(status)
	}
}

// sendDescription updates the facts, the agent's own text unless a person has edited that, and whether the pull request is a draft.
func (w *work) sendDescription(ctx context.Context) error {
	// It is read again, so that an edit made during a long push is not written over.
	pull, err := w.client.Pull(ctx, w.repo, w.Number)
	if err != nil {
		return err
	}
	facts, err := w.facts(ctx)
	if err != nil {
		return err
	}
	var patch forge.PullPatch
	before, after := w.Description, w.Description
	after.Draft, after.DraftInDoubt = w.issue.Status != enum.IssueDone, false
	if before.setsDraft(pull.Draft, after.Draft) {
		if err := w.record(ctx, func() { w.Description.DraftInDoubt = true }); err != nil {
			return err
		}
		patch.Draft, pull.Draft = &after.Draft, after.Draft
	}
	start, end := w.factsMarkers()
	if above, rest, found := strings.Cut(pull.Body, start); found && strings.Contains(rest, end) {
		_, below, _ := strings.Cut(rest, end)
		if marker, text, _ := strings.Cut(above, "\n"); before.Revised && digestOf(text) == before.Sent {
			text = inert(before.Body)
			above, after.Sent = marker+"\n"+text+"\n\n", digestOf(text)
			if before.Title != "" && before.Title != pull.Title {
				patch.Title = &before.Title
			}
		}
		if body := above + facts + below; digestOf(body) != digestOf(pull.Body) {
			patch.Body = &body
		}
	}
	if err := w.editPull(ctx, pull, patch); err != nil {
		return err
	}
	if after != before || before.Revised || patch.Draft != nil {
		if err := w.record(ctx, func() {
			w.Description.Draft, w.Description.DraftInDoubt, w.Description.Sent = after.Draft, false, after.Sent
			w.Description.Revised = w.Description.Body != before.Body
		}); err != nil {
			return err
		}
	}
	return w.notePull(ctx, pull)
}
