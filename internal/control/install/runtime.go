package install

import (
	"cmp"
	"context"
	"time"

	"github.com/belay/belay/internal/connector/release"
	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

const changeRuntimes = "change connectors' runtimes"

// Runtime is an interpreter as the operator last accepted it.
type Runtime struct {
	ID        string `json:"id"`
	CompanyID string `json:"companyId"`
	Name      string `json:"name"`
	Supplied  bool   `json:"supplied" doc:"The operator named it; otherwise it was found on the host"`
	release.Profile
	CreatedAt time.Time `json:"createdAt"`
	UpdatedAt time.Time `json:"updatedAt"`
}

// RuntimeDraft is an interpreter that the operator supplies.
type RuntimeDraft struct {
	Name string `json:"name" maxLength:"64"`
	Kind string `json:"kind" enum:"node,python"`
	Path string `json:"path" minLength:"1" maxLength:"4096"`
}

// Acceptance is the operator's confirmation of an interpreter that has changed or moved.
type Acceptance struct {
	Path string `json:"path,omitempty" maxLength:"4096" doc:"Its new place, if it has moved"`
}

func viewRuntime(row db.ConnectorRuntime) (Runtime, error) {
	profile, err := jsonx.Decode[release.Profile](row.Profile)
	return Runtime{row.ID, row.CompanyID, row.Name, row.Supplied, profile, store.Time(row.CreatedAt), store.Time(row.UpdatedAt)}, err
}

func (r Runtime) named() release.Runtime { return release.Runtime{Name: r.Name, Profile: r.Profile} }

func findRuntime(actor control.Actor, id string) control.Finder[Runtime] {
	return func(ctx context.Context, q *db.Queries) (Runtime, string, error) {
		row, err := q.GetConnectorRuntime(ctx, control.CleanID(id))
		if err := actor.Visible("runtime", row.CompanyID, err); err != nil {
			return Runtime{}, "", err
		}
		r, err := viewRuntime(row)
		return r, row.CompanyID, err
	}
}

func runtimeOf(ctx context.Context, q *db.Queries, id string) (release.Runtime, error) {
	if id == "" {
		return release.BinaryRuntime(), nil
	}
	r, _, err := findRuntime(control.System, id)(ctx, q)
	return r.named(), err
}

// GetRuntime returns one runtime.
func (s *Service) GetRuntime(ctx context.Context, actor control.Actor, id string) (Runtime, error) {
	r, _, err := findRuntime(actor, id)(ctx, s.Store.Queries)
	return r, err
}

// ListRuntimes returns a company's runtimes, oldest first.
func (s *Service) ListRuntimes(
	ctx context.Context, actor control.Actor, companyID string, p control.PageRequest,
) (control.Page[Runtime], error) {
	return control.List(ctx, s.Store, actor, companyID, p, control.MapRows(s.Store.ListConnectorRuntimes, viewRuntime),
		func(r Runtime) (Runtime, string) { return r, r.ID })
}

// AddRuntime records an interpreter, which new connectors prefer to the host's.
func (s *Service) AddRuntime(ctx context.Context, actor control.Actor, companyID string, in RuntimeDraft) (Runtime, error) {
	if err := actor.RequireCompany(ctx, s.Store, companyID); err != nil {
		return Runtime{}, err
	}
	if err := actor.RequireOperator(changeRuntimes); err != nil {
		return Runtime{}, err
	}
	if err := checkName(in.Name); err != nil {
		return Runtime{}, err
	}
	profile, err := s.Host.Probe(ctx, in.Kind, in.Path)
	if err != nil {
		return Runtime{}, err
	}
	return control.Write(ctx, s.Store, actor, companyID, func(ctx context.Context, tx *store.Tx) (Runtime, error) {
		if _, err := tx.GetConnectorRuntimeByName(ctx, companyID, in.Name); !store.IsNoRows(err) {
			return Runtime{}, cmp.Or[error](err, fault.New(fault.Conflict, "a runtime is named %s already; choose another name", in.Name))
		}
		r := Runtime{ID: store.NewID(), CompanyID: companyID, Name: in.Name, Supplied: true, Profile: profile, CreatedAt: store.Time(tx.Now)}
		return saveRuntime(ctx, tx, actor, r, "created")
	})
}

// AcceptRuntime records an interpreter as it is now, for every connector that uses it.
func (s *Service) AcceptRuntime(ctx context.Context, actor control.Actor, id string, in Acceptance) (Runtime, error) {
	before, err := s.GetRuntime(ctx, actor, id)
	if err != nil {
		return Runtime{}, err
	}
	if err := actor.RequireOperator(changeRuntimes); err != nil {
		return Runtime{}, err
	}
	profile, err := s.Host.Probe(ctx, before.Kind, cmp.Or(in.Path, before.Path))
	if err != nil && in.Path == "" && !before.Supplied { // a system upgrade may have moved it, so search PATH
		profile, err = s.Host.Probe(ctx, before.Kind, "")
	}
	if err != nil {
		return Runtime{}, err
	}
	var users []db.Connector
	accepted, err := control.Change(ctx, s.Store, actor, findRuntime(actor, id),
		func(ctx context.Context, tx *store.Tx, r Runtime) (_ Runtime, err error) {
			if users, err = tx.ListConnectorsOfRuntime(ctx, r.ID); err != nil {
				return r, err
			}
			for _, user := range users {
				user.Generation++
				if err := tx.SaveConnector(ctx, db.SaveConnectorParams(user)); err != nil {
					return r, err
				}
			}
			r.Profile = profile
			return saveRuntime(ctx, tx, actor, r, "accepted")
		})
	if err != nil {
		return Runtime{}, err
	}
	for _, user := range users {
		s.changed(ctx, user.ID)
	}
	return accepted, nil
}

// DeleteRuntime forgets a runtime that no connector uses or could roll back to.
func (s *Service) DeleteRuntime(ctx context.Context, actor control.Actor, id string) (Runtime, error) {
	return control.Change(ctx, s.Store, actor, findRuntime(actor, id), func(ctx context.Context, tx *store.Tx, r Runtime) (Runtime, error) {
		if err := actor.RequireOperator(changeRuntimes); err != nil {
			return r, err
		}
		users, err := tx.ListConnectorsOfRuntime(ctx, r.ID)
		if err != nil {
			return r, err
		}
		if len(users) > 0 {
			return r, fault.New(fault.Conflict,
				"the connector %s uses this runtime, or would after a rollback; give it another, or remove it first", users[0].Name)
		}
		if err := tx.DeleteConnectorRuntime(ctx, r.ID); err != nil {
			return r, err
		}
		return r, r.audit(ctx, tx, actor, "deleted")
	})
}

func saveRuntime(ctx context.Context, tx *store.Tx, actor control.Actor, r Runtime, verb string) (Runtime, error) {
	r.UpdatedAt = store.Time(tx.Now)
	if err := tx.SaveConnectorRuntime(ctx, db.SaveConnectorRuntimeParams{
		ID: r.ID, CompanyID: r.CompanyID, Name: r.Name, Supplied: r.Supplied,
		Profile: jsonx.Encode(r.Profile), CreatedAt: r.CreatedAt.UnixMilli(), UpdatedAt: tx.Now,
	}); err != nil {
		return r, err
	}
	return r, r.audit(ctx, tx, actor, verb)
}

func (r Runtime) audit(ctx context.Context, tx *store.Tx, actor control.Actor, verb string) error {
	return audit.Record(ctx, tx, actor, audit.Subject{CompanyID: r.CompanyID, Type: "connector_runtime", ID: r.ID}, verb, struct {
		Name string `json:"name"`
		release.Profile
	}{r.Name, r.Profile})
}
