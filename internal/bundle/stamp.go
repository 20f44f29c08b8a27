package bundle

import (
	"os"

	"golang.org/x/sys/unix"
)

// stamp identifies one state of a file. Whoever changes a file can put its size and mtime
// back, but not its ctime. The zero stamp matches no file.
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

// settled returns the stamp if any change after the reading must alter it, else the zero stamp:
// a file last changed in the current tick can change again and keep its ctime.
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

// hasMode compares the type and all permission bits, setuid and its kin too.
func hasMode(stat *unix.Stat_t, mode uint32) bool {
	return uint32(stat.Mode) == mode //nolint:unconvert // it is a uint16 on macOS
}
