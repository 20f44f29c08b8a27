package bundle

import (
	"os"

	"golang.org/x/sys/unix"
)

// stamp identifies one version of a file. It includes ctime because, unlike size and mtime, that cannot be set back. The
// zero stamp matches no file.
type stamp struct {
	device, inode      uint64
	size, mtime, ctime int64
}

func stampOf(stat *unix.Stat_t) stamp {
	return stamp{
		device: uint64(stat.Dev), //nolint:unconvert // it is an int32 on macOS
		inode:  stat.Ino,
		size:   stat.Size,
		mtime:  stat.Mtim.Nano(),
		ctime:  stat.Ctim.Nano(),
	}
}

// clock is a reading of the file system's time, which moves in ticks of up to two seconds.
type clock int64

// settled returns s if the file was last changed before this clock reading, and otherwise the zero stamp. A file changed in
// the current tick could change again and keep its ctime, so its stamp proves nothing.
func (c clock) settled(s stamp) stamp {
	if s.ctime >= int64(c) {
		return stamp{}
	}
	return s
}

func statFile(file *os.File) (stat unix.Stat_t, err error) {
	err = unix.Fstat(int(file.Fd()), &stat)
	return stat, err
}

// hasMode compares the file type and all permission bits, including setuid, setgid and sticky.
func hasMode(stat *unix.Stat_t, mode uint32) bool {
	return uint32(stat.Mode) == mode //nolint:unconvert // it is a uint16 on macOS
}
