package store

import (
	"context"
	"crypto/rand"
	"database/sql"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
)

const (
	signalChannel = "belay_signals"
	// topicsInANotification keeps a payload under PostgreSQL's 8,000 bytes.
	topicsInANotification = 100
	// relayPause gathers the topics of a busy server into one notification.
	relayPause  = 5 * time.Millisecond
	relistenGap = time.Second
	// listenCheck is how long a silent connection is trusted to be there.
	listenCheck = 30 * time.Second
)

// relay carries signals between the servers on one PostgreSQL. They go out after the commit, since a NOTIFY
// inside one makes all commits take turns. So a crash can lose a signal, and subscribers also poll slowly.
type relay struct {
	config *pgx.ConnConfig
	pool   *sql.DB
	// origin tells this server's own notifications from the others'.
	origin string
	party  string

	mu      sync.Mutex
	pending map[Topic]bool
	ready   chan struct{}
}

func newRelay(config *pgx.ConnConfig, pool *sql.DB) *relay {
	return &relay{config: config, pool: pool, origin: rand.Text(), ready: make(chan struct{}, 1)}
}

// RelaySignals exchanges signals with the database's other servers until ctx ends. On SQLite there are none.
func (s *Store) RelaySignals(ctx context.Context, log *slog.Logger) error {
	if s.relay == nil {
		return nil
	}
	s.relay.take() // from here on, signals are kept
	var sending sync.WaitGroup
	defer sending.Wait()
	sending.Go(func() { s.relay.send(ctx) })
	for lost := false; ; {
		err := s.relay.listen(ctx, &s.signals, func() { lost = false })
		if ctx.Err() == nil && !lost {
			log.Warn("cannot hear the other servers; work goes on by polling until the database answers", "error", err)
		}
		lost = true
		select {
		case <-time.After(relistenGap):
		case <-ctx.Done():
			return nil
		}
	}
}

func (r *relay) add(topics []Topic) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.pending == nil {
		return
	}
	for _, topic := range topics {
		r.pending[topic] = true
	}
	select {
	case r.ready <- struct{}{}:
	default:
	}
}

func (r *relay) take() (topics []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for topic := range maps.Keys(r.pending) {
		topics = append(topics, string(topic))
	}
	r.pending = map[Topic]bool{}
	return topics
}

func (r *relay) send(ctx context.Context) {
	for {
		select {
		case <-r.ready:
		case <-ctx.Done():
			return
		}
		for topics := range slices.Chunk(r.take(), topicsInANotification) {
			// If this fails the poll finds the change, and listen reports the trouble.
			_, _ = r.pool.ExecContext(ctx, "SELECT pg_notify($1, $2)", signalChannel, r.origin+" "+strings.Join(topics, " "))
		}
		time.Sleep(relayPause)
	}
}

func (r *relay) listen(ctx context.Context, to *signals, listening func()) error {
	conn, err := pgx.ConnectConfig(ctx, r.config)
	if err != nil {
		return err
	}
	defer conn.Close(context.WithoutCancel(ctx))
	if err := limitSilence(ctx, conn); err != nil {
		return err
	}
	if err := bePresent(ctx, conn, r.party); err != nil {
		return err
	}
	if _, err := conn.Exec(ctx, "LISTEN "+signalChannel); err != nil {
		return err
	}
	listening()
	to.sendAll() // anything may have happened unheard
	for {
		waiting, cancel := context.WithTimeout(ctx, listenCheck)
		heard, err := conn.WaitForNotification(waiting)
		if cancel(); err != nil {
			checking, cancel := context.WithTimeout(ctx, listenCheck)
			err = conn.Ping(checking)
			if cancel(); err != nil {
				return err
			}
			continue
		}
		if origin, names, _ := strings.Cut(heard.Payload, " "); origin != r.origin {
			for name := range strings.FieldsSeq(names) {
				to.send([]Topic{Topic(name)})
			}
		}
	}
}
