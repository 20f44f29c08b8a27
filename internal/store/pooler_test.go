package store

import (
	"strings"
	"testing"

	"github.com/belay/belay/internal/testenv"
)

func TestAPoolerWorksInSessionModeAndIsNamedInTransactionMode(t *testing.T) {
	database := testenv.Postgres(t)
	pooled := testenv.PgBouncer(t, database, "transaction")
	if _, err := Open(t.Context(), pooled, ""); err == nil || !strings.Contains(err.Error(), "pooler in transaction mode") {
		t.Errorf("Open = %v", err)
	}
	if _, err := OpenRaw(t.Context(), pooled, ""); err == nil || !strings.Contains(err.Error(), "pooler in transaction mode") {
		t.Errorf("OpenRaw = %v", err)
	}
	_, err := open(t, testenv.PgBouncer(t, database, "session"), "").GetIssue(t.Context(), "none")
	if !IsNoRows(err) {
		t.Errorf("a query in session mode: %v", err)
	}
}
