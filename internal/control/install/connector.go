// Package install manages installed connectors, their runtimes, and the keys that are trusted to sign them. Only the
// operator can change any of these, since they decide what code runs on the server.
package install

import (
	"context"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/belay/belay/internal/connector"
	"github.com/belay/belay/internal/connector/release"
	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// Service installs connectors on a host.
type Service struct {
	Store *store.Store
	Host  *release.Host
	// Changed, if set, is called after each commit that changes a connector.
	Changed func(ctx context.Context, connectorID string)
	// Removing, if set, is called inside the transaction that deletes a connector, and can refuse by returning an error.
	Removing func(ctx context.Context, tx *store.Tx, connectorID string) error

	programs sync.Map // connector id to cachedProgram
}

// Connector is an installed MCP server or command-line tool.
type Connector struct {
	ID        string `json:"id"`
	CompanyID string `json:"companyId"`
	Name      string `json:"name"`
	Installed
	Previous    *Installed          `json:"previous" doc:"The release that a rollback goes to"`
	Generation  int64               `json:"generation"`
	Description string              `json:"description"`
	MCP         bool                `json:"mcp" doc:"It has an MCP entry point, for a local_stdio connection"`
	CLI         bool                `json:"cli" doc:"It has a CLI entry point, for a cli connection"`
	Commands    []connector.Command `json:"commands,omitempty"`
	Settings    []release.Setting   `json:"settings,omitempty"`
	Needs       release.Requirement `json:"needs"`
	RuntimeID   *string             `json:"runtimeId" doc:"Null for a plain binary"`
	Permissions []string            `json:"permissions" doc:"The release's own, and those in allow"`
	Options
	CreatedAt time.Time `json:"createdAt"`
	UpdatedAt time.Time `json:"updatedAt"`
}

// Installed identifies an installed release of a connector.
type Installed struct {
	Key      string `json:"key"`
	Version  string `json:"version"`
	Source   string `json:"source"`
	Digest   string `json:"digest"`
	SignedBy string `json:"signedBy,omitempty" doc:"The name of the trusted key"`
	Scripts  bool   `json:"scripts,omitempty" doc:"Its packages' install scripts were run"`
}

// Options are the operator's settings for a connector, which last across upgrades.
type Options struct {
	Allow            []string `json:"allow,omitempty" maxItems:"100" doc:"Permissions beside the release's own"`
	Args             []string `json:"args,omitempty" maxItems:"200" doc:"Follow the entry point's own. Shown to the operator only"`
	RequireSignature bool     `json:"requireSignature,omitempty" doc:"Set by the first signed release"`
}

type storedOptions struct {
	Options
	Targets release.Targets `json:"targets,omitempty"`
}

// record is a connector's row, decoded.
type record struct {
	db.Connector
	options  Options
	targets  release.Targets
	current  release.Release
	previous *release.Release
}

func decode(row db.Connector) (r record, err error) {
	r.Connector = row
	stored, err := jsonx.Decode[storedOptions](row.Options)
	if err != nil {
		return r, err
	}
	r.options, r.targets = stored.Options, stored.Targets
	if r.current, err = jsonx.Decode[release.Release](row.CurrentRelease); err != nil {
		return r, err
	}
	r.previous, err = jsonx.Decode[*release.Release](row.PreviousRelease)
	return r, err
}

func (r record) permissions() []string {
	all := append([]string{}, slices.Concat(r.current.Permissions, r.options.Allow)...)
	slices.Sort(all)
	return slices.Compact(all)
}

func installed(r release.Release) Installed {
	return Installed{Key: r.Key, Version: r.Version, Source: r.Source, Digest: r.Digest, SignedBy: r.SignedBy, Scripts: r.Scripts}
}

func (r record) view(actor control.Actor) Connector {
	c := Connector{
		ID: r.ID, CompanyID: r.CompanyID, Name: r.Name, Installed: installed(r.current),
		Generation: r.Generation, Description: r.current.Description,
		MCP: r.current.MCP != nil, CLI: r.current.CLI != nil, Commands: r.current.Commands, Settings: r.current.Settings, Needs: r.current.Needs,
		RuntimeID: ptr.NonZero(r.RuntimeID), Permissions: r.permissions(), Options: r.options,
		CreatedAt: store.Time(r.CreatedAt), UpdatedAt: store.Time(r.UpdatedAt),
	}
	if r.previous != nil {
		c.Previous = new(installed(*r.previous))
	}
	if !actor.Operator {
		c.Args = nil // arguments may hold passwords
	}
	return c
}

func find(actor control.Actor, id string) control.Finder[record] {
	return func(ctx context.Context, q *db.Queries) (record, string, error) {
		row, err := q.GetConnector(ctx, control.CleanID(id))
		if err := actor.Visible("connector", row.CompanyID, err); err != nil {
			return record{}, "", err
		}
		r, err := decode(row)
		return r, row.CompanyID, err
	}
}

// Get returns one connector.
func (s *Service) Get(ctx context.Context, actor control.Actor, id string) (Connector, error) {
	r, _, err := find(actor, id)(ctx, s.Store.Queries)
	return r.view(actor), err
}

// List returns a company's connectors, oldest first.
func (s *Service) List(ctx context.Context, actor control.Actor, companyID string, p control.PageRequest) (control.Page[Connector], error) {
	return control.List(ctx, s.Store, actor, companyID, p, control.MapRows(s.Store.ListConnectors, decode),
		func(r record) (Connector, string) { return r.view(actor), r.ID })
}

// save stores a connector and increases its generation.
func (s *Service) save(ctx context.Context, tx *store.Tx, actor control.Actor, r record, verb string) (Connector, error) {
	if err := requireFreeName(ctx, tx.Queries, r); err != nil {
		return Connector{}, err
	}
	r.Generation, r.UpdatedAt = r.Generation+1, tx.Now
	r.Options = jsonx.Encode(storedOptions{r.options, s.Host.Targets(r.permissions(), r.targets)})
	r.CurrentRelease, r.PreviousRelease = jsonx.Encode(r.current), jsonx.Encode(r.previous)
	if err := tx.SaveConnector(ctx, db.SaveConnectorParams(r.Connector)); err != nil {
		return Connector{}, err
	}
	return r.view(actor), r.audit(ctx, tx, actor, verb)
}

func (r record) audit(ctx context.Context, tx *store.Tx, actor control.Actor, verb string) error {
	return audit.Record(ctx, tx, actor, audit.Subject{CompanyID: r.CompanyID, Type: "connector", ID: r.ID}, verb, struct {
		Name string `json:"name"`
		Installed
		Permissions []string `json:"permissions"`
	}{r.Name, installed(r.current), r.permissions()})
}

var namePattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$`)

// checkName allows only names that need no shell quoting, since error messages suggest commands that include them.
func checkName(name string) error {
	if !namePattern.MatchString(name) {
		return fault.New(fault.Invalid, "name must be up to 64 letters, digits, dots, underscores and hyphens, and start with a letter or digit")
	}
	return nil
}

func requireFreeName(ctx context.Context, q *db.Queries, r record) error {
	if err := checkName(r.Name); err != nil {
		return err
	}
	others, err := q.CountConnectorsNamed(ctx, r.CompanyID, r.Name, r.ID)
	if others > 0 {
		return fault.New(fault.Conflict, "a connector is named %s already; upgrade that one, or choose another name", r.Name)
	}
	return err
}
