package store

import (
	"errors"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"modernc.org/sqlite"

	"github.com/belay/belay/internal/fault"
)

// diskFullMemory is how long DiskFull stays true after a write has failed for lack of space. A later successful write does
// not clear it, since a small write may fit where a large one does not. Failed work is retried every two seconds, so the
// flag stays set while the disk is full.
const diskFullMemory = 5 * time.Second

// ErrDiskFull is returned for a write that failed because the disk is full.
var ErrDiskFull = fault.New(fault.Unavailable, "the server's disk is full, so nothing was changed; free some space and try again")

// IsDiskFull reports whether err is an out-of-space error from the database or the file system.
func IsDiskFull(err error) bool {
	// SQLite reports a full disk as an I/O error when it cannot grow its write-ahead log's index file.
	const sqliteFull, sqliteShmSize, postgresFull = 13, 4874, "53100"
	if failure, found := errors.AsType[*sqlite.Error](err); found {
		return failure.Code() == sqliteFull || failure.Code() == sqliteShmSize
	}
	if failure, found := errors.AsType[*pgconn.PgError](err); found {
		return failure.Code == postgresFull
	}
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

// NoteDiskFull makes DiskFull true for a while if err is an out-of-space error. Write calls it itself.
func (s *Store) NoteDiskFull(err error) {
	if IsDiskFull(err) {
		s.diskFullAt.Store(new(time.Now()))
	}
}

// DiskFull reports whether one of this server's writes has just failed for lack of space.
func (s *Store) DiskFull() bool {
	at := s.diskFullAt.Load()
	return at != nil && time.Since(*at) < diskFullMemory
}
