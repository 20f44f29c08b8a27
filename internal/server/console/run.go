package console

import (
	"cmp"
	"fmt"
	"time"

	"github.com/a-h/templ"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/control/run"
	"github.com/belay/belay/internal/control/spend"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/route"
	"github.com/belay/belay/internal/wire"
)

var runStatuses = choices(
	enum.RunQueued, enum.RunRunning, enum.RunSucceeded, enum.RunFailed, enum.RunCancelled, enum.RunTimedOut, enum.RunInterrupted,
)

func runListPage(v *visit) screen {
	filter := run.Filter{Status: enum.RunStatus(v.query("status")), AgentID: v.query("agentId"), IssueID: v.query("issueId")}
	runs, next := paged(v, v.runsWhere(filter), control.DefaultPageSize)
	return screen{title: "Runs", section: "runs", body: runListView(v, runs, next)}
}

// run finds a run by its id. Given an issue instead, it finds the newest run of that issue's assignee.
func (v *visit) run(id string) run.Run {
	found, err := try(v, route.GetRun.At(id))
	if fault.Is(err, fault.NotFound) {
		for _, r := range list(v, v.runsWhere(run.Filter{IssueID: id}), control.DefaultPageSize) {
			if r.Role == enum.RoleAssignee {
				return v.run(r.ID)
			}
		}
	}
	v.fail(err)
	v.own("run", found.CompanyID)
	return found
}

// runScreen returns the page for one tab of a run: the run's heading, followed by body.
func (v *visit) runScreen(r run.Run, tab string, body templ.Component) screen {
	origin := v.originOf(ptr.Value(cmp.Or(r.AttemptAtIssueID, r.EvaluationID)), r.IssueID)
	return screen{title: tab + " of a run on " + r.IssueIdentifier, section: "runs", body: runView(v, r, v.issueOf(r), origin, tab, body)}
}

// issueOf returns a run's issue, or the zero value if that has been deleted.
func (v *visit) issueOf(r run.Run) issue.Issue {
	on, err := try(v, route.GetIssue.At(r.IssueID))
	if !fault.Is(err, fault.NotFound) {
		v.fail(err)
	}
	return on
}

func (v *visit) issueTitles(runs []run.Run) map[string]string {
	titles := map[string]string{}
	for _, r := range runs {
		if titles[r.IssueID] == "" {
			titles[r.IssueID] = cmp.Or(v.issueOf(r).Title, "A deleted issue")
		}
	}
	return titles
}

func took(r run.Run) string {
	if r.StartedAt == nil || r.EndedAt == nil {
		return ""
	}
	return duration(r.EndedAt.Sub(*r.StartedAt))
}

// activityOf says how long a running run has taken so far, and how long ago its last event was.
func activityOf(r run.Run) string {
	if r.StartedAt == nil {
		return ""
	}
	since := func(t time.Time) string {
		if d := time.Since(t); d >= time.Minute {
			return duration(d)
		}
		return fmt.Sprintf("%d s", max(int(time.Since(t).Seconds()), 0))
	}
	if r.LastEventAt == nil {
		return since(*r.StartedAt) + " so far, with no output yet"
	}
	return since(*r.StartedAt) + " so far, last output " + since(*r.LastEventAt) + " ago"
}

func verdictOf(passed bool) string {
	if passed {
		return run.VerdictPassed
	}
	return run.VerdictFailed
}

func tokensOf(u wire.Usage) string {
	if u.InputTokens+u.OutputTokens == 0 {
		return ""
	}
	return fmt.Sprintf("%s\u00a0in (%s\u00a0cached), %s\u00a0out", count(u.InputTokens), count(u.CachedInputTokens), count(u.OutputTokens))
}

// runCost formats a run's cost like costOf, and is empty for a run that reported no usage.
func runCost(r run.Run) string {
	if r.CostMicros == nil && r.UnpricedTokens == 0 {
		return ""
	}
	return costOf(spend.Totals{Cost: r.Cost})
}

func sandboxOf(r run.Run) string {
	if r.Sandbox == nil {
		return ""
	}
	return capital(r.Sandbox.Summary())
}

// phase is a bar of a run's timeline. Its start and width are percentages.
type phase struct {
	name         string
	took         time.Duration
	start, width float64
}

// phasesOf lays out the phases that the runner has reported, in the order in which they happen.
func phasesOf(r run.Run) (phases []phase) {
	if r.StartedAt == nil {
		return nil
	}
	phases = []phase{{name: "queued", took: r.StartedAt.Sub(r.CreatedAt)}}
	total := phases[0].took
	for _, name := range []string{"bundles", "workspace", "network", "setup", "provider", "commit", "check", "deliver"} {
		if millis, happened := r.Timings[name]; happened {
			p := phase{
				name: cmp.Or(map[string]string{"provider": "agent", "bundles": "context"}[name], name),
				took: time.Duration(millis * float64(time.Millisecond)),
			}
			phases, total = append(phases, p), total+p.took
		}
	}
	var before time.Duration
	for i, p := range phases {
		// The shortest phase still shows as a sliver.
		phases[i].width = max(100*float64(p.took)/float64(total+1), 1.5)
		phases[i].start = min(100*float64(before)/float64(total+1), 100-phases[i].width)
		before += p.took
	}
	return phases
}

func percent(n float64) string { return fmt.Sprintf("%.1f%%", n) }

func (v *visit) runsWhere(filter run.Filter) route.Request[route.None, control.Page[run.Run]] {
	return route.ListRuns.Where(route.RunQuery{Filter: filter}).At(v.company.ID)
}
