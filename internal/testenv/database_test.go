package testenv_test

import (
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/belay/belay/internal/testenv"
)

func TestEachPostgresDatabaseIsEmptyAndDroppedEvenWhileInUse(t *testing.T) {
	for range 2 {
		var conn *pgx.Conn
		t.Run("use", func(t *testing.T) {
			var err error
			if conn, err = pgx.Connect(t.Context(), testenv.Postgres(t)); err != nil {
				t.Fatal(err)
			}
			if _, err := conn.Exec(t.Context(), "CREATE TABLE first (id BIGINT)"); err != nil {
				t.Error(err)
			}
		})
		if conn == nil {
			return
		}
		if conn.Ping(t.Context()) == nil {
			t.Error("the database outlived its test")
		}
		_ = conn.Close(t.Context())
	}
}
