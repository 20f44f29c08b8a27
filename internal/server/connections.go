package server

import (
	"cmp"

	"github.com/belay/belay/internal/blob"
	"github.com/belay/belay/internal/connector/transport"
	"github.com/belay/belay/internal/control/access"
	"github.com/belay/belay/internal/control/install"
	"github.com/belay/belay/internal/control/secret"
	"github.com/belay/belay/internal/server/api"
)

// openConnections makes the service that reaches outside tools. Its processes end with the server.
func (s *Server) openConnections(content *blob.Content, secrets *secret.Service, connectors *install.Service) *access.Service {
	pool := transport.New(transport.Config{Log: s.config.Log, Idle: s.config.ConnectorIdle})
	s.releases = append(s.releases, pool.Close)
	outside := &access.Service{
		Store: s.store, Secrets: secrets, Content: content, Transports: pool, Programs: connectors, ForgetState: connectors.Host.ForgetState, Log: s.config.Log,
		CallbackURL: cmp.Or(s.config.PublicURL, s.url) + api.CallbackPath,
	}
	connectors.Changed, connectors.Removing = outside.ConnectorChanged, outside.RefuseRemoval
	return outside
}
