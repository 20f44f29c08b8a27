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
	// topicsInANotification is the maximum number of topics in one NOTIFY, which keeps the payload under PostgreSQL's limit
	// of 8,000 bytes.
	topicsInANotification = 100
	// relayPause is the wait between notifications, so that a busy server sends many topics in one.
	relayPause  = 5 * time.Millisecond
	relistenGap = time.Second
	// listenCheck is how long the listening connection may be silent before it is pinged.
	listenCheck = 30 * time.Second
)

// relay carries signals between the servers that share a PostgreSQL database, by LISTEN and NOTIFY. It sends after the
// commit, because a NOTIFY inside a transaction serializes all commits. A crash can therefore lose a signal, so subscribers
// also poll.
type relay struct {
	config *pgx.ConnConfig
	pool   *sql.DB
	// origin is a random id by which this server recognizes and ignores its own notifications.
	origin string
	group  string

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
	s.relay.take() // initializes pending; until then, add drops all topics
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
			// An error can be ignored: the other servers' polling finds the change, and listen logs the outage.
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
	if err := setSessionTimeouts(ctx, conn); err != nil {
		return err
	}
	if err := holdPresenceLocks(ctx, conn, r.group); err != nil {
		return err
	}
	if _, err := conn.Exec(ctx, "LISTEN "+signalChannel); err != nil {
		return err
	}
	listening()
	to.sendAll() // signals may have been missed while nobody was listening
	for {
		waiting, cancel := context.WithTimeout(ctx, listenCheck)
		heard, err := conn.WaitForNotification(waiting)
		cancel()
		if err != nil {
			checking, cancel := context.WithTimeout(ctx, listenCheck)
			err = conn.Ping(checking)
			cancel()
			if err != nil {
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
