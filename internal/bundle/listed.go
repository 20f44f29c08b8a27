package bundle

import (
	"io/fs"
	"os"
	"syscall"
	"time"
)

// listedFile is a file on disk, in the state in which it was listed.
type listedFile struct {
	root  *os.Root
	name  string
	stamp stamp
}

func stampOfInfo(info fs.FileInfo) stamp {
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok {
		return stamp{}
	}
	return stamp{
		device: uint64(stat.Dev), //nolint:unconvert // it is an int32 on macOS
		inode:  stat.Ino,
		size:   stat.Size,
		mtime:  info.ModTime().UnixNano(),
		ctime:  ctimeOf(stat),
	}
}

func (f *listedFile) unchanged() bool {
	info, err := f.root.Lstat(f.name)
	return err == nil && stampOfInfo(info) == f.stamp
}

// settledAt reports whether the file's last change is old enough that any further change will give it a new ctime. The file
// system's clock cannot be read without writing there, so it allows a margin, and a larger one if the ctime suggests
// one-second resolution.
func (f *listedFile) settledAt(now time.Time) bool {
	tick := 50 * time.Millisecond
	if f.stamp.ctime%int64(time.Second) == 0 {
		tick += 2 * time.Second
	}
	return clock(now.Add(-tick).UnixNano()).settled(f.stamp) != stamp{}
}
