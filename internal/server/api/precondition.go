package api

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/route"
	"github.com/belay/belay/internal/store"
)

// precondition is how a PATCH or a PUT is checked against the version that its caller has seen.
type precondition struct {
	// read returns the entity as it is now. It runs inside the write, so it must only query the database. By default it is the
	// GET of the same path. Without one a caller has seen nothing, and nothing is checked.
	read func(context.Context, request) (any, error)
	// fields, if set, are compared in place of the body's fields, which the entity does not show.
	fields []string
	// clears maps a field to another that setting it clears.
	clears map[string]string
}

// linkVersions gives each PATCH and PUT its precondition, once all operations are registered.
func (a *API) linkVersions() {
	special := map[string]precondition{
		route.UpdateIssue.ID():  {clears: map[string]string{"assigneeAgentId": "assigneeUserId", "assigneeUserId": "assigneeAgentId"}},
		route.UpdateSecret.ID(): {fields: []string{"updatedAt"}},
		route.RecordMerge.ID():  {fields: []string{"merged"}, read: a.operations[route.GetIssue.ID()].read},
		route.PutInstructions.ID(): {fields: []string{"revisionId"}, read: func(ctx context.Context, r request) (any, error) {
			return a.Org.CurrentRevision(ctx, r.actor, r.id())
		}},
	}
	for _, op := range a.order {
		if !route.TakesVersion(op.method) {
			continue
		}
		op.precondition = special[op.id]
		if get := a.operations[http.MethodGet+" "+op.path]; get != nil {
			get.versioned = true
			if op.precondition.read == nil {
				op.precondition.read = get.read
			}
		}
	}
}

// check returns the actor's Precondition for a request with this body, whose caller has seen the version in header.
func (p precondition) check(r request, header string, body []byte) (func(context.Context, *store.Tx) error, error) {
	seen, valid := route.ParseVersion(header)
	if !valid {
		return nil, fault.New(fault.Invalid, "%s is malformed; send the %s header of a GET as it is", route.IfVersionHeader, route.VersionHeader)
	}
	if p.read == nil {
		return nil, nil
	}
	sent := route.VersionOf(body)
	return func(ctx context.Context, tx *store.Tx) error {
		entity, err := p.read(tx.Reading(ctx), r)
		if fault.Is(err, fault.NotFound) {
			return nil // the write creates it, or gives its own error
		} else if err != nil {
			return err
		}
		changed := p.overwritten(seen, route.VersionOf(jsonx.Bytes(entity)), sent)
		if len(changed) == 0 {
			return nil
		}
		what := strings.Join(changed, ", ")
		if p.fields != nil || changed[0] == route.WholeValue {
			what = "this"
		}
		return fault.New(fault.Conflict, "someone has changed %s since you read it; read it again, and redo your change on that", what).
			With(struct {
				Changed []string `json:"changed"`
			}{changed})
	}, nil
}

// overwritten returns the fields in which a write would replace a value that its caller has not seen.
func (p precondition) overwritten(seen, now, sent route.Version) (changed []string) {
	touched := slices.Clone(p.fields)
	if now[route.WholeValue] != "" {
		touched = []string{route.WholeValue}
	} else if touched == nil {
		for name := range sent {
			touched = append(touched, name, cmp.Or(p.clears[name], name))
		}
	}
	slices.Sort(touched)
	for _, name := range slices.Compact(touched) {
		// Nothing is lost if the write sets the value that is there.
		if same := sent[name] != "" && sent[name] == now[name]; now[name] != seen[name] && !same {
			changed = append(changed, name)
		}
	}
	return changed
}
