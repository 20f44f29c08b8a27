package console

import (
	"slices"
	"strconv"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/budget"
	"github.com/belay/belay/internal/control/connection"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/control/notice"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/route"
)

// inboxSize is the number of notices on one page. It is small, since the page also loads the subject of each notice.
const inboxSize = 20

// noticeData is a notice with the thing that it is about. Which field is set depends on its kind.
type noticeData struct {
	notice.Notice
	on          issue.Issue
	asked       issue.Interaction
	approval    connection.Approval
	budget      budget.Budget
	allowance   budget.Allowance
	quarantined []connection.Tool
}

func inboxPage(v *visit) screen {
	var ready []notice.Notice
	var moreReady string
	if v.query("cursor") == "" {
		page := control.PageRequest{Limit: inboxSize, Cursor: v.query("ready")}
		ready, moreReady = readPage(v, v.inboxWhere(notice.Filter{Work: notice.OnlyWork}, false), page)
	}
	notices, next := paged(v, v.inboxWhere(notice.Filter{Work: notice.ExceptWork}, true), inboxSize)
	// Attempts that wait for a pick are ready work too, though the API's filter counts only issues that have a branch.
	notices = slices.DeleteFunc(notices, func(n notice.Notice) bool { return n.Kind == notice.Pick })
	if v.query("cursor") == "" && v.query("ready") == "" {
		ready = append(all(v, v.inboxWhere(notice.Filter{Kind: notice.Pick}, true)), ready...)
	}
	return screen{title: "Inbox", body: inboxView(v, v.subjectsOf(ready), moreReady, v.subjectsOf(notices), next)}
}

// subjectsOf loads what each notice is about. It skips a notice whose subject has gone since the list was read.
func (v *visit) subjectsOf(notices []notice.Notice) (found []noticeData) {
	for _, n := range notices {
		w := noticeData{Notice: n}
		var err error
		switch n.Kind {
		case notice.Question:
			w.asked, err = try(v, route.GetInteraction.At(ptr.Value(n.IssueID), n.SubjectID))
		case notice.Review, notice.Undelivered, notice.Blocked, notice.ChainStopped:
			w.on, err = try(v, route.GetIssue.At(ptr.Value(n.IssueID)))
		case notice.Ready:
			if n.Work == nil {
				continue // it has just been merged
			}
		case notice.Approval:
			w.approval, err = try(v, route.GetApproval.At(n.SubjectID))
		case notice.BudgetStop, notice.BudgetWarning:
			w.budget, err = try(v, route.GetBudget.At(n.SubjectID))
		case notice.AllowanceStop:
			w.allowance, err = try(v, route.GetAllowance.At(n.SubjectID))
		case notice.Quarantine:
			w.quarantined = slices.DeleteFunc(all(v, route.ListConnectionTools.At(n.SubjectID)), func(t connection.Tool) bool {
				return t.Status != connection.ToolQuarantined
			})
		case notice.NoRunner, notice.NoCredit, notice.HostRefused, notice.CallFailed, notice.Forge, notice.RoutineFailed, notice.Test,
			notice.Pick, notice.Evaluation:
			// The notice itself has everything that its card shows.
		}
		if err == nil {
			found = append(found, w)
		} else if !fault.Is(err, fault.NotFound) {
			v.fail(err)
		}
	}
	return found
}

// noticeURL returns the page that a notice about an issue leads to.
func (v *visit) noticeURL(n notice.Notice) string {
	if n.Kind == notice.Evaluation {
		return v.url("evaluations/%s", n.SubjectID)
	}
	return v.url(either(n.Kind == notice.Pick, "issues/%s/attempts", "issues/%s"), ptr.Value(n.IssueID))
}

// request returns the heading of an approval's card. The notice's own title would repeat the arguments, which the card shows
// in full.
func (v *visit) request(a connection.Approval) string {
	if a.ToolCall == nil {
		return v.agentName(a.RequestedByAgentID) + " asks for a new agent"
	}
	return v.agentName(a.RequestedByAgentID) + " wants to call " + visible(a.ToolCall.Tool)
}

// limitText formats a budget's limit as the value of its form field.
func limitText(limit *int64, as string) string {
	switch {
	case limit == nil:
		return ""
	case as == asDollars:
		return strconv.FormatFloat(float64(*limit)/1e6, 'f', -1, 64)
	default:
		return count(*limit)
	}
}
