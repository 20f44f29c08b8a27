// Package fleet manages runners' tokens, the hosts that connect with them, and jobs for those hosts.
package fleet

import (
	"context"
	"time"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// Service manages runners.
type Service struct{ Store *store.Store }

// Runner is a named token that lets machines connect and execute a company's runs.
type Runner struct {
	ID        string    `json:"id"`
	CompanyID string    `json:"companyId"`
	Name      string    `json:"name"`
	Hosts     []Host    `json:"hosts" doc:"The machines that have used the token in the last week"`
	CreatedAt time.Time `json:"createdAt"`
	UpdatedAt time.Time `json:"updatedAt"`
	Token     string    `json:"token,omitempty" doc:"Shown once, when it is made"`
}

// ForReceipt removes the token, so that a receipt does not store it and a repeated request does not show it.
func (r Runner) ForReceipt() any {
	r.Token = ""
	return r
}

// RunnerDraft names a runner.
type RunnerDraft struct {
	Name string `json:"name" minLength:"1" maxLength:"200"`
}

// Create makes a runner and its token. A runner is given its agents' secrets, so only the operator may.
func (s *Service) Create(ctx context.Context, actor control.Actor, companyID string, in RunnerDraft) (Runner, error) {
	return control.Write(ctx, s.Store, actor, companyID, func(ctx context.Context, tx *store.Tx) (Runner, error) {
		if err := actor.RequireOperator("add a runner"); err != nil {
			return Runner{}, err
		}
		token := org.NewToken(org.TokenRunner)
		row := db.Runner{ID: store.NewID(), CompanyID: companyID, TokenHash: org.HashToken(token), CreatedAt: tx.Now}
		runner, err := save(ctx, tx, actor, row, in, "created")
		runner.Token = token
		return runner, err
	})
}

// Rename changes a runner's name.
func (s *Service) Rename(ctx context.Context, actor control.Actor, id string, in RunnerDraft) (Runner, error) {
	return control.Change(ctx, s.Store, actor, find(actor, id), func(ctx context.Context, tx *store.Tx, row db.Runner) (Runner, error) {
		return save(ctx, tx, actor, row, in, "updated")
	})
}

func save(ctx context.Context, tx *store.Tx, actor control.Actor, row db.Runner, in RunnerDraft, verb string) (_ Runner, err error) {
	if row.Name, err = control.Name("name", in.Name); err != nil {
		return Runner{}, err
	}
	row.UpdatedAt = tx.Now
	if err := tx.SaveRunner(ctx, db.SaveRunnerParams(row)); err != nil {
		return Runner{}, err
	}
	if err := record(ctx, tx, actor, row, verb); err != nil {
		return Runner{}, err
	}
	return view(ctx, tx.Queries, row)
}

// Get returns one runner.
func (s *Service) Get(ctx context.Context, actor control.Actor, id string) (Runner, error) {
	row, _, err := find(actor, id)(ctx, s.Store.Queries)
	if err != nil {
		return Runner{}, err
	}
	return view(ctx, s.Store.Queries, row)
}

// List returns a company's runners.
func (s *Service) List(ctx context.Context, actor control.Actor, companyID string, p control.PageRequest) (control.Page[Runner], error) {
	query := control.MapRows(s.Store.ListRunners, func(row db.Runner) (Runner, error) { return view(ctx, s.Store.Queries, row) })
	return control.List(ctx, s.Store, actor, companyID, p, query, func(r Runner) (Runner, string) { return r, r.ID })
}

// Delete revokes a runner's token and closes its connections. Its runs are retried elsewhere when their leases expire.
func (s *Service) Delete(ctx context.Context, actor control.Actor, id string) (Runner, error) {
	return control.Change(ctx, s.Store, actor, find(actor, id), func(ctx context.Context, tx *store.Tx, row db.Runner) (Runner, error) {
		if err := tx.DeleteRunner(ctx, row.ID); err != nil {
			return Runner{}, err
		}
		tx.Notify(store.TopicRuns)
		if err := record(ctx, tx, actor, row, "deleted"); err != nil {
			return Runner{}, err
		}
		return view(ctx, tx.Queries, row)
	})
}

// ErrRevoked is returned for a token that belongs to no runner.
var ErrRevoked = fault.New(fault.Unauthorized,
	"the runner's token is unknown or revoked; make one with `belay runner add NAME`, and set it as BELAY_RUNNER_TOKEN")

// Authenticate checks a runner's token, and returns what it gives access to.
func (s *Service) Authenticate(ctx context.Context, token string) (Access, error) {
	row, err := s.Store.GetRunnerByToken(ctx, org.HashToken(token))
	if store.IsNoRows(err) {
		return Access{}, ErrRevoked
	}
	return Access{RunnerID: row.ID, CompanyID: row.CompanyID}, err
}

func find(actor control.Actor, id string) control.Finder[db.Runner] {
	return func(ctx context.Context, q *db.Queries) (db.Runner, string, error) {
		row, err := q.GetRunner(ctx, control.CleanID(id))
		return row, row.CompanyID, actor.Visible("runner", row.CompanyID, err)
	}
}

func record(ctx context.Context, tx *store.Tx, actor control.Actor, row db.Runner, verb string) error {
	return audit.Record(ctx, tx, actor, audit.Subject{CompanyID: row.CompanyID, Type: "runner", ID: row.ID}, verb, audit.Named{Name: row.Name})
}

func view(ctx context.Context, q *db.Queries, row db.Runner) (Runner, error) {
	hosts, err := hostsOf(ctx, q, row.ID)
	return Runner{
		ID: row.ID, CompanyID: row.CompanyID, Name: row.Name, Hosts: hosts,
		CreatedAt: store.Time(row.CreatedAt), UpdatedAt: store.Time(row.UpdatedAt),
	}, err
}
