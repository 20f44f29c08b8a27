package issue

import (
	"context"
	"maps"
	"slices"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/store"
)

// StatusCount is how many issues have a status.
type StatusCount struct {
	Status enum.IssueStatus `json:"status" enum:"backlog,todo,in_progress,in_review,blocked,done,cancelled"`
	Count  int64            `json:"count"`
}

// Count returns how many of a company's issues match the filter, for each status that has any.
func (s *Service) Count(ctx context.Context, actor control.Actor, companyID string, filter Filter) ([]StatusCount, error) {
	query, err := s.queryFor(ctx, actor, companyID, filter)
	if err != nil {
		return nil, err
	}
	byStatus, err := s.Store.CountIssues(ctx, query)
	counts := []StatusCount{}
	for _, status := range slices.Sorted(maps.Keys(byStatus)) {
		counts = append(counts, StatusCount{Status: status, Count: byStatus[status]})
	}
	return counts, err
}

// queryFor checks the actor's access to the company, and returns the query for all the issues that match the filter.
func (s *Service) queryFor(ctx context.Context, actor control.Actor, companyID string, filter Filter) (store.IssueQuery, error) {
	query := store.IssueQuery{
		CompanyID: companyID, Text: filter.Query, Statuses: filter.Status,
		Priority: filter.Priority, ProjectID: control.CleanID(filter.ProjectID),
		AssigneeAgentID: control.CleanID(filter.AssigneeAgentID), AssigneeUserID: control.CleanID(filter.AssigneeUserID),
		Reach: actor.Reach(), Before: control.Highest,
	}
	if err := actor.RequireCompany(ctx, s.Store, companyID); err != nil || filter.ParentID == "" {
		return query, err
	}
	parent, err := Referenced(ctx, s.Store.Queries, actor, companyID, "parentId", filter.ParentID)
	query.ParentID = parent.ID
	return query, err
}
