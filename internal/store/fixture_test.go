package store

import (
	"context"
	"path/filepath"
	"testing"

	"github.com/belay/belay/internal/store/db"
	"github.com/belay/belay/internal/testenv"
)

const company = "acme"

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, url, path string) *Store {
	t.Helper()
	s, err := Open(t.Context(), url, path)
	must(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func openWithCompany(t testing.TB, url string) *Store {
	t.Helper()
	s := open(t, url, filepath.Join(t.TempDir(), "belay.db"))
	must(t, s.Write(t.Context(), NoCompany, addCompany(company)))
	return s
}

func eachStore(t *testing.T, test func(*testing.T, *Store)) {
	t.Helper()
	testenv.EachDatabase(t, func(t *testing.T, url string) { test(t, openWithCompany(t, url)) })
}

func addCompany(id string) func(context.Context, *Tx) error {
	return func(ctx context.Context, tx *Tx) error {
		_, err := tx.InsertCompany(ctx, db.InsertCompanyParams{ID: id, Name: "0", IssuePrefix: id, Now: tx.Now})
		return err
	}
}

func hasCompany(t testing.TB, s *Store, id string) bool {
	t.Helper()
	_, err := s.GetCompany(context.Background(), id)
	if err != nil && !IsNoRows(err) {
		t.Error(err)
	}
	return err == nil
}
