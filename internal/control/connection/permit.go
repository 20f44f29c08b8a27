package connection

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/belay/belay/internal/connector"
	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store/db"
	"github.com/belay/belay/internal/stringx"
)

// Permit is an authorized call of a connection's tool. It may still need a person's approval.
type Permit struct {
	*Session
	// Tool is the service's own name for the tool, and ExposedName is the name that agents call.
	Tool, ExposedName, Risk string
	// Approval is the reason why a person must approve the call. It is empty if the call needs no approval.
	Approval string

	// TakesFiles is set by Connect, if the tool's arguments may name files of the workspace.
	TakesFiles bool

	seenDigest string
	// marking are the rules that ask for the approval.
	marking []Rule
}

// Connection is the id and name of the tool's connection.
func (p *Permit) Connection() (id, name string) { return p.row.ID, p.row.Name }

// Authorize checks a run's call against the current grants and rules, in one query. pinned is the digest of the tool's
// definition in the run's context, or empty. It returns a nil permit if no connection has such a tool, and also if the key
// has a receipt, when the error is that of key.Lookup.
func (s *Service) Authorize(
	ctx context.Context, q *db.Queries, run *control.Binding, key *control.IdempotencyKey, name, pinned string, arguments json.RawMessage,
) (*Permit, error) {
	rows, err := q.ListToolCallFacts(ctx, db.ListToolCallFactsParams{
		CompanyID: run.CompanyID, ExposedName: stringx.Clip(stringx.Storable(name), 100), AgentID: run.AgentID,
		UserID: ptr.Value(run.ResponsibleUserID), Scope: key.Scope, Key: key.Key,
	})
	if err != nil {
		return nil, err
	}
	if len(rows) == 0 || rows[0].HasReceipt {
		if err := key.Lookup(ctx, q); err != nil || len(rows) == 0 {
			return nil, err
		}
	}
	found := rows[0]
	config, err := s.configOf(found.Connection.ID, found.Connection.Config)
	if err != nil {
		return nil, err
	}
	p := &Permit{
		Session: &Session{
			service: s, row: found.Connection, config: config, owner: ownerFor(config, run.AgentID, run.ResponsibleUserID), runID: run.ID,
			connectorGeneration: found.ConnectorGeneration,
		},
		Tool: found.ToolName, ExposedName: name, Risk: config.riskOf(found.ToolName, name, found.Risk), seenDigest: found.SeenDigest,
	}
	closed := whyUnavailable(config, ptr.Value(run.OriginConnectionID) == p.row.ID, found.OptedIn)
	switch {
	case !granted(grantsIn(rows), p.row.ID, p.Tool, name, p.Risk):
		return p, fault.New(fault.ToolNotAdvertised, "%s is not granted to you; go on without it, or ask a person", name)
	case closed != "":
		return p, fault.New(fault.ToolNotAdvertised, "the connection %s cannot be used: %s", p.row.Name, closed)
	case !found.Present:
		return p, fault.New(fault.ToolNotAdvertised, "the connection %s no longer offers %s", p.row.Name, name)
	case found.SeenDigest != found.AcceptedDigest:
		return p, fault.New(fault.ToolQuarantined,
			"%s is new or has changed, and a person has yet to accept that; go on without it, or use block_task", name)
	case p.Risk != connector.RiskRead && run.Mode() != enum.ModeStandard:
		return p, fault.New(fault.ReadOnlyMode,
			"%s may change things, so it cannot be used in %s mode; say what you would do with report_progress", name, run.Mode())
	case p.Risk != connector.RiskRead && run.Contained:
		return p, run.RefuseIfContained(name)
	case pinned == "":
		return p, fault.New(fault.ToolNotAdvertised, "this run was not given %s; a later run may have it", name)
	case pinned != found.PinDigest:
		return p, fault.New(fault.ToolQuarantined, "%s has changed since this run's context was pinned; a new run gets it as it is now", name)
	}
	p.marking, err = applyingRules(config.Rules, p.Tool, name, arguments)
	switch denial := denialIn(p.marking); {
	case err != nil:
		return p, err
	case denial != nil:
		return p, fault.New(fault.ToolDenied, "a rule of the connection refuses this call: %s", jsonx.Encode(denial))
	case len(p.marking) > 0:
		p.Approval = "a rule of the connection marks this call"
	case p.Risk == connector.RiskDestructive:
		p.Approval = name + " is destructive"
	}
	return p, nil
}

func grantsIn(rows []db.ListToolCallFactsRow) (grants []db.ListGrantsRow) {
	for _, row := range rows {
		if row.GrantEffect != nil {
			grants = append(grants, db.ListGrantsRow{
				Effect: *row.GrantEffect, ConnectionID: row.Connection.ID, Tool: ptr.Value(row.GrantTool), Risk: ptr.Value(row.GrantRisk),
			})
		}
	}
	return grants
}

// Same reports whether a permit from a later Authorize is for the same tool definition, connection settings and credential owner.
func (p *Permit) Same(later *Permit) bool {
	return later != nil && p.row.ID == later.row.ID && p.row.Generation == later.row.Generation &&
		p.owner == later.owner && p.seenDigest == later.seenDigest && slices.Equal(p.marking, later.marking)
}

func ownerFor(config Config, agentID string, responsibleUserID *string) string {
	switch config.CredentialPolicy {
	case PerUser:
		return ptr.Value(responsibleUserID)
	case PerAgent:
		return agentID
	}
	return ""
}
