package audit

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// addNames fills in the names of each entry's actor and entity.
func addNames(ctx context.Context, q *db.Queries, reader control.Actor, entries []Entry) error {
	names := map[string]string{"": "", control.OperatorUserID: "Operator", control.LocalUserID: "Operator"}
	for i := range entries {
		e := &entries[i]
		actorID := ptr.Value(cmp.Or(e.AgentID, e.UserID))
		for _, id := range []string{actorID, e.EntityID} {
			if _, known := names[id]; known {
				continue
			}
			name, err := nameOf(ctx, q, e.CompanyID, id)
			if err != nil {
				return err
			}
			names[id] = name
		}
		e.ActorName, e.EntityName = names[actorID], nameIn(e.Details)
		if reached, err := stillReaches(ctx, q, reader, *e); err != nil {
			return err
		} else if reached {
			e.EntityName = cmp.Or(names[e.EntityID], e.EntityName)
		}
	}
	return nil
}

// stillReaches reports whether the reader may see an entry's entity as it is now. An agent is shown what the runs in its reach
// did, even to something that has since left it.
func stillReaches(ctx context.Context, q *db.Queries, reader control.Actor, e Entry) (bool, error) {
	if !reader.IsAgent() || e.RunID == nil {
		return true, nil
	}
	switch e.EntityType {
	case "issue":
		return reader.ReachesIssue(ctx, q, e.EntityID)
	case "project":
		return reader.Reaches(&e.EntityID), nil
	case "routine":
		routine, err := q.GetRoutine(ctx, e.EntityID)
		if store.IsNoRows(err) {
			return false, nil
		}
		return reader.Reaches(routine.ProjectID), err
	}
	return true, nil
}

// nameOf returns an entity's present name, or the one that the log kept when it was deleted. It is empty if there is neither.
func nameOf(ctx context.Context, q *db.Queries, companyID, id string) (string, error) {
	if name, err := q.GetEntityName(ctx, id); name != "" || err != nil {
		return name, err
	}
	details, err := q.GetDeletionDetails(ctx, companyID, id)
	if store.IsNoRows(err) {
		return "", nil
	}
	return nameIn([]byte(details)), err
}

func nameIn(details []byte) string {
	var named Named
	_ = json.Unmarshal(details, &named) // details of another shape have no name
	return named.Name
}
