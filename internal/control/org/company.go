// Package org manages companies, their users, their agents and the agents' instructions, and authentication tokens.
package org

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/belay/belay/internal/blob"
	"github.com/belay/belay/internal/bundle"
	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/control/budget"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// Service holds the rules of companies, agents and tokens.
type Service struct {
	Store   *store.Store
	Content *blob.Content
	// Folders reads the host folders that instructions come from.
	Folders *bundle.FolderCache
}

// Company is a tenant.
type Company struct {
	ID          string                 `json:"id"`
	Name        string                 `json:"name"`
	IssuePrefix string                 `json:"issuePrefix"`
	Allowance   budget.AllowanceLimits `json:"allowance" doc:"What each task may spend, with all that it delegates, before a person must grant more"`
	CreatedAt   time.Time              `json:"createdAt"`
	UpdatedAt   time.Time              `json:"updatedAt"`
}

// DemoPrefix is the issue prefix of the company that `belay demo` creates. That company is chosen as the default company
// only if no other company exists.
const DemoPrefix = "DEMO"

// CompanyDraft is a company to create.
type CompanyDraft struct {
	Name        string                 `json:"name" minLength:"1" maxLength:"200"`
	IssuePrefix string                 `json:"issuePrefix,omitempty" pattern:"^[A-Za-z][A-Za-z0-9]{0,9}$" doc:"Starts each issue's identifier, and cannot change. By default it comes from the name"`
	Allowance   *budget.AllowancePatch `json:"allowance,omitempty"`
}

// CompanyPatch changes a company.
type CompanyPatch struct {
	Name      *string                `json:"name,omitempty" minLength:"1" maxLength:"200"`
	Allowance *budget.AllowancePatch `json:"allowance,omitempty"`
}

// CreateCompany creates a company. Only the operator may do so.
func (s *Service) CreateCompany(ctx context.Context, actor control.Actor, in CompanyDraft) (Company, error) {
	if err := actor.RequireOperator("create a company"); err != nil {
		return Company{}, err
	}
	return control.Write(ctx, s.Store, actor, store.NoCompany, func(ctx context.Context, tx *store.Tx) (Company, error) {
		return AddCompany(ctx, tx, actor, store.NewID(), in)
	})
}

// AddCompany is CreateCompany inside the operator's transaction.
func AddCompany(ctx context.Context, tx *store.Tx, actor control.Actor, id string, in CompanyDraft) (Company, error) {
	name, err := control.Name("name", in.Name)
	if err != nil {
		return Company{}, err
	}
	row := db.InsertCompanyParams{ID: id, Name: name, IssuePrefix: strings.ToUpper(in.IssuePrefix), Now: tx.Now}
	for try := 1; ; try++ {
		if in.IssuePrefix == "" {
			row.IssuePrefix = prefixFor(name, try)
		}
		inserted, err := tx.InsertCompany(ctx, row)
		if err != nil {
			return Company{}, err
		}
		if inserted == 1 {
			break
		}
		if in.IssuePrefix != "" {
			return Company{}, fault.New(fault.Conflict, "another company has the issuePrefix %s; choose a different one", row.IssuePrefix)
		}
	}
	company, err := applyAllowance(ctx, tx, id, in.Allowance)
	if err != nil {
		return Company{}, err
	}
	return company, audit.Record(ctx, tx, actor, companySubject(row.ID), "created", audit.Named{Name: name})
}

// applyAllowance changes the company's allowance if patch is not nil, and returns the company.
func applyAllowance(ctx context.Context, tx *store.Tx, id string, patch *budget.AllowancePatch) (Company, error) {
	if patch != nil {
		if err := budget.ChangeAllowanceLimits(ctx, tx, id, *patch); err != nil {
			return Company{}, err
		}
	}
	row, err := tx.GetCompany(ctx, id)
	if err != nil {
		return Company{}, err
	}
	return viewCompany(row)
}

