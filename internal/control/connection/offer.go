package connection

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/belay/belay/internal/connector"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// RunScope holds the facts about a run that decide which connections it may use.
type RunScope struct {
	AgentID string
	Mode    enum.WorkMode
	// OriginConnectionID is the connection whose inbound request created the run's issue, if any.
	OriginConnectionID, ResponsibleUserID *string
	// Forge is what the run's issue has on a forge.
	Forge issue.OnForge
	// HasLineComments is set if someone has commented on the issue's diff, or has begun to.
	HasLineComments bool
}

// Offer holds the tools and other information that connections contribute to a run's context.
type Offer struct {
	Tools        []manifest.ToolDefinition
	Connections  []string
	Omitted      []manifest.Omitted
	Instructions string
}

// Offer collects the granted tools that a run can use. It reads only the database, so a slow service cannot delay a run's start.
func (s *Service) Offer(ctx context.Context, scope RunScope) (offer Offer, err error) {
	grants, err := s.Store.ListGrants(ctx, scope.AgentID)
	if err != nil {
		return offer, err
	}
	included := slices.DeleteFunc(slices.Clone(grants), func(g db.ListGrantsRow) bool { return g.Effect != Include })
	slices.SortFunc(included, func(a, b db.ListGrantsRow) int { return strings.Compare(a.ConnectionName, b.ConnectionName) })
	for _, g := range slices.CompactFunc(included, func(a, b db.ListGrantsRow) bool { return a.ConnectionID == b.ConnectionID }) {
		if err := s.offerOne(ctx, scope, grants, g.ConnectionID, &offer); err != nil && !store.IsNoRows(err) {
			return offer, err
		}
	}
	offer.Instructions = strings.TrimSpace(offer.Instructions)
	return offer, nil
}

func (s *Service) offerOne(ctx context.Context, scope RunScope, grants []db.ListGrantsRow, id string, offer *Offer) error {
	row, err := s.Store.GetConnection(ctx, id)
	if err != nil {
		return err
	}
	config, err := s.configOf(row.ID, row.Config)
	if err != nil || config.IsVoice() {
		return err
	}
	omit := func(reason string) {
		offer.Omitted = append(offer.Omitted, manifest.Omitted{Connection: row.Name, Reason: reason})
	}
	if reason, err := s.omitReason(ctx, scope, row, config); reason != "" || err != nil {
		omit(reason)
		return err
	}
	tools, err := s.Store.ListConnectionTools(ctx, row.ID)
	if err != nil {
		return err
	}
	before, inQuarantine := len(offer.Tools), 0
	for _, tool := range tools {
		risk := config.riskOf(tool.Name, tool.ExposedName, tool.Risk)
		switch {
		case !tool.Present || !granted(grants, row.ID, tool.Name, tool.ExposedName, risk):
		case quarantined(tool):
			inQuarantine++
		case risk == connector.RiskRead || scope.Mode == enum.ModeStandard:
			accepted, err := jsonx.Decode[connector.Tool](tool.Accepted)
			if err != nil {
				return err
			}
			offer.Tools = append(offer.Tools, definitionOf(tool.ExposedName, accepted))
		}
	}
	switch {
	case inQuarantine > 0:
		omit("some of its tools are quarantined until a person accepts them")
	case len(offer.Tools) == before:
		omit("none of its tools is granted in this mode")
	}
	if len(offer.Tools) > before {
		offer.Connections = append(offer.Connections, row.Name)
		if text := strings.TrimSpace(config.Instructions); text != "" {
			offer.Instructions += "# The connection " + row.Name + "\n\n" + text + "\n\n"
		}
	}
	return nil
}

// omitReason returns why a new run does not get a connection, or "" if it does.
func (s *Service) omitReason(ctx context.Context, scope RunScope, row db.Connection, config Config) (string, error) {
	if reason, err := unavailable(ctx, s.Store.Queries, scope, row.ID, config); reason != "" || err != nil {
		return reason, err
	}
	// A per-user connection is offered even if it is unhealthy, since someone may sign in or take over while the run goes on.
	if row.Health != enum.HealthHealthy && (config.CredentialPolicy != PerUser || !row.Listed) {
		return "it is not healthy: " + cmp.Or(row.HealthReason, "it has not been checked"), nil
	}
	if config.CredentialPolicy != PerAgent {
		return "", nil
	}
	_, err := s.Store.GetCredential(ctx, row.ID, scope.AgentID)
	if store.IsNoRows(err) {
		return "the agent has no credential for it", nil
	}
	return "", err
}

// unavailable returns why the connection's settings bar a run from using it, or "" if they do not.
func unavailable(ctx context.Context, q *db.Queries, scope RunScope, id string, config Config) (reason string, err error) {
	var optedIn bool
	if config.Availability == availableToOptIn {
		optedIn, err = q.HasOptedIn(ctx, id, ptr.Value(scope.ResponsibleUserID))
	}
	return whyUnavailable(config, ptr.Value(scope.OriginConnectionID) == id, optedIn), err
}

// whyUnavailable is unavailable, given whether the connection brought the issue in and whether its person has opted in.
func whyUnavailable(config Config, isOrigin, optedIn bool) string {
	switch {
	case config.Status != StatusActive:
		return "its status is " + string(config.Status)
	case !config.Enabled:
		return "it is disabled"
	case config.Availability == availableToOrigin && !isOrigin:
		return "it is only for the issues that it brought in"
	case config.Availability == availableToOptIn && !optedIn:
		return "the responsible person has not opted in"
	}
	return ""
}
