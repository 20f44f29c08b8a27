package team

import (
	"context"
	"fmt"
	"slices"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/connection"
	"github.com/belay/belay/internal/control/install"
	"github.com/belay/belay/internal/control/skill"
	"github.com/belay/belay/internal/control/team/teamfile"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// plan is the state of one apply, from parsing the file to running the transaction.
type plan struct {
	*Service
	actor   control.Actor
	in      ApplyRequest
	doc     *teamfile.Document
	company db.Company
	live    *live
	// lock is the lock that came with the request, and resolved is the new one that this apply builds.
	lock, resolved teamfile.Lock

	// ids maps the file's entries to their ids. New entries get theirs in advance, so that other entries can refer to them.
	ids      map[reference]string
	versions map[teamfile.Assignment]skill.Content
	staged   map[string]*install.Staged
	toProbe  []*connection.Prepared

	// steps run in order inside the transaction, followed by lastSteps. Grants must be in lastSteps: they refer to
	// connections, and connections are saved after agents because a connection may refer to an agent.
	steps, lastSteps []step
	finishers        []func(ctx context.Context, committed bool)
	result           Applied
}

type step func(context.Context, *store.Tx) error

type reference struct{ kind, name string }

// idOf returns the id of the named entry, for a patch. An empty name gives null, which clears the field.
func (p *plan) idOf(kind, name string) jsonx.Clearable {
	return jsonx.SetTo(p.ids[reference{kind, name}])
}

// withLocation wraps a step so that its error names the entry and its line in the file.
func (p *plan) withLocation(at teamfile.Place, what string, do step) step {
	return func(ctx context.Context, tx *store.Tx) error { return p.doc.Locate(at, what, do(ctx, tx)) }
}

func (p *plan) addStep(at teamfile.Place, what string, do step) {
	p.steps = append(p.steps, p.withLocation(at, what, do))
}

// addChange adds an entry's differences to the plan's result. It reports whether the entry must be created or updated.
func (p *plan) addChange(isNew bool, kind, name string, found differences) bool {
	action, fields := Update, append([]FieldChange{}, found...)
	if isNew {
		action = Create
		fields = slices.DeleteFunc(fields, func(f FieldChange) bool { return f.Field == "name" || f.Field == "title" && kind == "routine" })
		for i := range fields {
			fields[i].From = ""
		}
	} else if len(found) == 0 {
		return false
	}
	p.result.Changes = append(p.result.Changes, Change{Action: action, Kind: kind, Name: name, Fields: fields})
	return true
}

func (p *plan) warn(format string, args ...any) {
	if warning := hideInMessage(fmt.Sprintf(format, args...)); !slices.Contains(p.result.Warnings, warning) {
		p.result.Warnings = append(p.result.Warnings, warning)
	}
}

// matchByKey pairs each key in wanted with an item in have, using each item at most once. pairs[i] is the first unused item
// whose key is wanted[i], or the zero value if there is none. left holds the items that were not paired.
func matchByKey[T any](wanted []string, have []T, keyOf func(T) string) (pairs, left []T) {
	pairs, left = make([]T, len(wanted)), slices.Clone(have)
	for i, key := range wanted {
		if at := slices.IndexFunc(left, func(thing T) bool { return keyOf(thing) == key }); at >= 0 {
			pairs[i] = left[at]
			left = slices.Delete(left, at, at+1)
		}
	}
	return pairs, left
}

// reportUnnamed adds to Applied.Unnamed the entities that exist in the company but are not in belay.yaml. An apply does not
// change or delete them.
func reportUnnamed[T any](p *plan, kind string, left []T, nameOf func(T) string) {
	for _, thing := range left {
		p.result.Unnamed = append(p.result.Unnamed, kind+" "+nameOf(thing))
	}
}
