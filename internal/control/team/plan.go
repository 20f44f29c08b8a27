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

// plan is one apply on its way from the file to the write.
type plan struct {
	*Service
	actor   control.Actor
	in      ApplyRequest
	doc     *teamfile.Document
	company db.Company
	live    *live
	// lock is the one that came with the file, and resolved the one that will.
	lock, resolved teamfile.Lock

	// ids has those of the file's entries, made ahead for the new ones.
	ids      map[reference]string
	versions map[teamfile.Assignment]skill.Content
	staged   map[string]*install.Staged
	toLookAt []*connection.Prepared

	// lastSteps need the connections, which may need the agents.
	steps, lastSteps []step
	finishers        []func(ctx context.Context, committed bool)
	result           Applied
}

type step func(context.Context, *store.Tx) error

type reference struct{ kind, name string }

// idOf is null for no name.
func (p *plan) idOf(kind, name string) jsonx.Clearable {
	return jsonx.SetTo(p.ids[reference{kind, name}])
}

// located has a step's refusal name the entry and its line.
func (p *plan) located(at teamfile.Place, what string, do step) step {
	return func(ctx context.Context, tx *store.Tx) error { return p.doc.Locate(at, what, do(ctx, tx)) }
}

func (p *plan) step(at teamfile.Place, what string, do step) {
	p.steps = append(p.steps, p.located(at, what, do))
}

// change adds an entry to what people are shown, and reports whether there is anything to do for it.
func (p *plan) change(isNew bool, kind, name string, found differences) bool {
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
	if warning := fmt.Sprintf(format, args...); !slices.Contains(p.result.Warnings, warning) {
		p.result.Warnings = append(p.result.Warnings, warning)
	}
}

// pair finds for each wanted key the first thing with that key which no earlier one took, or else
// the zero value. It also returns the things that are left.
func pair[T any](wanted []string, have []T, keyOf func(T) string) (pairs, left []T) {
	pairs, left = make([]T, len(wanted)), slices.Clone(have)
	for i, key := range wanted {
		if at := slices.IndexFunc(left, func(thing T) bool { return keyOf(thing) == key }); at >= 0 {
			pairs[i] = left[at]
			left = slices.Delete(left, at, at+1)
		}
	}
	return pairs, left
}

func leave[T any](p *plan, kind string, left []T, nameOf func(T) string) {
	for _, thing := range left {
		p.result.Unnamed = append(p.result.Unnamed, kind+" "+nameOf(thing))
	}
}
