package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/testenv"
)

// holdLocks runs a statement in another session's transaction, which lasts until release is called.
func holdLocks(t *testing.T, url, statement string, args ...any) (release func()) {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	must(t, err)
	release = sync.OnceFunc(func() { _ = conn.Close(context.Background()) })
	t.Cleanup(release)
	_, err = conn.Exec(t.Context(), "BEGIN")
	must(t, err)
	_, err = conn.Exec(t.Context(), statement, args...)
	must(t, err)
	return release
}

func holdCompany(t *testing.T, url string) (release func()) {
	t.Helper()
	return holdLocks(t, url, "UPDATE companies SET name = name WHERE id = $1", company)
}

// watchedContext tells when a write begins to wait, which is when it first asks for Done.
type watchedContext struct {
	context.Context
	waits func()
}

func (c watchedContext) Done() <-chan struct{} {
	c.waits()
	return c.Context.Done()
}

// enqueue returns once the write is in the company's queue.
func enqueue(ctx context.Context, s *Store, fn unit) <-chan error {
	waiting, result := make(chan struct{}), make(chan error, 1)
	go func() { result <- s.Write(watchedContext{ctx, sync.OnceFunc(func() { close(waiting) })}, company, fn) }()
	<-waiting
	return result
}

// runQueued queues the writes in order while the company is locked, so that they form one group, and returns their errors.
func runQueued(t *testing.T, s *Store, url string, writes ...unit) (errs []error) {
	t.Helper()
	release := holdCompany(t, url)
	var results []<-chan error
	for _, fn := range writes {
		results = append(results, enqueue(t.Context(), s, fn))
	}
	release()
	for _, result := range results {
		errs = append(errs, <-result)
	}
	return errs
}

func openOnPostgres(t *testing.T) (s *Store, url string) {
	t.Helper()
	url = testenv.Postgres(t)
	return openWithCompany(t, url), url
}

func inOrder(steps ...unit) unit {
	return func(ctx context.Context, tx *Tx) error {
		for _, step := range steps {
			if err := step(ctx, tx); err != nil {
				return err
			}
		}
		return nil
	}
}

func execute(statement string) unit {
	return func(ctx context.Context, tx *Tx) error {
		_, err := tx.connection.ExecContext(ctx, statement)
		return err
	}
}

func breakConstraint(ctx context.Context, tx *Tx) error {
	return tx.InsertRunContext(ctx, "no such run", "{}")
}

func TestABlockedCompanyHoldsUpNoOtherWorkAndItsWritesCanBeCancelled(t *testing.T) {
	s, url := openOnPostgres(t)
	must(t, s.Write(t.Context(), NoCompany, addCompany("other")))
	lease := addRunningRun(t, s, "run")
	release := holdCompany(t, url)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var abandoned []<-chan error
	for range 40 {
		abandoned = append(abandoned, enqueue(ctx, s, increment))
	}
	patient := enqueue(t.Context(), s, increment)

	must(t, s.Ping(t.Context()))
	must(t, s.Write(t.Context(), "other", addCompany("by another")))
	must(t, s.Write(t.Context(), NoCompany, addCompany("by none")))
	if lost, _, err := s.RenewLeases(t.Context(), renewalOf(lease)); err != nil || len(lost) > 0 {
		t.Errorf("the renewal lost %q: %v", lost, err)
	}
	cancel()
	for _, result := range abandoned {
		if err := <-result; !errors.Is(err, context.Canceled) {
			t.Errorf("an abandoned write: %v", err)
		}
	}
	release()
	must(t, <-patient)
	if row, err := s.GetCompany(t.Context(), company); err != nil || row.Name != "1" {
		t.Errorf("%s writes ran, want only the patient one (%v)", row.Name, err)
	}
}

