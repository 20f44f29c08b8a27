//go:build integration

package e2e

import (
	"os"
	"testing"

	"github.com/belay/belay/internal/home"
	"github.com/belay/belay/internal/testenv"
)

func TestAHomeMovesFromSQLiteToPostgreSQLAndABucketInTwoCommands(t *testing.T) {
	t.Parallel()
	old := newUser(t, "")
	file := old.path("belay.backup.gz")
	old.belay("backup", file).wantOneLine(1, "has no database")
	old.belay("do", "greet", "--", "sh", "-c", "echo hello >greeting").want(0)
	old.belay("issue", "attach", "TASK-1", old.write("topo.txt", "The north face")).want(0)
	old.belay("backup", file).want(0, "Saved", "master key is not in it")
	old.belay("backup", file).wantOneLine(2, "exists")
	saved, err := os.Stat(file)
	must(t, err)
	equal(t, "the backup's mode", saved.Mode().Perm(), 0o600)

	moved, bucket := newUser(t, testenv.Postgres(t)), testenv.NewBucket(t)
	moved.env = append(moved.env, "BELAY_BLOB_URL="+bucket.URL(bucket.Endpoint, "moved"))
	moved.belay("restore", file).wantOneLine(2, "master key")
	key, err := old.home().Read(home.MasterKeyFile)
	must(t, err)
	moved.env = append(moved.env, "BELAY_MASTER_KEY="+key)
	moved.belay("restore", file).want(0, "Restored")
	moved.belay("verify").want(0)
	moved.belay("doctor").want(0, "PostgreSQL answers", "takes the key")
	moved.belay("issue", "attachments", "TASK-1").want(0, "topo.txt")
	moved.belay("issue", "show", "TASK-1").want(0, "greet", "done")
}
