// Package pull carries work between Belay and a forge: an issue's pull request goes out, and its reviews, its CI and its merge
// come back. A label or a mention on the forge starts a task.
//
// A link ties an issue to one thing on a forge. Whatever changes the issue raises the link's revision in the same commit. One
// server, the poller, then brings the forge up to date, and reads what people have done there. Nothing else writes to a forge.
package pull

import (
	"log/slog"
	"sync"
	"time"

	"github.com/belay/belay/internal/control/proof"
	"github.com/belay/belay/internal/control/review"
	"github.com/belay/belay/internal/control/run"
	"github.com/belay/belay/internal/control/secret"
	"github.com/belay/belay/internal/store"
)

// DefaultSettle is the usual Service.Settle.
const DefaultSettle = 30 * time.Second

// Service holds the rules of forges.
type Service struct {
	Store   *store.Store
	Secrets *secret.Service
	Runs    *run.Service
	Review  *review.Service
	Proof   *proof.Service
	Log     *slog.Logger
	// ServerID names this server in the poller's lease, and stays the same across restarts.
	ServerID string
	// Poll is the time between two polls.
	Poll time.Duration
	// Settle is how long a write may take. One with no answer is not sent again sooner, since the forge may still be working on it.
	Settle time.Duration

	// clients has a cachedClient for each credential, and remotes a cachedRemotes for each repository that is a path.
	clients, remotes sync.Map
}
