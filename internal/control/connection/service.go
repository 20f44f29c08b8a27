// Package connection decides what agents may do outside Belay. It manages connections and their credentials, the tools that
// have been accepted and granted, and requests for a person's approval.
package connection

import (
	"context"
	"log/slog"
	"sync"

	"golang.org/x/sync/singleflight"

	"github.com/belay/belay/internal/blob"
	"github.com/belay/belay/internal/connector"
	"github.com/belay/belay/internal/control/secret"
	"github.com/belay/belay/internal/store"
)

// Transports lists and calls the tools of connections.
type Transports interface {
	// Catalog lists a route's tools, connecting if needed. Unless fresh is set, it may return a cached list.
	Catalog(ctx context.Context, route connector.Route, fresh bool) (*connector.Catalog, error)
	Call(ctx context.Context, route connector.Route, call connector.Call) (connector.Result, error)
	// Retire closes a connection's sessions whose generation is less than below, once they are idle. It refuses new calls on them.
	Retire(connectionID string, below int64)
	// Drop closes one owner's session once it is idle.
	Drop(connectionID, owner string)
}

// Programs looks up a connector's current release, and its generation, which increases with each change to the connector.
type Programs interface {
	Program(ctx context.Context, companyID, connectorID string) (program connector.Program, generation int64, err error)
}

// InstalledPrograms is the Programs of the connectors that are in the database.
type InstalledPrograms interface {
	Programs
	// CachedProgram returns a connector's program if that generation of it is in memory.
	CachedProgram(connectorID string, generation int64) (program connector.Program, found bool)
}

// Service manages connections, grants and approvals.
type Service struct {
	Store      *store.Store
	Secrets    *secret.Service
	Content    *blob.Content
	Transports Transports
	Programs   InstalledPrograms
	// ForgetState deletes a connector's state for one owner or, if owner is empty, for the whole connection.
	ForgetState func(connectorID, connectionID, owner string) error
	// Reserved reports whether a built-in tool has the name.
	Reserved func(name string) bool
	// CallbackURL is where a browser comes back to after an OAuth sign-in.
	CallbackURL string
	Log         *slog.Logger

	renewals singleflight.Group
	// recorded maps a routeKey to the latest *listing whose tools are known to match those stored in the database.
	recorded sync.Map
	// configs caches each connection's parsed settings.
	configs sync.Map
}
