package workspace

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/belay/belay/internal/mask"
	"github.com/belay/belay/internal/runner/workspace/clone"
	"github.com/belay/belay/internal/stringx"
	"github.com/belay/belay/internal/wire"
)

// Work says how the agent's files are to be committed.
type Work struct {
	// Finished work is committed with the commit hooks, and with a message made from Summary.
	Finished bool
	Summary  string
	// DespiteHooks commits the work even if a hook rejects it. The rejection is still reported as a problem.
	DespiteHooks bool
	AllowLarge   bool
	// In is the agent's own sandbox and environment, which the hooks need.
	In Confinement
}

// Commit commits the agent's changes to the issue's branch and copies the commits to the mirror. problems describes
// whatever it had to leave out or that looks wrong. No work is deleted.
func (w *Workspace) Commit(ctx context.Context, work Work) (problems []string, err error) {
	if w.Repository == nil || w.spec.Throwaway {
		return nil, nil
	}
	request, in := w.request(ctx, clone.Commit), w.spec.Confinement
	request.Message = w.unfinishedMessage()
	request.AllowLarge = work.AllowLarge
	request.KeepHistory = w.mirror.source.config.Bool("receive.denynonfastforwards")
	if work.Finished {
		request.Message = w.masked(commitMessage(w.spec.Issue, w.masked(work.Summary)))
		request.Hooks = clone.HooksDecide
		in = work.In
		if work.DespiteHooks {
			request.Hooks = clone.HooksComplain
		}
	}
	report, err := w.mirror.runStep(ctx, in, w.Dir, request)
	if err == nil {
		err = w.holdBackIncluded(ctx, &report)
	}
	if err == nil {
		err = w.recordHead(ctx, report)
	}
	if err != nil {
		w.heldBack = true
		return nil, fmt.Errorf("commit the work in %s: %w", w.Dir, err)
	}
	w.Problems, w.finished = report.Problems, work.Finished
	return report.Problems, nil
}

// Head is the branch's tip as the mirror has it.
func (w *Workspace) Head() string { return w.branch.local }

// HeldBack reports whether the clone's branch has commits that were not copied to the mirror, so that Head lacks them.
func (w *Workspace) HeldBack() bool { return w.heldBack }

// LeftBehind lists the files that the agent wrote but git ignores, so they are in no commit.
func (w *Workspace) LeftBehind(ctx context.Context) ([]string, error) {
	report, err := w.mirror.runStep(ctx, w.spec.Confinement, w.Dir, w.request(ctx, clone.ListLeftBehind))
	return report.Paths, err
}

func (w *Workspace) masked(text string) string { return mask.New(w.spec.Secrets...).String(text) }

func (w *Workspace) unfinishedMessage() string {
	return w.masked(commitMessage(w.spec.Issue, "")) + "\n\nUnfinished: the agent has not handed this work in."
}

const maxSubjectRunes = 72

var (
	markdownLead  = regexp.MustCompile(`^(#+|[-*])\s+`)
	firstSentence = regexp.MustCompile(`^(.+?[.!?])\s+(\p{Lu}.*)$`)
)

// commitMessage makes the summary's first line or sentence the subject. If neither is short enough, the issue's title is.
func commitMessage(issue wire.Issue, summary string) string {
	summary = strings.TrimSpace(stringx.Storable(strings.ReplaceAll(summary, "\r\n", "\n")))
	subject, body, _ := strings.Cut(summary, "\n")
	subject = strings.TrimSpace(markdownLead.ReplaceAllString(subject, ""))
	if parts := firstSentence.FindStringSubmatch(subject); parts != nil && utf8.RuneCountInString(subject) > maxSubjectRunes {
		subject, body = parts[1], parts[2]+"\n"+body
	}
	if subject = strings.TrimRight(subject, ".: "); subject == "" || utf8.RuneCountInString(subject) > maxSubjectRunes {
		subject, body = strings.Join(strings.Fields(issue.Identifier+": "+issue.Title), " "), summary
	}
	return strings.TrimSpace(subject + "\n\n" + wrap(strings.TrimSpace(body)))
}

var listMark = regexp.MustCompile(`^ {0,3}([-*+]|\d+[.)]) +`)

// wrap breaks long lines of prose between words, as commit linters ask. It leaves code and tables as they are.
func wrap(text string) string {
	var lines []string
	fenced := false
	for line := range strings.SplitSeq(text, "\n") {
		if strings.HasPrefix(line, "```") {
			fenced = !fenced
		}
		indent := strings.Repeat(" ", len(listMark.FindString(line)))
		prose := !fenced && !strings.HasPrefix(line, "    ") && !strings.HasPrefix(line, "|") && len(indent) < maxSubjectRunes/2
		for prose && len(line) > maxSubjectRunes {
			at := strings.LastIndexByte(line[:maxSubjectRunes+1], ' ')
			if at <= len(indent) {
				// A word that is too long, such as a URL, gets a line of its own.
				next := strings.IndexByte(line[maxSubjectRunes:], ' ')
				if next < 0 {
					break
				}
				at = maxSubjectRunes + next
			}
			lines, line = append(lines, line[:at]), indent+line[at+1:]
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n")
}
