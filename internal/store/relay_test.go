package store

import (
	"context"
	"log/slog"
	"testing"

	"github.com/belay/belay/internal/testenv"
)

func TestASignalCrossesServersAlsoAfterTheirConnectionsAreCut(t *testing.T) {
	url := testenv.Postgres(t)
	start := func() (*Store, <-chan struct{}) {
		s, err := Open(t.Context(), url, "")
		if err != nil {
			t.Fatal(err)
		}
		// Every subscriber is signalled when listening begins.
		listening, _ := s.Subscribe("listening")
		stopped := make(chan error)
		go func() { stopped <- s.RelaySignals(t.Context(), slog.New(slog.DiscardHandler)) }()
		t.Cleanup(func() { <-stopped; _ = s.Close() })
		<-listening
		return s, listening
	}
	sender, _ := start()
	hearer, listening := start()
	for range 2 {
		last, leave := hearer.Subscribe(RunTopic("last"))
		if err := sender.Write(t.Context(), NoCompany, func(_ context.Context, tx *Tx) error {
			for range 500 { // too many for a single notification
				tx.Notify(RunTopic(NewID()))
			}
			tx.Notify(RunTopic("last"))
			return nil
		}); err != nil {
			t.Fatal(err)
		}
		<-last
		leave()
		if _, err := sender.pool.Exec(
			"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND query LIKE 'LISTEN%'"); err != nil {
			t.Fatal(err)
		}
		<-listening
	}
}

func TestAFrozenServerLosesItsCompanysLock(t *testing.T) {
	url := testenv.Postgres(t)
	awake := openWithCompany(t, url)
	var limit string
	must(t, awake.pool.QueryRow("SHOW idle_in_transaction_session_timeout").Scan(&limit))
	if limit != "20s" {
		t.Errorf("a unit may be silent for %s", limit)
	}
	frozen := open(t, url+"&idle_in_transaction_session_timeout=1000", "")
	err := frozen.Write(t.Context(), company, func(ctx context.Context, tx *Tx) error {
		must(t, awake.Write(t.Context(), company, addCompany("awake")))
		return addCompany("frozen")(ctx, tx)
	})
	if !IsUnreachable(err) || hasCompany(t, awake, "frozen") || !hasCompany(t, awake, "awake") {
		t.Errorf("the frozen unit ended with %v", err)
	}
}
