package server

import (
	"cmp"
	"context"

	"github.com/belay/belay/internal/blob"
	"github.com/belay/belay/internal/connector/transport"
	"github.com/belay/belay/internal/control/connection"
	"github.com/belay/belay/internal/control/install"
	"github.com/belay/belay/internal/control/secret"
	"github.com/belay/belay/internal/route"
)

// openConnections creates the service that calls external tools. Its processes are stopped when the server stops.
func (s *Server) openConnections(
	ctx context.Context, content *blob.Content, secrets *secret.Service, connectors *install.Service,
) *connection.Service {
	pool := transport.New(transport.Config{Log: s.config.Log, Idle: s.config.ConnectorIdle})
	s.releases = append(s.releases, pool.Close)
	outside := &connection.Service{
		Store: s.store, Secrets: secrets, Content: content, Transports: pool,
		Programs: connectors, ForgetState: connectors.Host.ForgetState, Log: s.config.Log,
		CallbackURL: cmp.Or(s.config.PublicURL, s.url) + route.OAuthCallback.Pattern,
	}
	connectors.Changed, connectors.Removing = outside.ConnectorChanged, outside.RefuseRemoval
	if err := connectors.Host.SweepState(func(connectorID, connectionID, owner string, since int64) (bool, error) {
		return outside.HoldsState(ctx, connectorID, connectionID, owner, since)
	}); err != nil {
		s.config.Log.Warn("old state of connectors was not removed", "error", err)
	}
	return outside
}
