package store

import (
	"errors"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"modernc.org/sqlite"

	"github.com/belay/belay/internal/fault"
)

// diskFullMemory is how long a full disk is reported after the last write that it failed. A write that succeeds
// says nothing, since a small one may fit where a large one does not. Work that failed is tried again every two seconds.
const diskFullMemory = 5 * time.Second

// ErrDiskFull is the answer to a change for which there was no room.
var ErrDiskFull = fault.New(fault.Unavailable, "the server's disk is full, so nothing was changed; free some space and try again")

// IsDiskFull reports whether err says that the database, or a file of the server's, had no room.
func IsDiskFull(err error) bool {
	// SQLite reports a full disk as an I/O error when it cannot grow the index of its log.
	const sqliteFull, sqliteShmSize, postgresFull = 13, 4874, "53100"
	if failure, found := errors.AsType[*sqlite.Error](err); found {
		return failure.Code() == sqliteFull || failure.Code() == sqliteShmSize
	}
	if failure, found := errors.AsType[*pgconn.PgError](err); found {
		return failure.Code == postgresFull
	}
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

// NoteDiskFull has DiskFull report err, if it is of that kind. Write does so itself.
func (s *Store) NoteDiskFull(err error) {
	if IsDiskFull(err) {
		s.diskFullAt.Store(new(time.Now()))
	}
}

// DiskFull reports whether a write of this server's has just failed for lack of room.
func (s *Store) DiskFull() bool {
	at := s.diskFullAt.Load()
	return at != nil && time.Since(*at) < diskFullMemory
}
