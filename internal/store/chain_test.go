package store

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/belay/belay/internal/store/db"
	"github.com/belay/belay/internal/testenv"
)

func someEntry(action string) db.Activity {
	return db.Activity{
		CompanyID: company, ActorType: "user", UserID: new("operator"), Action: action, EntityType: "project",
		EntityID: "019b5680-0000-7000-8000-000000000000", Details: `{"name":"Café"}`, CreatedAt: 1767225600000,
	}
}

func appending(action string, result error) func(context.Context, *Tx) error {
	return func(ctx context.Context, tx *Tx) error {
		return errors.Join(tx.AppendActivity(ctx, someEntry(action)), result)
	}
}

// soundActions checks the whole chain and returns its actions.
func soundActions(t *testing.T, s *Store) (actions []string) {
	t.Helper()
	rows, err := s.ListActivityFrom(t.Context(), company, 0, 10_000)
	must(t, err)
	var previous string
	for i, row := range rows {
		if row.Seq != int64(i+1) || row.Hash != EntryHash(previous, &row) {
			t.Fatalf("the chain breaks at row %d: %+v", i+1, row)
		}
		previous, actions = row.Hash, append(actions, row.Action)
	}
	return actions
}

func TestAnEntrysHashIsTheDocumentedOne(t *testing.T) {
	entry := someEntry("project.created")
	entry.CompanyID, entry.EntityID, entry.Seq = "c", "p", 1
	if got := EntryHash("", &entry); got != "e3a770647f6fb5fe4a9817320e4e4e5a2bbea60bf5ff8f4774ed4c0f12dda71c" {
		t.Errorf("got %s", got)
	}
}

func TestNoTwoEntriesHashAlike(t *testing.T) {
	seen := map[string]bool{}
	for i, entry := range []db.Activity{
		{},
		{UserID: new("")},
		{UserID: new("-")},
		{AgentID: new("")},
		{RunID: new("")},
		{Action: "ab"},
		{Action: "a", EntityType: "b"},
		{Action: "a,1:b"},
		{Seq: 1},
		{CreatedAt: 1},
	} {
		hash := EntryHash("", &entry)
		if seen[hash] {
			t.Errorf("entry %d has an earlier one's hash", i)
		}
		seen[hash] = true
	}
}

func TestARolledBackEntryLeavesNoTraceInTheChain(t *testing.T) {
	eachStore(t, func(t *testing.T, s *Store) {
		for _, action := range []string{"lost", "a", "lost", "lost", "b", "c"} {
			result := map[string]error{"lost": errRefused}[action]
			if err := s.Write(t.Context(), company, appending(action, result)); !errors.Is(err, result) {
				t.Fatal(err)
			}
		}
		if got := strings.Join(soundActions(t, s), " "); got != "a b c" {
			t.Errorf("the log holds %q", got)
		}
	})
}

// On SQLite the writes share commits, so the refused ones are savepoints that roll back.
func TestTwoServersWithManyWritersKeepOneChain(t *testing.T) {
	testenv.EachDatabase(t, func(t *testing.T, url string) {
		path := filepath.Join(t.TempDir(), "belay.db")
		servers := []*Store{open(t, url, path), open(t, url, path)}
		must(t, servers[0].Write(t.Context(), NoCompany, addCompany(company)))
		var writers sync.WaitGroup
		for writer := range 12 {
			writers.Go(func() {
				for i := range 10 {
					result := []error{nil, errRefused}[(writer/2+i)%2]
					if err := servers[writer%2].Write(t.Context(), company, appending(fmt.Sprint(result), result)); !errors.Is(err, result) {
						t.Error(err)
					}
				}
			})
		}
		writers.Wait()
		if got := strings.Join(soundActions(t, servers[0]), ""); got != strings.Repeat("<nil>", 60) {
			t.Errorf("the log holds %s", got)
		}
	})
}

// unchainedInsert is the baseline: the same row, numbered by the database, with no hash.
const unchainedInsert = sqlcPrefix + `Unchained :exec
INSERT INTO activity (company_id, seq, actor_type, user_id, agent_id, run_id, action, entity_type, entity_id, details, created_at, hash)
VALUES ($1, (SELECT COALESCE(max(a.seq), 0) + 1 FROM activity a WHERE a.company_id = $1), $2, $3, $4, $5, $6, $7, $8, $9, $10, '')`

func appendUnchained(ctx context.Context, tx *Tx) error {
	e := someEntry("project.updated")
	_, err := tx.connection.ExecContext(ctx, unchainedInsert, e.CompanyID, e.ActorType,
		e.UserID, e.AgentID, e.RunID, e.Action, e.EntityType, e.EntityID, e.Details, e.CreatedAt)
	return err
}

// Each transaction does the minimum of a mutation: take the lock, change one row and add its activity entry. The two
// variants alternate, so that other load on the machine affects both alike.
func BenchmarkChaining(b *testing.B) {
	const unitsPerTurn = 128
	for _, engine := range []string{"sqlite", "postgres"} {
		for _, writers := range []int{1, 16} {
			b.Run(fmt.Sprintf("%s/writers=%d", engine, writers), func(b *testing.B) {
				fresh := func() *Store {
					if engine == "sqlite" {
						return openWithCompany(b, "")
					}
					return openWithCompany(b, testenv.Postgres(b))
				}
				turn := func(s *Store, record func(context.Context, *Tx) error) time.Duration {
					var taken atomic.Int64
					var writing sync.WaitGroup
					began := time.Now()
					for range writers {
						writing.Go(func() {
							for taken.Add(1) <= unitsPerTurn {
								if err := s.Write(b.Context(), company, func(ctx context.Context, tx *Tx) error {
									return errors.Join(increment(ctx, tx), record(ctx, tx))
								}); err != nil {
									b.Error(err)
								}
							}
						})
					}
					writing.Wait()
					return time.Since(began)
				}
				plain, chained := fresh(), fresh()
				var plainTime, chainedTime time.Duration
				for b.Loop() {
					plainTime += turn(plain, appendUnchained)
					chainedTime += turn(chained, appending("project.updated", nil))
				}
				b.ReportMetric(float64(b.N*unitsPerTurn)/plainTime.Seconds(), "unchained/s")
				b.ReportMetric(float64(b.N*unitsPerTurn)/chainedTime.Seconds(), "chained/s")
				b.ReportMetric(100*(1-plainTime.Seconds()/chainedTime.Seconds()), "%lost")
			})
		}
	}
}
