package console

import (
	"fmt"
	"slices"

	"github.com/belay/belay/internal/control/eval"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/route"
)

// attemptSet is an issue with its attempts, best first.
type attemptSet struct {
	eval.Attempts
	on issue.Issue
}

// attemptsAt returns nil if the issue has no attempts.
func (v *visit) attemptsAt(on issue.Issue) *attemptSet {
	if on.TrialOf != "" || v.err != nil {
		return nil
	}
	set, err := try(v, route.GetAttempts.At(on.ID))
	if err == nil {
		return &attemptSet{Attempts: set, on: on}
	}
	if !fault.Is(err, fault.NotFound) {
		v.fail(err)
	}
	return nil
}

func (s *attemptSet) ranked() []eval.Attempt { return s.Attempts.Attempts }

// takesPick reports whether the issue can still be given an attempt's work, which it cannot once it has its own.
func (s *attemptSet) takesPick() bool {
	return s != nil && s.Status != enum.AttemptsPicked && s.on.BaseCommit == nil && !ptr.Value(s.on.Working)
}

func (s *attemptSet) awaitsPick() bool { return s.takesPick() && !s.on.Status.Closed() }

// pickable reports whether the API would accept the pick of an attempt, whose own issue is given.
func (s *attemptSet) pickable(a eval.Attempt, own issue.Issue) bool {
	return s.takesPick() && a.HeadCommit != nil && a.Run.DeliveryReason == nil && !a.Run.Live() && !ptr.Value(own.Working)
}

func (s *attemptSet) live() (count int) {
	for _, a := range s.ranked() {
		if a.Run.Live() {
			count++
		}
	}
	return count
}

// stateInWords says where the attempts stand as a whole.
func (s *attemptSet) stateInWords() string {
	ranked := s.ranked()
	switch at := slices.IndexFunc(ranked, func(a eval.Attempt) bool { return a.Picked }); {
	case at >= 0:
		return fmt.Sprintf("Attempt %d was picked, and the rest were discarded.", ranked[at].Number)
	case s.Status == enum.AttemptsPicked:
		return "An attempt was picked, and the rest were discarded."
	case !s.takesPick():
		return s.on.Identifier + " has work of its own now, so it takes no attempt."
	case s.live() > 0:
		return fmt.Sprintf("%d of %d attempts have ended.", len(ranked)-s.live(), len(ranked))
	case !slices.ContainsFunc(ranked, func(a eval.Attempt) bool { return a.HeadCommit != nil }):
		return "No attempt has changed anything."
	case s.on.Status.Closed():
		return s.on.Identifier + " was closed without a pick."
	}
	return plural(len(ranked), "attempt") + " wait for a pick."
}

func (v *visit) attemptsURL(s *attemptSet) string {
	return v.url("issues/%s/attempts", s.on.Identifier)
}

func failedCheck(a eval.Attempt) bool { return a.CheckResult.Status == issue.CheckFailed }

func (v *visit) pick(s *attemptSet, a eval.Attempt) action {
	question := fmt.Sprintf("Pick attempt %d%s? Its work becomes that of %s. The rest are discarded, with their branches.",
		a.Number, either(failedCheck(a), ", whose check has failed", ""), s.on.Identifier)
	if s.live() > 0 {
		question += " Those that still run are stopped."
	}
	return send(route.PickAttempt.At(s.on.ID)).confirming(question).then(v.url("issues/%s/changes", s.on.Identifier))
}

// attemptColumn is one attempt on the page that shows them side by side.
type attemptColumn struct {
	eval.Attempt
	// own is the attempt's own issue, or the zero value if that was deleted.
	own issue.Issue
	// files are those of the patch that its run stored.
	files     []*patchFile
	truncated bool
}

func (c attemptColumn) name() string { return fmt.Sprintf("Attempt %d", c.Number) }

func (c attemptColumn) anchor() string { return fmt.Sprintf("attempt-%d", c.Number) }

// stale reports whether the attempt's branch is no longer at the commit of the stored patch.
func (c attemptColumn) stale() bool {
	return c.HeadCommit != nil && !c.Run.Live() && *c.HeadCommit != ptr.Value(c.Run.HeadCommit)
}

// patchMissing reports whether the attempt may have changes of which the page has nothing.
func (c attemptColumn) patchMissing() bool {
	return len(c.files) == 0 && (c.Run.EventsExpiredAt != nil || c.HeadCommit != nil)
}

// patchWarning says how the column's files differ from the attempt's work, if they do.
func (c attemptColumn) patchWarning() string {
	switch {
	case c.Run.Live():
		return ""
	case c.Run.EventsExpiredAt != nil:
		return "Its diff is no longer kept."
	case c.stale():
		return "Its branch has moved to " + short(*c.HeadCommit) + " since its run ended, so the diff below is out of date."
	case c.patchMissing():
		return "Its run stored no diff."
	case c.truncated:
		return "Below is only the start of its large diff."
	}
	return ""
}

// absence explains a file of which the column has no change.
func (c attemptColumn) absence() string {
	switch {
	case c.Run.Live():
		return "Not ended yet"
	case c.patchMissing() || c.truncated:
		return "Not in the stored diff"
	}
	return "Not changed"
}

func (c attemptColumn) sizeInWords() string {
	switch {
	case c.ChangeSize != nil:
		return c.ChangeSize.InWords()
	case c.Run.Live() || c.patchMissing() || c.stale():
		return ""
	case len(c.files) == 0:
		return "No change"
	}
	counted := issue.ChangeSize{Files: len(c.files), Partial: c.truncated}
	for _, file := range c.files {
		counted.LinesAdded += file.added
		counted.LinesRemoved += file.removed
	}
	return counted.InWords()
}

func (c attemptColumn) stateTone() string {
	switch {
	case c.Picked:
		return "good"
	case c.IsFinished():
		return either(failedCheck(c.Attempt), "", "good")
	case c.Run.Status == enum.RunSucceeded:
		return "wait"
	}
	return tones[string(c.Run.Status)]
}

func (c attemptColumn) problems() []string {
	problems := slices.Concat([]string{capital(ptr.Value(c.Run.Reason)), ptr.Value(c.Run.DeliveryReason)}, c.Run.Problems)
	return slices.DeleteFunc(problems, func(problem string) bool { return problem == "" })
}

func attemptsPage(v *visit) screen {
	s := &attemptSet{on: v.issue(v.PathValue("id"))}
	s.Attempts = get(v, route.GetAttempts.At(s.on.ID))
	var columns []attemptColumn
	for _, a := range s.ranked() {
		patch := get(v, route.GetRunPatch.At(a.Run.ID))
		columns = append(columns, attemptColumn{Attempt: a, own: v.issueOf(a.Run), files: parsePatch(patch.Text), truncated: patch.Truncated})
	}
	return screen{
		title: "Attempts at " + s.on.Identifier + " " + s.on.Title, section: "issues",
		body: attemptsView(v, s, columns, alignFiles(columns, v.query("file"))),
	}
}
