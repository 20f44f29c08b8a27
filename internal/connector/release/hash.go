package release

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// tick is the coarsest timestamp resolution of any file system. A file changed this recently can change again without a new
// ctime, so its hash is not cached.
const tick = 2 * time.Second

var errNotRegular = errors.New("it is not a regular file")

// stamp identifies one version of a file. It includes ctime because, unlike size and mtime, that cannot be set back.
type stamp struct {
	device, inode      uint64
	size, mtime, ctime int64
}

func stampOf(stat *unix.Stat_t) stamp {
	return stamp{uint64(stat.Dev), stat.Ino, stat.Size, stat.Mtim.Nano(), stat.Ctim.Nano()} //nolint:unconvert // Dev is an int32 on macOS
}

// hasher hashes files and caches the digests of unchanged ones. Its zero value is ready to use.
type hasher struct {
	known sync.Map // of stamp to digest
	// now, if set, stands in for the clock.
	now func() time.Time
}

// open opens a regular file and hashes it through the same descriptor, so the digest is of the file that is returned.
func (h *hasher) open(path string, flags int) (file *os.File, digest string, size int64, err error) {
	if file, err = os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK|flags, 0); err != nil {
		return nil, "", 0, err
	}
	if digest, size, err = h.sum(file); err != nil {
		_ = file.Close()
		return nil, "", 0, err
	}
	return file, digest, size, nil
}

func (h *hasher) sum(file *os.File) (digest string, size int64, err error) {
	began := time.Now()
	if h.now != nil {
		began = h.now()
	}
	var stat unix.Stat_t
	if err := unix.Fstat(int(file.Fd()), &stat); err != nil {
		return "", 0, err
	}
	if stat.Mode&unix.S_IFMT != unix.S_IFREG {
		return "", 0, errNotRegular
	}
	state := stampOf(&stat)
	if known, found := h.known.Load(state); found {
		return known.(string), stat.Size, nil
	}
	if digest, err = digestOfReader(io.LimitReader(file, stat.Size+1)); err == nil && state.ctime < began.Add(-tick).UnixNano() {
		h.known.Store(state, digest)
	}
	return digest, stat.Size, err
}

// file returns the digest of a regular file, without following a link. A cached digest costs only an lstat.
func (h *hasher) file(path string) (digest string, executable bool, err error) {
	var stat unix.Stat_t
	if err := unix.Lstat(path, &stat); err != nil {
		return "", false, &os.PathError{Op: "read", Path: path, Err: err}
	}
	executable = stat.Mode&0o100 != 0
	if known, found := h.known.Load(stampOf(&stat)); found {
		return known.(string), executable, nil
	}
	file, digest, _, err := h.open(path, unix.O_NOFOLLOW)
	if err != nil {
		return "", false, err
	}
	return digest, executable, file.Close()
}

func digestOfReader(r io.Reader) (string, error) {
	hash := sha256.New()
	_, err := io.Copy(hash, r)
	return hex.EncodeToString(hash.Sum(nil)), err
}

func digestOf(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}
