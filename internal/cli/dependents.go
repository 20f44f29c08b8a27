package cli

import (
	"context"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/control/dependents"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/route"
)

// dependentsOf returns what refers to an entity. One that belongs to no company, such as a price, has no dependents.
func (s *session) dependentsOf(ctx context.Context, entity any, id string) ([]dependents.Dependent, error) {
	owned := jsonx.Convert[struct {
		CompanyID string `json:"companyId"`
	}](entity)
	if owned.CompanyID == "" {
		return nil, nil
	}
	return client.Call(ctx, s.Client, route.ListDependents.Where(dependents.Query{ID: id}).At(owned.CompanyID))
}
