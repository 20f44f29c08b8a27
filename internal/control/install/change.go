package install

import (
	"context"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
)

const changeConnectors = "change a connector"

// Patch is a partial update of a connector. Omitted fields keep their values.
type Patch struct {
	Name             *string   `json:"name,omitempty" maxLength:"64"`
	Allow            *[]string `json:"allow,omitempty" maxItems:"100"`
	Args             *[]string `json:"args,omitempty" maxItems:"200"`
	RequireSignature *bool     `json:"requireSignature,omitempty"`
	Runtime          *string   `json:"runtime,omitempty" minLength:"1" maxLength:"64" doc:"A runtime's name"`
}

// Update changes the operator's settings for a connector, such as its permissions, arguments and runtime.
func (s *Service) Update(ctx context.Context, actor control.Actor, id string, patch Patch) (Connector, error) {
	before, err := s.findToChange(ctx, actor, id)
	if err == nil && patch.Allow != nil {
		err = s.Host.CheckPermissions(*patch.Allow)
	}
	if err == nil && patch.Args != nil {
		err = before.current.CheckArguments(*patch.Args)
	}
	var runtime Runtime
	if err == nil && patch.Runtime != nil {
		runtime, err = s.chooseRuntime(ctx, before, *patch.Runtime, before.current.Needs)
	}
	if err != nil {
		return Connector{}, err
	}
	return s.change(ctx, actor, id, "updated", func(ctx context.Context, tx *store.Tx, r *record) (err error) {
		ptr.Set(&r.Name, patch.Name)
		ptr.Set(&r.options.Allow, patch.Allow)
		ptr.Set(&r.options.Args, patch.Args)
		ptr.Set(&r.options.RequireSignature, patch.RequireSignature)
		if patch.Allow != nil {
			r.targets = nil
		}
		if patch.Runtime != nil {
			r.RuntimeID, err = ensureRuntimeStored(ctx, tx, actor, runtime)
		}
		return err
	})
}

// Rollback swaps the release in use with the one before it.
func (s *Service) Rollback(ctx context.Context, actor control.Actor, id string) (Connector, error) {
	return s.change(ctx, actor, id, "rolled_back", func(_ context.Context, _ *store.Tx, r *record) error {
		if r.previous == nil {
			return fault.New(fault.Conflict, "%s has had no other release; name the one that you want in an upgrade", r.Name)
		}
		if r.options.RequireSignature && r.previous.SignedBy == "" {
			return fault.New(fault.Conflict,
				"the release before is not signed; to go back to it, first run `belay connector edit %s --require-signature=false`", r.Name)
		}
		r.current, *r.previous = *r.previous, r.current
		r.RuntimeID, r.PreviousRuntimeID = r.PreviousRuntimeID, r.RuntimeID
		return nil
	})
}

// Delete removes a connector with its releases and its state.
func (s *Service) Delete(ctx context.Context, actor control.Actor, id string) (Connector, error) {
	c, err := control.Change(ctx, s.Store, actor, find(actor, id), func(ctx context.Context, tx *store.Tx, r record) (Connector, error) {
		err := actor.RequireOperator(changeConnectors)
		if err == nil && s.Removing != nil {
			err = s.Removing(ctx, tx, r.ID)
		}
		if err == nil {
			err = tx.DeleteConnector(ctx, r.ID)
		}
		if err != nil {
			return Connector{}, err
		}
		return r.view(actor), r.audit(ctx, tx, actor, "deleted")
	})
	if err != nil {
		return c, err
	}
	s.programs.Delete(c.ID)
	if err := s.Host.Remove(c.ID); err != nil {
		return c, fault.New(fault.Conflict, "the connector is deleted, but some of its files are left: %w; remove them by hand", err)
	}
	return c, nil
}

func (s *Service) findToChange(ctx context.Context, actor control.Actor, id string) (record, error) {
	r, _, err := find(actor, id)(ctx, s.Store.Queries)
	if err != nil {
		return r, err
	}
	return r, actor.RequireOperator(changeConnectors)
}

func (s *Service) change(
	ctx context.Context, actor control.Actor, id, verb string, apply func(context.Context, *store.Tx, *record) error,
) (Connector, error) {
	c, err := control.Change(ctx, s.Store, actor, find(actor, id), func(ctx context.Context, tx *store.Tx, r record) (Connector, error) {
		if err := actor.RequireOperator(changeConnectors); err != nil {
			return Connector{}, err
		}
		if err := apply(ctx, tx, &r); err != nil {
			return Connector{}, err
		}
		return s.save(ctx, tx, actor, r, verb)
	})
	if err == nil {
		s.changed(ctx, c.ID)
	}
	return c, err
}
