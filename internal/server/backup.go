package server

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"

	"github.com/belay/belay/internal/backup"
	"github.com/belay/belay/internal/control/secret"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/home"
	"github.com/belay/belay/internal/store"
)

// ownMasterKey returns the key from the environment or the home, or "" if there is none yet.
func (c Config) ownMasterKey() string {
	kept, _ := c.Home.Read(home.MasterKeyFile)
	return cmp.Or(c.MasterKey, kept)
}

// Backup writes a backup of the configured database and blob store. It works whether or not servers are running.
func (c Config) Backup(ctx context.Context, to io.Writer, withKey bool) (none backup.Summary, err error) {
	path, header := c.Home.Path(home.DatabaseFile), backup.Header{Release: c.Version}
	if _, err := os.Stat(path); err != nil && c.DatabaseURL == "" {
		return none, fault.New(fault.NotFound, "%s has no database; use the same BELAY_HOME and BELAY_DATABASE_URL as the server", c.Home)
	}
	if withKey {
		if header.MasterKey = c.ownMasterKey(); header.MasterKey == "" {
			return none, fault.New(fault.Usage, "there is no master key here to include; set BELAY_MASTER_KEY as the server has it")
		}
	}
	if _, err := os.Stat(c.Home.Path(home.BlobsDir)); err != nil && c.BlobURL == "" {
		return none, fault.New(fault.NotFound, "%s has no blobs; use the same BELAY_HOME and BELAY_BLOB_URL as the server", c.Home)
	}
	blobs, err := c.OpenBlobs(ctx)
	if err != nil {
		return none, err
	}
	database, err := store.OpenRaw(ctx, c.DatabaseURL, path)
	if err != nil {
		return none, err
	}
	defer database.Close()
	if c.WrapBlobs != nil {
		blobs = c.WrapBlobs(blobs)
	}
	return backup.Write(ctx, to, database, blobs, header)
}

// Restore loads a backup into the configured database and blob store. The database must be empty. If lostKey is true,
// Restore proceeds without the backup's master key, and drops the data that was encrypted with that key.
func (c Config) Restore(ctx context.Context, from io.Reader, lostKey bool) (none backup.Summary, err error) {
	lock, err := c.Home.LockServer()
	if errors.Is(err, home.ErrLocked) {
		return none, secondServer(c.Home)
	} else if err != nil {
		return none, err
	}
	defer lock.Release()
	source, err := backup.NewReader(from)
	if err != nil {
		return none, err
	}
	key := cmp.Or(c.ownMasterKey(), source.MasterKey)
	if source.KeyMark != "" && secret.Mark(key) != source.KeyMark {
		if !lostKey {
			return none, fault.New(fault.Usage, "the backup's secrets need the master key that it was made with; set BELAY_MASTER_KEY to it, "+
				"or use a home with that %s or with none. --lost-key restores all but what that key opens", home.MasterKeyFile)
		}
		source.ForgetKey()
	}
	blobs, err := c.OpenBlobs(ctx)
	if err != nil {
		return none, err
	}
	database, err := store.OpenRaw(ctx, c.DatabaseURL, c.Home.Path(home.DatabaseFile))
	if err != nil {
		return none, err
	}
	defer database.Close()
	summary, err := source.Restore(ctx, database, blobs)
	if err == nil && c.MasterKey == "" { // never write a key from the environment to disk
		_, err = c.Home.ReadOrCreate(home.MasterKeyFile, func() string { return cmp.Or(key, newMasterKey()) })
	}
	return summary, err
}
