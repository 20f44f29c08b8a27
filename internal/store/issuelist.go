package store

import (
	"context"
	"fmt"
	"strings"

	"github.com/belay/belay/internal/store/db"
)

// IssueQuery selects a company's issues. An empty field selects all.
type IssueQuery struct {
	CompanyID       string
	Statuses        []string
	Priority        string
	ProjectID       string
	ParentID        string
	AssigneeAgentID string
	AssigneeUserID  string
	// Before is the issue number that the page ends below.
	Before int64
	Max    int64
}

// ListIssues returns issues newest first, without their descriptions. The statement is put
// together here because one with optional conditions would use none of the indexes.
func (s *Store) ListIssues(ctx context.Context, q IssueQuery) ([]db.Issue, error) {
	var args []any
	arg := func(value any) string {
		args = append(args, value)
		return fmt.Sprintf("$%d", len(args))
	}
	where := []string{"company_id = " + arg(q.CompanyID), "number < " + arg(q.Before)}
	for _, equal := range []struct{ column, value string }{
		{"priority", q.Priority}, {"project_id", q.ProjectID}, {"parent_id", q.ParentID},
		{"assignee_agent_id", q.AssigneeAgentID}, {"assignee_user_id", q.AssigneeUserID},
	} {
		if equal.value != "" {
			where = append(where, equal.column+" = "+arg(equal.value))
		}
	}
	if len(q.Statuses) > 0 {
		var statuses []string
		for _, status := range q.Statuses {
			statuses = append(statuses, arg(status))
		}
		where = append(where, "status IN ("+strings.Join(statuses, ", ")+")")
	}
	statement := "SELECT " + issueColumns + " FROM issues WHERE " + strings.Join(where, " AND ") +
		" ORDER BY number DESC LIMIT " + arg(q.Max)
	return s.queryIssues(ctx, statement, args)
}

const issueColumns = `id, company_id, number, identifier, title, status, priority, work_mode, project_id, parent_id,
	assignee_agent_id, assignee_user_id, responsible_user_id, billing_code, base_ref, branch, branch_base,
	created_by_agent_id, created_by_user_id, created_at, updated_at`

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
			&i.BaseRef, &i.Branch, &i.BranchBase, &i.CreatedByAgentID, &i.CreatedByUserID, &i.CreatedAt, &i.UpdatedAt); err != nil {
			return nil, err
		}
		issues = append(issues, i)
	}
	return issues, rows.Err()
}
