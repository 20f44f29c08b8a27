package console

import (
	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/route"
)

var (
	issueStatuses = []enum.IssueStatus{
		enum.IssueBacklog, enum.IssueTodo, enum.IssueInProgress, enum.IssueInReview, enum.IssueBlocked, enum.IssueDone, enum.IssueCancelled,
	}
	priorities = choices(enum.PriorityCritical, enum.PriorityHigh, enum.PriorityMedium, enum.PriorityLow)
	workModes  = []option{
		{string(enum.ModeStandard), "Do the work"}, {string(enum.ModePlanning), "Plan only"}, {string(enum.ModeAsk), "Answer only"},
	}
)

// issueFilters returns, as a query string, the filters that the list and the board share.
func (v *visit) issueFilters() string {
	return v.filters("q", "assigneeAgentId", "assigneeUserId", "projectId", "priority", "parentId")
}

// issues returns the request that lists the issues that match the page's filters and have one of the given statuses.
func (v *visit) issues(statuses ...enum.IssueStatus) route.Request[route.None, control.Page[issue.Issue]] {
	return v.issuesWhere(v.issueFilter(statuses...))
}

func (v *visit) issueFilter(statuses ...enum.IssueStatus) issue.Filter {
	return issue.Filter{
		Status: statuses, Query: v.query("q"), Priority: enum.Priority(v.query("priority")),
		ProjectID: v.query("projectId"), ParentID: v.query("parentId"),
		AssigneeAgentID: v.query("assigneeAgentId"), AssigneeUserID: v.query("assigneeUserId"),
	}
}

func issueListPage(v *visit) screen {
	issues, next := paged(v, v.issues(enum.IssueStatus(v.query("status"))), control.DefaultPageSize)
	return screen{title: "Issues", section: "issues", body: issueListView(v, issues, next)}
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

// only returns the option's value if there is exactly one option, and otherwise "". It preselects a person's only agent or project.
func only(options []option) string {
	if len(options) == 1 {
		return options[0].value
	}
	return ""
}

func (v *visit) issuesWhere(filter issue.Filter) route.Request[route.None, control.Page[issue.Issue]] {
	return route.ListIssues.Where(route.IssueQuery{Filter: filter}).At(v.company.ID)
}