// prefixFor derives an issue prefix from the first four letters of a company's name. try counts the attempts to find an
// unused prefix; if it is 2 or more, it is appended to the prefix.
func prefixFor(name string, try int) string {
	letters := strings.Map(func(r rune) rune {
		if r >= 'A' && r <= 'Z' {
			return r
		}
		return -1
	}, strings.ToUpper(name))
	if letters == "" {
		letters = "TASK"
	}
	letters = letters[:min(len(letters), 4)]
	if try > 1 {
		letters += strconv.Itoa(try)
	}
	return letters
}

// GetCompany returns one company.
func (s *Service) GetCompany(ctx context.Context, actor control.Actor, id string) (Company, error) {
	row, err := s.Store.GetCompany(ctx, id)
	if err := actor.Visible("company", id, err); err != nil {
		return Company{}, err
	}
	return viewCompany(row)
}

// ListCompanies returns the companies that the actor sees, oldest first.
func (s *Service) ListCompanies(ctx context.Context, actor control.Actor, p control.PageRequest) (control.Page[Company], error) {
	query := func(ctx context.Context, only, after string, limit int64) ([]db.Company, error) {
		return s.Store.ListCompanies(ctx, after, only, limit)
	}
	return control.ListOf(ctx, actor.CompanyID, p, control.MapRows(query, viewCompany), func(c Company) (Company, string) { return c, c.ID })
}

// UpdateCompany changes a company's name or its tasks' allowance.
func (s *Service) UpdateCompany(ctx context.Context, actor control.Actor, id string, patch CompanyPatch) (Company, error) {
	return control.Write(ctx, s.Store, actor, id, func(ctx context.Context, tx *store.Tx) (Company, error) {
		return ChangeCompany(ctx, tx, actor, id, patch)
	})
}

// ChangeCompany is UpdateCompany inside the caller's transaction.
func ChangeCompany(ctx context.Context, tx *store.Tx, actor control.Actor, id string, patch CompanyPatch) (Company, error) {
	row, err := tx.GetCompany(ctx, id)
	if err != nil {
		return Company{}, err
	}
	ptr.Set(&row.Name, patch.Name)
	if row.Name, err = control.Name("name", row.Name); err != nil {
		return Company{}, err
	}
	if _, err := tx.RenameCompany(ctx, row.Name, tx.Now, id); err != nil {
		return Company{}, err
	}
	company, err := applyAllowance(ctx, tx, id, patch.Allowance)
	if err != nil {
		return Company{}, err
	}
	return company, audit.RecordUpdate(ctx, tx, actor, companySubject(id), patch)
}

// DeleteCompany removes a company with everything in it, its activity log too.
func (s *Service) DeleteCompany(ctx context.Context, actor control.Actor, id string) (Company, error) {
	return control.Write(ctx, s.Store, actor, id, func(ctx context.Context, tx *store.Tx) (Company, error) {
		if err := actor.RequireOperator("delete a company"); err != nil {
			return Company{}, err
		}
		row, err := tx.GetCompany(ctx, id)
		if err != nil {
			return Company{}, err
		}
		if err := refuseWhileLive(ctx, tx, id, ""); err != nil {
			return Company{}, err
		}
		if err := tx.DeleteCompanyReceipts(ctx, id); err != nil {
			return Company{}, err
		}
		if err := tx.DeleteCompany(ctx, id); err != nil {
			return Company{}, err
		}
		return viewCompany(row)
	})
}

// refuseWhileLive fails if the agent has a live run. With an empty agentID, it checks the whole company.
func refuseWhileLive(ctx context.Context, tx *store.Tx, companyID, agentID string) error {
	live, err := tx.ListLiveRuns(ctx, companyID, agentID)
	if err == nil && len(live) > 0 {
		return fault.New(fault.Conflict, "run %s on %s is live; cancel it first", live[0].ID, live[0].IssueIdentifier)
	}
	return err
}

func companySubject(id string) audit.Subject {
	return audit.Subject{CompanyID: id, Type: "company", ID: id}
}

func viewCompany(row db.Company) (Company, error) {
	allowance, err := budget.ParseAllowanceLimits(row.AllowanceLimits)
	return Company{
		ID: row.ID, Name: row.Name, IssuePrefix: row.IssuePrefix, Allowance: allowance,
		CreatedAt: store.Time(row.CreatedAt), UpdatedAt: store.Time(row.UpdatedAt),
	}, err
}
