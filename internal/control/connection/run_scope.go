package connection

import (
	"context"

	"github.com/belay/belay/internal/connector"
	"github.com/belay/belay/internal/credential"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/store"
)

// ownRun returns the route's Run: nil, unless the session's run gets a process of its own.
func (sess *Session) ownRun() *connector.Run {
	if sess.runID == "" || !connector.IsPerRun(sess.route.Program) {
		return nil
	}
	queries, id := sess.service.Store, sess.runID
	return &connector.Run{ID: id, Dial: sess.dial, HasEnded: func(ctx context.Context) bool {
		run, err := queries.GetBinding(ctx, id)
		return store.IsNoRows(err) || err == nil && run.Status != enum.RunRunning
	}}
}

// isConfined reports whether the connector can do nothing that its run could not do by itself: it has only the run's network,
// and no key. Nothing that it does is then destructive, whatever it declares.
func (sess *Session) isConfined() bool {
	program, can := sess.route.Program.(connector.RunScoped)
	hasKey := len(sess.config.CredentialFields) > 0 || len(sess.config.SecretKeys()) > 0
	for name, value := range sess.config.Settings {
		hasKey = hasKey || credential.Is(name, value.Text)
	}
	return can && program.IsConfined() && !hasKey
}
