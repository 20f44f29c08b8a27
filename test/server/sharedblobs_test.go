package server_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/home"
	"github.com/belay/belay/internal/server"
	"github.com/belay/belay/internal/testenv"
	"github.com/belay/belay/internal/testenv/servertest"
)

func withMasterKey(config *server.Config) { config.MasterKey = strings.Repeat("k", 32) }

func TestAServerWithOtherBlobsThanItsDatabasesDoesNotStart(t *testing.T) {
	t.Parallel()
	first, bucket := servertest.Start(t, servertest.Postgres(t), withMasterKey), testenv.NewBucket(t)
	onDisk, inBucket := first.Config, first.Config
	onDisk.Home, inBucket.Home, inBucket.BlobURL = home.Home(t.TempDir()), home.Home(t.TempDir()), bucket.URL(bucket.Endpoint, "")
	for range 2 {
		wantNoStart(t, onDisk, fault.Usage, "not the blob store", "the same BELAY_BLOB_URL")
		wantNoStart(t, inBucket, fault.Usage, "not the blob store", "`belay restore`")
		first.Stop()
	}
	first.Restart()
	servertest.Start(t, first.Config.DatabaseURL, withMasterKey, first.SharingBlobs()).As("").Get("/api/ready").OK()
}

func TestBlobsThatMoveToABucketByABackupStillBelongToTheDatabase(t *testing.T) {
	t.Parallel()
	c, bucket := fixture{Server: servertest.Start(t, servertest.Postgres(t)), t: t}, testenv.NewBucket(t)
	moved := emptyConfig(t, testenv.Postgres(t))
	moved.BlobURL = bucket.URL(bucket.Endpoint, "")
	s := restored(t, moved, c.backup())
	s.Stop()
	s.Config.BlobURL = ""
	wantNoStart(t, s.Config, fault.Usage, "not the blob store")
}

func TestADatabaseWhoseBlobsAreLostTakesANewStoreOnceItsMarkIsDeleted(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t, servertest.Postgres(t))
	s.Stop()
	if err := os.RemoveAll(s.Config.Home.Path(home.BlobsDir)); err != nil {
		t.Fatal(err)
	}
	wantNoStart(t, s.Config, fault.Usage, "not the blob store")
	s.Tamper("DELETE FROM blob_marks")
	s.Restart()
}

// isBlobMark reports whether the file is the blob store's mark, which only servers on PostgreSQL store.
func (c fixture) isBlobMark(path string) bool {
	digest, err := c.Store.GetBlobMark(c.t.Context())
	return err == nil && filepath.Base(path) == digest
}
