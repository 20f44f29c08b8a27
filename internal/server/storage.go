package server

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/belay/belay/internal/blob"
	"github.com/belay/belay/internal/control/secret"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/home"
)

// probeLimit bounds a readiness check. It is shorter than a load balancer's usual timeout.
const probeLimit = 3 * time.Second

// OpenBlobs opens the blob store that the settings name.
func (c Config) OpenBlobs(ctx context.Context) (blob.Store, error) {
	if c.BlobURL != "" {
		return blob.NewS3(ctx, c.BlobURL)
	}
	return blob.NewDisk(c.Home.Path(home.BlobsDir))
}

func (s *Server) openBlobs(ctx context.Context) (blob.Store, error) {
	blobs, err := s.config.OpenBlobs(ctx)
	if err != nil || s.config.WrapBlobs == nil {
		return blobs, err
	}
	return s.config.WrapBlobs(blobs), nil
}

func newMasterKey() string { return rand.Text() + rand.Text() }

// openSecrets loads the master key, or creates a key for a new database. It never creates a key for a database that has
// already had one, since the other servers could not decrypt the secrets that this server would encrypt.
func (s *Server) openSecrets(ctx context.Context) (_ *secret.Service, err error) {
	key, made := s.config.MasterKey, false
	if key == "" {
		if key, err = s.config.Home.ReadOrCreate(home.MasterKeyFile, func() string { made = true; return newMasterKey() }); err != nil {
			return nil, fmt.Errorf("cannot use the master key: %w", err)
		}
	}
	secrets, err := secret.New(s.store, key)
	if err != nil {
		return nil, err
	}
	switch shared, err := secrets.IsSharedKey(ctx); {
	case err != nil:
		return nil, err
	case !shared && made:
		return nil, errors.Join(fault.New(fault.Usage,
			"the database already has a master key; set BELAY_MASTER_KEY to it, which is in %s in the first server's BELAY_HOME", home.MasterKeyFile,
		), os.Remove(s.config.Home.Path(home.MasterKeyFile)))
	case !shared:
		if err := s.refuseBesideAnotherKey(ctx, secret.Mark(key)); err != nil {
			return nil, err
		}
		s.config.Log.Warn("the master key is not the one that this database was first used with, so what that one sealed will not open")
	}
	s.store.JoinGroup(secret.Mark(key))
	return secrets, nil
}

// refuseBesideAnotherKey fails if other servers are running on the database and none of them has the master key with the
// fingerprint mark. After a key is lost, all servers must switch to the new key together.
func (s *Server) refuseBesideAnotherKey(ctx context.Context, mark string) error {
	if others, err := s.store.GroupIsRunning(ctx, ""); !others {
		return err
	}
	if alike, err := s.store.GroupIsRunning(ctx, mark); alike || err != nil {
		return err
	}
	return fault.New(fault.Usage, "other servers are running on the database with another master key; set BELAY_MASTER_KEY as they have it")
}

// ready returns an error if a load balancer should send requests to another server.
func (s *Server) ready(ctx context.Context, blobs blob.Store) error {
	ctx, cancel := context.WithTimeout(ctx, probeLimit)
	defer cancel()
	if s.stopping.Load() {
		return fault.New(fault.Unavailable, "the server is stopping")
	}
	if s.store.Ping(ctx) != nil {
		return fault.New(fault.Unavailable, "the database does not answer")
	}
	if _, err := blobs.Size(ctx, "probe"); err != nil && !errors.Is(err, blob.ErrNotFound) {
		return fault.New(fault.Unavailable, "the blob store does not answer")
	}
	return nil
}
