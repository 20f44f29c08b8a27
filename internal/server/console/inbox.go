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
)

// inboxSize is small, since each notice brings all that is needed to answer it.
const inboxSize = 20

// waiting is a notice with its subject, which is set by its kind.
type waiting struct {
	notice.Notice
	on          issue.Issue
	asked       issue.Interaction
	approval    connection.Approval
	budget      budget.Budget
	quarantined []connection.Tool
}

func inboxPage(v *visit) screen {
	notices, next := paged[notice.Notice](v, v.api("inbox?limit=%d", inboxSize))
	return screen{title: "Inbox", body: inboxView(v, v.subjectsOf(notices), next)}
}

// subjectsOf passes over a notice whose subject was settled since the list was read.
func (v *visit) subjectsOf(notices []notice.Notice) (found []waiting) {
	for _, n := range notices {
		w := waiting{Notice: n}
		var err error
		switch n.Kind {
		case notice.Question:
			w.asked, _, err = try[issue.Interaction](v, route("/api/issues/%s/interactions/%s", control.Text(n.IssueID), n.SubjectID))
		case notice.Review, notice.Undelivered:
			w.on, _, err = try[issue.Issue](v, route("/api/issues/%s", control.Text(n.IssueID)))
		case notice.Approval:
			w.approval, _, err = try[connection.Approval](v, route("/api/approvals/%s", n.SubjectID))
		case notice.BudgetStop, notice.BudgetWarning:
			w.budget, _, err = try[budget.Budget](v, route("/api/budgets/%s", n.SubjectID))
		case notice.Quarantine:
			w.quarantined = slices.DeleteFunc(all[connection.Tool](v, route("/api/connections/%s/tools", n.SubjectID)), func(t connection.Tool) bool { return t.Status != "quarantined" })
		}
		if err == nil {
			found = append(found, w)
		} else if !fault.Is(err, fault.NotFound) {
			v.fail(err)
		}
	}
	return found
}

// request heads an approval. Its notice's title has the start of the arguments, which the card shows in full.
func (v *visit) request(a connection.Approval) string {
	if a.ToolCall == nil {
		return v.agentName(a.RequestedByAgentID) + " asks for a new agent"
	}
	return v.agentName(a.RequestedByAgentID) + " wants to call " + visible(a.ToolCall.Tool)
}

func interactionRoute(asked issue.Interaction, verb string) string {
	return route("/api/issues/%s/interactions/%s/%s", asked.IssueID, asked.ID, verb)
}

// limitText is a budget's limit as its field shows it.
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
