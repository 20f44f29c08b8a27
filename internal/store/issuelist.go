package store

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/store/db"
)

// IssueQuery selects a company's issues. CompanyID, Before and Max are required. Any other field filters only if it is not empty.
type IssueQuery struct {
	CompanyID       string
	Statuses        []enum.IssueStatus
	Priority        enum.Priority
	ProjectID       string
	ParentID        string
	AssigneeAgentID string
	AssigneeUserID  string
	// Reach selects the issues of these projects.
	Reach Reach
	// Text selects the issues that contain every word of it.
	Text string
	// Before is an exclusive upper bound on the issue number.
	Before int64
	Max    int64
}

// ListIssues returns issues newest first, without their descriptions. The SQL is built here, not by sqlc, because one
// statement with optional conditions would use none of the indexes.
func (s *Store) ListIssues(ctx context.Context, q IssueQuery) ([]db.Issue, error) {
	var args arguments
	arg := args.add
	source, where := s.selectIssues(q, arg)
	if where == nil {
		return nil, nil
	}
	limit := arg(q.Max)
	selectWhere := func(conditions ...string) string {
		return "SELECT " + issueColumns + " FROM " + source.from + " WHERE " + strings.Join(slices.Concat(where, conditions), " AND ") +
			" ORDER BY " + source.order + " DESC LIMIT " + limit
	}
	if len(q.Statuses) == 0 {
		return s.queryIssues(ctx, selectWhere(), args)
	}
	// Each status gets its own subquery, which reads an index in order. With IN, the database would sort every match.
	var pages []string
	for i, status := range slices.Compact(slices.Sorted(slices.Values(q.Statuses))) {
		pages = append(pages, fmt.Sprintf("SELECT * FROM (%s) AS page%d", selectWhere("i.status = "+arg(status)), i))
	}
	return s.queryIssues(ctx, strings.Join(pages, " UNION ALL ")+" ORDER BY number DESC LIMIT "+limit, args)
}

// CountIssues returns how many issues of each status match. It ignores the query's Max.
func (s *Store) CountIssues(ctx context.Context, q IssueQuery) (map[enum.IssueStatus]int64, error) {
	var args arguments
	counts := map[enum.IssueStatus]int64{}
	source, where := s.selectIssues(q, args.add)
	if where == nil {
		return counts, nil
	}
	rows, err := s.pool.QueryContext(ctx,
		"SELECT i.status, COUNT(*) FROM "+source.from+" WHERE "+strings.Join(where, " AND ")+" GROUP BY i.status", args...)
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }()
	for rows.Next() {
		var status enum.IssueStatus
		var count int64
		if err := rows.Scan(&status, &count); err != nil {
			return nil, err
		}
		if len(q.Statuses) == 0 || slices.Contains(q.Statuses, status) {
			counts[status] = count
		}
	}
	return counts, rows.Err()
}

// arguments are the values of a statement's placeholders.
type arguments []any

// add returns the placeholder for a value.
func (a *arguments) add(value any) string {
	*a = append(*a, value)
	return fmt.Sprintf("$%d", len(*a))
}

// selectIssues returns the source and the conditions for all of a query but its statuses. The conditions are nil if nothing
// can match.
func (s *Store) selectIssues(q IssueQuery, arg func(any) string) (source issueSource, where []string) {
	if strings.TrimSpace(q.Text) == "" {
		source = issueSource{
			from: "issues i", where: "i.company_id = " + arg(q.CompanyID) + " AND i.number < " + arg(q.Before), order: "i.number",
		}
	} else if terms := queryTerms(q.Text); len(terms) > 0 {
		source = s.engine.searchIssues(terms, q.CompanyID, q.Before, arg)
	} else {
		return source, nil
	}
	where = []string{source.where, "i.trial_of = ''"}
	for _, equal := range []struct{ column, value string }{
		{"priority", string(q.Priority)},
		{"project_id", q.ProjectID},
		{"parent_id", q.ParentID},
		{"assignee_agent_id", q.AssigneeAgentID},
		{"assignee_user_id", q.AssigneeUserID},
	} {
		if equal.value != "" {
			where = append(where, "i."+equal.column+" = "+arg(equal.value))
		}
	}
	if q.Reach != AllProjects {
		where = append(where, inProjects(q.Reach, arg))
	}
	return source, where
}

// inProjects returns the condition that an issue is in one of the projects, in a form that can use the index by project.
func inProjects(reach Reach, arg func(any) string) string {
	var conditions []string
	for _, id := range reach.projectIDs() {
		if id == NoProject {
			conditions = append(conditions, "i.project_id IS NULL")
		} else {
			conditions = append(conditions, "i.project_id = "+arg(id))
		}
	}
	return "(" + strings.Join(conditions, " OR ") + ")"
}

// issueSource holds the FROM, WHERE and ORDER BY fragments of a query for a company's issues below a given issue number.
type issueSource struct{ from, where, order string }

const issueColumns = `i.id, i.company_id, i.number, i.identifier, i.title, i.status, i.priority, i.work_mode, i.project_id, i.parent_id,
	i.assignee_agent_id, i.assignee_user_id, i.responsible_user_id, i.billing_code, i.base_ref, i.branch, i.branch_base,
	i.created_by_agent_id, i.created_by_user_id, i.created_at, i.updated_at, i.origin_connection_id,
	i.target_branch, i.check_command, i.setup_command, i.head_commit, i.check_result, i.merged,
	i.folder, i.change_size, i.tokens, i.unpriced_tokens, i.cost_micros, i.forge`

func (s *Store) queryIssues(ctx context.Context, statement string, args []any) ([]db.Issue, error) {
	rows, err := s.pool.QueryContext(ctx, statement, args...)
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }()
	var issues []db.Issue
	for rows.Next() {
		var i db.Issue
		if err := rows.Scan(&i.ID, &i.CompanyID, &i.Number, &i.Identifier, &i.Title, &i.Status, &i.Priority, &i.WorkMode,
			&i.ProjectID, &i.ParentID, &i.AssigneeAgentID, &i.AssigneeUserID, &i.ResponsibleUserID, &i.BillingCode,
			&i.BaseRef, &i.Branch, &i.BranchBase, &i.CreatedByAgentID, &i.CreatedByUserID, &i.CreatedAt, &i.UpdatedAt, &i.OriginConnectionID,
			&i.TargetBranch, &i.CheckCommand, &i.SetupCommand, &i.HeadCommit, &i.CheckResult, &i.Merged,
			&i.Folder, &i.ChangeSize, &i.Tokens, &i.UnpricedTokens, &i.CostMicros, &i.Forge); err != nil {
			return nil, err
		}
		issues = append(issues, i)
	}
	return issues, rows.Err()
}
