package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/control/run"
	"github.com/belay/belay/internal/wire"
)

// issueBranch is an issue's branch in its project's repository.
type issueBranch struct {
	issue      issue.Issue
	repository string
	// undelivered says why the branch lacks the newest work, if it does.
	undelivered string
	// trailers name the run that last worked on the branch, and its context.
	trailers string
}

func (s *session) findBranch(ctx context.Context, id string) (b issueBranch, err error) {
	if b.issue, err = s.getIssue(ctx, id); err != nil {
		return b, err
	}
	if b.issue.Branch == nil || b.issue.ProjectID == nil {
		return b, fmt.Errorf("%s has no branch, because no run has worked on it in a repository", b.issue.Identifier)
	}
	project, err := client.Get[issue.Project](ctx, s.Client, client.Path("/api/projects/%s", *b.issue.ProjectID))
	if err != nil {
		return b, err
	}
	b.repository, s.companyID = project.Repository, project.CompanyID
	runs, err := listIn[run.Run](ctx, s, "/runs", url.Values{"issueId": {b.issue.ID}}, control.DefaultPageSize)
	if at := slices.IndexFunc(runs, func(r run.Run) bool { return r.Delivery != nil }); at >= 0 {
		b.undelivered = control.Text(runs[at].DeliveryReason)
		b.trailers = wire.Trailers(runs[at].ID, control.Text(runs[at].ContextDigest))
	} else if err == nil {
		err = fmt.Errorf("%s has no branch until its run ends; follow it with `belay run logs -f %[1]s`", b.issue.Identifier)
	}
	return b, err
}

// tipIn returns the branch's newest commit, fetched into the repository at top if that is another one.
func (b issueBranch) tipIn(ctx context.Context, top string) (string, error) {
	ref := "refs/heads/" + *b.issue.Branch
	if top != b.repository {
		if _, err := git(ctx, top, "fetch", "--quiet", "--no-tags", "--", b.repository, ref); err != nil {
			return "", err
		}
		ref = "FETCH_HEAD"
	}
	tip, err := git(ctx, top, "rev-parse", "--quiet", "--verify", ref+"^{commit}")
	if err != nil {
		return "", fmt.Errorf("the branch %s is not in %s; a follow-up pushes it again: belay do --issue %s", *b.issue.Branch, b.repository, b.issue.Identifier)
	}
	return tip, nil
}

// elsewhere refuses a merge in a folder that has nothing to do with the issue.
func (b issueBranch) elsewhere() error {
	return fmt.Errorf("nothing was merged, because %s belongs to %s; run this in a checkout of it", b.issue.Identifier, b.repository)
}

func (a *app) issueDiff() *cobra.Command {
	var stat bool
	command := &cobra.Command{
		Use: "diff ISSUE", Short: "Show what an issue's branch changes", Args: exactly("ISSUE"),
		RunE: a.connected(func(ctx context.Context, s *session, args []string) error {
			b, err := s.findBranch(ctx, args[0])
			if err != nil {
				return err
			}
			top := b.repository
			if _, err := os.Stat(top); err != nil || !filepath.IsAbs(top) {
				if top, err = findTop(ctx, ""); err != nil {
					return err
				}
			}
			if b.undelivered != "" {
				a.err.styled(yellow, "The branch lacks the newest work: %s", b.undelivered)
			}
			tip, err := b.tipIn(ctx, top)
			if err != nil {
				return err
			}
			format := "--patch"
			if stat {
				format = "--stat"
			}
			return a.showDiff(ctx, top, format, control.Text(b.issue.BaseCommit), tip)
		}),
	}
	command.Flags().BoolVar(&stat, "stat", false, "show only which files changed")
	return command
}

func (a *app) showDiff(ctx context.Context, top, format, base, tip string) error {
	diff := exec.CommandContext(ctx, "git", "diff", "--no-color", "--no-ext-diff", "--no-textconv", format, "--end-of-options", base, tip, "--")
	diff.Dir, diff.Stderr = top, a.err
	output, err := diff.StdoutPipe()
	if err == nil {
		err = diff.Start()
	}
	if err != nil {
		return err
	}
	switch {
	case a.json:
		var text []byte
		if text, err = io.ReadAll(output); err == nil {
			err = a.out.json(struct {
				BaseCommit string `json:"baseCommit"`
				HeadCommit string `json:"headCommit"`
				Diff       string `json:"diff"`
			}{base, tip, string(text)})
		}
	case a.out.terminal:
		a.out.diff(output)
	default:
		// Exact bytes, so that the patch applies.
		_, err = io.Copy(a.out.verbatim(), output)
	}
	return errors.Join(err, diff.Wait())
}

var diffStyles = map[byte]style{'+': green, '-': red, '@': cyan, 'd': bold}

// diff prints a unified diff in colour.
func (p *printer) diff(text io.Reader) {
	for lines := bufio.NewReader(text); ; {
		line, _ := lines.ReadString('\n')
		if line == "" {
			return
		}
		p.styled(diffStyles[line[0]], "%s", strings.TrimSuffix(line, "\n"))
	}
}

func (a *app) issueMerge() *cobra.Command {
	return &cobra.Command{
		Use: "merge ISSUE", Short: "Merge an issue's branch into this checkout", Args: exactly("ISSUE"),
		RunE: a.connected(func(ctx context.Context, s *session, args []string) error {
			b, err := s.findBranch(ctx, args[0])
			if err != nil {
				return err
			}
			if b.undelivered != "" {
				return fmt.Errorf("nothing was merged, because the branch lacks the newest work: %s", b.undelivered)
			}
			if *b.issue.Working {
				return fmt.Errorf("nothing was merged, because an agent is working on %s; wait for it, or run `belay run cancel %[1]s`", b.issue.Identifier)
			}
			if b.issue.Status != control.IssueDone {
				a.err.styled(yellow, "%s is %s, not done.", b.issue.Identifier, b.issue.Status)
			}
			top, err := findTop(ctx, "")
			if errors.Is(err, errNoRepository) {
				return b.elsewhere()
			} else if err != nil {
				return err
			}
			tip, err := b.tipIn(ctx, top)
			if err != nil {
				return err
			}
			// Ctrl-C reaches git itself, which cleans up after it.
			ctx = context.WithoutCancel(ctx)
			message := fmt.Sprintf("Merge %s: %s\n\n%s", b.issue.Identifier, b.issue.Title, b.trailers)
			// With merge.log set, git would add a paragraph after the trailers.
			report, err := git(ctx, top, "merge", "--no-edit", "--no-log", "--message", message, tip)
			if err != nil {
				if conflicts, _ := git(ctx, top, "diff", "--name-only", "--diff-filter=U"); conflicts != "" {
					return fmt.Errorf("the merge has conflicts in %s; resolve them and commit, or run `git merge --abort`", strings.ReplaceAll(conflicts, "\n", ", "))
				}
				if _, unrelated := git(ctx, top, "merge-base", "HEAD", tip); unrelated != nil && top != b.repository {
					return b.elsewhere()
				}
				return err
			}
			if a.json {
				return a.out.json(struct {
					Issue  string `json:"issue"`
					Merged string `json:"merged"`
				}{b.issue.Identifier, tip})
			}
			a.out.line("%s", strings.Replace(report, " (no commit created; -m option ignored)", "", 1))
			return nil
		}),
	}
}
