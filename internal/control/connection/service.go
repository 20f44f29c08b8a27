// Package connection decides what agents may do outside Belay: it keeps connections and their credentials,
// the tools that were accepted and granted, and the requests that wait for a person's approval.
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

// Transports reaches connections.
type Transports interface {
	// Catalog connects if need be. Unless fresh is set it may give a listing that it still trusts.
	Catalog(ctx context.Context, route connector.Route, fresh bool) (*connector.Catalog, error)
	Call(ctx context.Context, route connector.Route, call connector.Call) (connector.Result, error)
	// Retire drains a connection's routes below a generation, and refuses them from then on.
	Retire(connectionID string, below int64)
	// Drop drains what one owner's credential opened.
	Drop(connectionID, owner string)
}

// Programs finds a connector's present release. Its generation grows with each change to the connector.
type Programs interface {
	Program(ctx context.Context, companyID, connectorID string) (program connector.Program, generation int64, err error)
}

// Service holds the rules of connections, grants and approvals.
type Service struct {
	Store      *store.Store
	Secrets    *secret.Service
	Content    *blob.Content
	Transports Transports
	Programs   Programs
	// ForgetState removes what a connector has kept for a connection's owner, or with no owner for all of it.
	ForgetState func(connectorID, connectionID, owner string) error
	// Reserved reports whether a built-in tool has the name.
	Reserved func(name string) bool
	// CallbackURL is where a browser comes back to after an OAuth sign-in.
	CallbackURL string
	Log         *slog.Logger

	renewals singleflight.Group
	// recorded has the last *listing of each route that is known to be in the database.
	recorded sync.Map
	// configs has each connection's last parsed config.
	configs sync.Map
}
