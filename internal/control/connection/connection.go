package connection

import (
	"context"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/connector"
	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/control/notice"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// Connection gives agents access to the tools of a connector or of a remote service, with a particular configuration.
type Connection struct {
	ID          string  `json:"id"`
	CompanyID   string  `json:"companyId"`
	Name        string  `json:"name"`
	ConnectorID *string `json:"connectorId"`
	Config
	Health        enum.Health `json:"health" enum:"unknown,healthy,unhealthy"`
	HealthReason  *string     `json:"healthReason"`
	CheckedAt     *time.Time  `json:"checkedAt"`
	Warnings      []string    `json:"warnings" doc:"Tools that were left out, and why; and rules that match no tool"`
	Quarantined   int64       `json:"quarantined,omitempty" doc:"How many of its tools wait to be accepted"`
	InboundSecret string      `json:"inboundSecret,omitempty" doc:"Signs posts to the inbound route. Shown once, when it is made"`
	CreatedAt     time.Time   `json:"createdAt"`
	UpdatedAt     time.Time   `json:"updatedAt"`
}

// ForReceipt removes the inbound secret, so that a receipt does not store it and a repeated request does not show it.
func (c Connection) ForReceipt() any {
	c.InboundSecret = ""
	return c
}

// Draft is a connection to create.
type Draft struct {
	Name        string `json:"name" minLength:"1" maxLength:"100"`
	Transport   string `json:"transport" enum:"mcp_remote,local_stdio,cli,rest_api,twilio"`
	ConnectorID string `json:"connectorId,omitempty" doc:"For local_stdio and cli"`
	// AwaitedSecrets lets a connection be made before its secrets, where a missing one is otherwise refused as a slip.
	AwaitedSecrets []string `json:"awaitedSecrets,omitempty" maxItems:"200" doc:"Keys of secrets that are added later"`
	Fields
}

// Patch is a partial update of a connection. Omitted fields keep their values.
type Patch struct {
	Name *string `json:"name,omitempty" minLength:"1" maxLength:"100"`
	Fields
	// NoOAuth and NoToolPrefix clear the OAuth and tool prefix settings. They are needed because nil in Fields means "unchanged".
	NoOAuth, NoToolPrefix bool `json:"-"`
}

// CreateConnection stores a connection and checks it at once.
func (s *Service) CreateConnection(ctx context.Context, actor control.Actor, companyID string, in Draft) (Connection, error) {
	if err := actor.RequireCompany(ctx, s.Store, companyID); err != nil {
		return Connection{}, err
	}
	prepared, err := s.PrepareNew(ctx, actor, companyID, in, nil)
	if err != nil {
		return Connection{}, err
	}
	prepared.Probe(ctx)
	if prepared.wantsOAuth(ctx) {
		prepared.Finish(ctx, false)
		in.OAuth = &OAuth{}
		if prepared, err = s.PrepareNew(ctx, actor, companyID, in, nil); err != nil {
			return Connection{}, err
		}
	}
	return prepared.apply(ctx)
}

// UpdateConnection changes a connection, and checks its health again if its address or credentials have changed.
func (s *Service) UpdateConnection(ctx context.Context, actor control.Actor, id string, patch Patch) (Connection, error) {
	prepared, err := s.PrepareChange(ctx, actor, id, patch)
	if err != nil {
		return Connection{}, err
	}
	return prepared.apply(ctx)
}

// skipGeneration increments a connection's generation after a change was probed but not committed. Sessions are tied to a
// generation, so this stops later calls from reusing the session that the probe opened.
func (s *Service) skipGeneration(ctx context.Context, tried db.Connection) {
	if err := s.Store.Write(context.WithoutCancel(ctx), tried.CompanyID, func(ctx context.Context, tx *store.Tx) error {
		return tx.SkipConnectionGeneration(ctx, tried.ID)
	}); err != nil {
		s.Log.Warn("could not undo the trial of a change to a connection", "connection", tried.ID, "error", err)
	}
}

// patchedConnection is a connection with a patch applied.
type patchedConnection struct {
	db.Connection
	config Config
	given  Fields
	// credentialsInvalid is true if the stored credentials no longer apply, because the host or the credential policy has
	// changed. renamed is true if the tools' exposed names change.
	credentialsInvalid, renamed bool
	oldPrefix                   string
	inboundKey                  string
}

func applyPatch(actor control.Actor, row db.Connection, patch Patch, document string) (next patchedConnection, err error) {
	next.Connection, next.given = row, patch.Fields
	if next.config, err = jsonx.Decode[Config](row.Config); err != nil {
		return next, err
	}
	old := next.config
	if patch.Name != nil {
		if next.Name, err = control.Name("name", *patch.Name); err != nil {
			return next, err
		}
	}
	if patch.NoToolPrefix {
		next.config.ToolPrefix = nil
	}
	if patch.NoOAuth {
		if err := actor.RequireOperator("remove oauth"); err != nil {
			return next, err
		}
		next.config.OAuth = nil
	}
	if err := next.config.apply(actor, patch.Fields, document); err != nil {
		return next, err
	}
	next.NameKey, next.Config = strings.ToLower(next.Name), jsonx.Encode(next.config)
	next.credentialsInvalid = hostOf(old.URL) != hostOf(next.config.URL) || old.CredentialPolicy != next.config.CredentialPolicy
	next.oldPrefix = prefixOf(row.Name, old)
	next.renamed = next.oldPrefix != prefixOf(next.Name, next.config)
	if jsonx.Encode(old.Reach) != jsonx.Encode(next.config.Reach) || old.usable() != next.config.usable() {
		next.Generation++
	}
	return next, nil
}

func (s *Service) store(ctx context.Context, tx *store.Tx, next *patchedConnection, outcome *probeResult) error {
	if other, err := tx.GetConnectionByName(ctx, next.CompanyID, next.NameKey); err == nil && other.ID != next.ID {
		return fault.New(fault.Conflict, "a connection named %s exists; choose another name", other.Name)
	} else if err != nil && !store.IsNoRows(err) {
		return err
	}
	if err := checkInboundTargets(ctx, tx, next.CompanyID, next.given); err != nil {
		return err
	}
	if next.config.Availability == availableToOrigin && next.SealedInboundKey == nil {
		next.inboundKey = s.newInboundKey(&next.Connection)
	}
	next.UpdatedAt = tx.Now
	err := tx.SaveConnection(ctx, db.SaveConnectionParams(next.Connection))
	if err == nil && next.credentialsInvalid {
		err = tx.DeleteCredentials(ctx, next.ID)
	}
	if err == nil && next.credentialsInvalid {
		err = tx.DeletePhoneOptIns(ctx, next.ID) // people gave their numbers for the old host
	}
	if err == nil && next.renamed {
		err = s.renameTools(ctx, tx, next)
	}
	if err == nil && outcome != nil {
		err = s.recordProbe(ctx, tx, &next.Connection, *outcome)
	}
	if err != nil || next.given.Risks == nil || !next.Listed {
		return err
	}
	tools, err := tx.ListConnectionTools(ctx, next.ID)
	for name := range *next.given.Risks {
		if err == nil && !slices.ContainsFunc(tools, func(t db.ConnectionTool) bool { return t.Name == name || t.ExposedName == name }) {
			err = fault.New(fault.Invalid, "risks: the connection has no tool %.100q", name)
		}
	}
	return err
}

// GetConnection returns one connection.
func (s *Service) GetConnection(ctx context.Context, actor control.Actor, id string) (Connection, error) {
	row, _, err := findConnection(actor, id)(ctx, s.Store.Queries)
	if err != nil {
		return Connection{}, err
	}
	return viewWithTools(ctx, s.Store.Queries, actor, row)
}

// ListConnections returns a company's connections.
func (s *Service) ListConnections(
	ctx context.Context, actor control.Actor, companyID string, p control.PageRequest,
) (control.Page[Connection], error) {
	query := control.MapRows(s.Store.ListConnections, func(row db.Connection) (Connection, error) {
		return viewWithTools(ctx, s.Store.Queries, actor, row)
	})
	return control.List(ctx, s.Store, actor, companyID, p, query, func(c Connection) (Connection, string) {
		c.Instructions = ""
		return c, c.ID
	})
}

// DeleteConnection removes a connection with its grants and credentials, and ends its processes.
func (s *Service) DeleteConnection(ctx context.Context, actor control.Actor, id string) (Connection, error) {
	shown, err := control.Change(ctx, s.Store, actor, findConnection(actor, id),
		func(ctx context.Context, tx *store.Tx, row db.Connection) (Connection, error) {
			err := tx.DeleteConnection(ctx, row.ID)
			if err == nil {
				err = notice.Clear(ctx, tx, row.ID, notice.Quarantine)
			}
			if err == nil {
				err = ClearCallFailures(ctx, tx, row.ID)
			}
			if err == nil {
				err = recordConnection(ctx, tx, actor, row, "deleted", audit.Named{Name: row.Name})
			}
			if err != nil {
				return Connection{}, err
			}
			return viewConnection(actor, row)
		})
	if err == nil {
		s.forget(shown.ID, shown.ConnectorID)
	}
	return shown, err
}

func (s *Service) forget(id string, connectorID *string) {
	s.Transports.Retire(id, math.MaxInt64)
	s.forgetState(connectorID, id, "")
	s.configs.Delete(id)
	s.recorded.Range(func(key, _ any) bool {
		if key.(routeKey).connectionID == id {
			s.recorded.Delete(key)
		}
		return true
	})
}

func (s *Service) forgetState(connectorID *string, connectionID, owner string) {
	if connectorID == nil {
		return
	}
	if err := s.ForgetState(*connectorID, connectionID, owner); err != nil {
		s.Log.Warn("could not remove a connector's state", "connection", connectionID, "error", err)
	}
}

// retire closes the sessions of the connection's earlier generations, once their calls have finished.
func (s *Service) retire(ctx context.Context, row db.Connection) {
	var route connector.Route
	if locate(ctx, s.Programs, row, &route) == nil {
		s.Transports.Retire(row.ID, route.Generation)
	}
}

// RefuseRemoval returns an error if any connection uses the connector, to prevent the connector's deletion.
func (s *Service) RefuseRemoval(ctx context.Context, tx *store.Tx, connectorID string) error {
	rows, err := tx.ListConnectorConnections(ctx, &connectorID)
	if len(rows) > 0 {
		return fault.New(fault.Conflict, "the connection %s uses this connector; remove that first", rows[0].Name)
	}
	return err
}

func findConnection(actor control.Actor, id string) control.Finder[db.Connection] {
	return func(ctx context.Context, q *db.Queries) (db.Connection, string, error) {
		row, err := q.GetConnection(ctx, control.CleanID(id))
		return row, row.CompanyID, actor.Visible("connection", row.CompanyID, err)
	}
}

func recordConnection(ctx context.Context, tx *store.Tx, actor control.Actor, row db.Connection, verb string, details any) error {
	return audit.Record(ctx, tx, actor, audit.Subject{CompanyID: row.CompanyID, Type: "connection", ID: row.ID}, verb, details)
}

func viewConnection(actor control.Actor, row db.Connection) (c Connection, err error) {
	c = Connection{
		ID: row.ID, CompanyID: row.CompanyID, Name: row.Name, ConnectorID: row.ConnectorID,
		Health: row.Health, HealthReason: ptr.NonZero(row.HealthReason), CheckedAt: store.OptionalTime(row.CheckedAt),
		CreatedAt: store.Time(row.CreatedAt), UpdatedAt: store.Time(row.UpdatedAt),
	}
	if c.Config, err = jsonx.Decode[Config](row.Config); err != nil {
		return c, err
	}
	if !actor.Operator {
		c.Config = c.redacted()
	}
	if !actor.Reaches(c.InboundProjectID) {
		c.InboundProjectID = nil
	}
	c.Warnings, err = jsonx.Decode[[]string](row.Warnings)
	return c, err
}
