package console

import (
	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/issue"
)

const cardsInAColumn = 15

var (
	issueStatuses = []string{
		control.IssueBacklog, control.IssueTodo, control.IssueInProgress, control.IssueInReview, control.IssueBlocked, control.IssueDone, control.IssueCancelled,
	}
	priorities = choices("critical", "high", "medium", "low")
	workModes  = []option{{control.ModeStandard, "Do the work"}, {control.ModePlanning, "Plan only"}, {control.ModeAsk, "Answer only"}}
)

// issueFilters is what the list and the board both narrow by.
func (v *visit) issueFilters() string {
	return v.filters("q", "assigneeAgentId", "assigneeUserId", "projectId", "priority", "parentId")
}

func issueListPage(v *visit) screen {
	issues, next := paged[issue.Issue](v, v.api("issues?")+v.issueFilters()+"&"+v.filters("status"))
	return screen{title: "Issues", section: "issues", body: issueListView(v, issues, next)}
}

type column struct {
	status string
	issues []issue.Issue
	more   bool
}

func boardPage(v *visit) screen {
	var columns []column
	for _, status := range issueStatuses[:len(issueStatuses)-1] {
		issues, next := read[[]issue.Issue](v, v.api("issues?status=%s&limit=%d&", status, cardsInAColumn)+v.issueFilters())
		columns = append(columns, column{status, issues, next != ""})
	}
	return screen{title: "Board", section: "issues", body: boardView(v, columns)}
}

func newIssuePage(v *visit) screen {
	return screen{title: "New issue", section: "issues", body: newIssueView(v)}
}

func (v *visit) assignee(on issue.Issue) string {
	if on.AssigneeAgentID == nil && on.AssigneeUserID == nil {
		return ""
	}
	return v.who(on.AssigneeAgentID, on.AssigneeUserID)
}

// only is the value of a list's one option, so that a person with one agent or project need not choose it.
func only(options []option) string {
	if len(options) == 1 {
		return options[0].value
	}
	return ""
}