func TestACompanysWaitingWritesShareACommitAndFailAlone(t *testing.T) {
	s, url := openOnPostgres(t)
	ignoring := func(fn unit) unit { return func(ctx context.Context, tx *Tx) error { _ = fn(ctx, tx); return nil } }
	succeed := inOrder()
	cases := []struct {
		name, wantErr string
		last          unit
	}{
		{"first", "", succeed},
		{"refused", "refused", func(context.Context, *Tx) error { return errRefused }},
		{"held statement", "constraint", breakConstraint},
		{"held statement before a query", "constraint", inOrder(breakConstraint, increment)},
		{"middle", "", succeed},
		{"ignored error", "constraint", ignoring(inOrder(breakConstraint, increment))},
		{"not prepared", "syntax", execute("nonsense")},
		{"error in a library", "aborted", ignoring(func(ctx context.Context, tx *Tx) error {
			return tx.withSQLTx(ctx, func(direct *sql.Tx) error { _, err := direct.ExecContext(ctx, "SELECT 1 / 0"); return err })
		})},
		{"failed query", "duplicate", func(ctx context.Context, tx *Tx) error {
			return tx.connection.QueryRowContext(ctx, "UPDATE companies SET issue_prefix = '' RETURNING id").Scan(new(string))
		}},
		{"panic", "out of rope", func(context.Context, *Tx) error { panic("out of rope") }},
		{"late", "", succeed},
		{"held statement before the commit", "constraint", breakConstraint},
	}
	transactions := map[int64]bool{}
	note := func(ctx context.Context, tx *Tx) error {
		if hasCompany(t, s, "first") {
			t.Error("the first write was visible before the group's commit")
		}
		var id int64
		err := tx.connection.QueryRowContext(ctx, "SELECT txid_current()").Scan(&id)
		transactions[id] = true
		return err
	}
	var writes []unit
	for _, c := range cases {
		writes = append(writes, inOrder(note, addCompany(c.name), appending(c.name, nil), c.last))
	}
	for i, err := range runQueued(t, s, url, writes...) {
		c := cases[i]
		if kept := c.wantErr == ""; (err == nil) != kept || hasCompany(t, s, c.name) != kept || !strings.Contains(fmt.Sprint(err), c.wantErr) {
			t.Errorf("%s: stored %t with the error %v, want %q", c.name, hasCompany(t, s, c.name), err, c.wantErr)
		}
	}
	if log := strings.Join(soundActions(t, s), " "); len(transactions) != 1 || log != "first middle late" {
		t.Errorf("%d transactions logged %q", len(transactions), log)
	}
}

func TestALostTransactionFailsAllOfACompanysGroup(t *testing.T) {
	for name, c := range map[string]struct {
		last        unit
		unreachable bool
	}{
		"refused commit": {inOrder(
			execute("CREATE TABLE late (id TEXT REFERENCES companies DEFERRABLE INITIALLY DEFERRED)"), execute("INSERT INTO late VALUES ('nobody')"),
		), false},
		"broken connection": {execute("SELECT pg_terminate_backend(pg_backend_pid())"), true},
	} {
		t.Run(name, func(t *testing.T) {
			s, url := openOnPostgres(t)
			errs := runQueued(t, s, url, appending("lost", nil), appending("refused", errRefused), c.last)
			for i, err := range errs {
				if err == nil || errors.Is(err, errRefused) || IsUnreachable(err) != c.unreachable {
					t.Errorf("write %d: %v, want the transaction's failure", i, err)
				}
			}
			must(t, s.Write(t.Context(), company, appending("later", nil)))
			if log := strings.Join(soundActions(t, s), " "); log != "later" {
				t.Errorf("the log holds %q", log)
			}
		})
	}
}

func TestMoreWritesThanAGroupHoldsAllCommitInOrder(t *testing.T) {
	s, url := openOnPostgres(t)
	var writes []unit
	var want []string
	for i := range 2*maxGroup + 1 {
		want = append(want, fmt.Sprint(i))
		writes = append(writes, appending(want[i], nil))
	}
	must(t, errors.Join(runQueued(t, s, url, writes...)...))
	if log := strings.Join(soundActions(t, s), " "); log != strings.Join(want, " ") {
		t.Errorf("the log holds %q", log)
	}
}

func TestAWriteQueuedBehindItsCompanysDeletionDoesNotRun(t *testing.T) {
	s, url := openOnPostgres(t)
	errs := runQueued(t, s, url, func(ctx context.Context, tx *Tx) error { return tx.DeleteCompany(ctx, company) }, addCompany("orphan"))
	if errs[0] != nil || !fault.Is(errs[1], fault.NotFound) || hasCompany(t, s, "orphan") {
		t.Errorf("got %q", errs)
	}
}

func TestClosingFailsTheWritesThatWaitForALock(t *testing.T) {
	s, url := openOnPostgres(t)
	holdCompany(t, url)
	waiting := enqueue(t.Context(), s, increment)
	must(t, s.Close())
	for _, err := range []error{<-waiting, s.Write(t.Context(), company, increment)} {
		if !errors.Is(err, errClosed) {
			t.Errorf("got %v", err)
		}
	}
}
