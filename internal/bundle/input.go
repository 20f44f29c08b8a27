package bundle

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/belay/belay/internal/fault"
)

// Input is a file to be saved.
type Input struct {
	Path       string
	Executable bool
	// Size must be exact: limits are checked on it before any byte is read.
	Size int64
	// Open may be called while other inputs are being read.
	Open func() (io.ReadCloser, error)

	// listed is nil unless the input is a file on disk.
	listed *listedFile
}

// Text is an input that holds text.
func Text(path, text string) Input {
	return Input{
		Path: path,
		Size: int64(len(text)),
		Open: func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(text)), nil },
	}
}

// ReadDir lists every file under root without reading any. It fails at the first link or special file, or when a limit is
// passed. It skips entries whose name is in skip, at any depth. The inputs open through root, so keep that open until they
// are saved.
func ReadDir(root *os.Root, skip ...string) ([]Input, error) {
	lister := lister{root: root, skip: skip}
	if err := lister.list("."); err != nil {
		return nil, err
	}
	return lister.inputs, nil
}

type lister struct {
	root   *os.Root
	skip   []string
	sum    tally
	inputs []Input
}

func (l *lister) list(folder string) error {
	entries, err := fs.ReadDir(l.root.FS(), folder)
	if err != nil {
		return unreadable(folder, err)
	}
	for _, entry := range entries {
		if slices.Contains(l.skip, entry.Name()) {
			continue
		}
		name := path.Join(folder, entry.Name())
		if _, err := CleanPath(name); err != nil {
			return err
		}
		if entry.IsDir() {
			err = l.list(name)
		} else {
			err = l.add(name, entry)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (l *lister) add(name string, entry fs.DirEntry) error {
	info, err := entry.Info()
	if err != nil {
		return unreadable(name, err)
	}
	if !info.Mode().IsRegular() {
		return fault.New(fault.Invalid, "%q is a %s; remove it or replace it with a regular file", name, kindOf(info.Mode()))
	}
	if err := l.sum.add(name, info.Size()); err != nil {
		return err
	}
	l.inputs = append(l.inputs, Listed(l.root, name, info))
	return nil
}

// Listed makes the Input for a regular file under root, from its lstat result.
func Listed(root *os.Root, name string, info fs.FileInfo) Input {
	return Input{
		Path:       name,
		Executable: info.Mode()&0o100 != 0, // the owner's bit, as in git: no usual umask clears it
		Size:       info.Size(),
		Open:       func() (io.ReadCloser, error) { return openListed(root, name, info) },
		listed:     &listedFile{root: root, name: name, stamp: stampOfInfo(info)},
	}
}

// openListed opens a listed file, and fails if it has been replaced since. O_NONBLOCK keeps it from hanging on a pipe.
func openListed(root *os.Root, name string, listed fs.FileInfo) (io.ReadCloser, error) {
	file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, unreadable(name, err)
	}
	if opened, err := file.Stat(); err != nil || !opened.Mode().IsRegular() || !os.SameFile(listed, opened) {
		_ = file.Close()
		return nil, changedWhileRead(name)
	}
	return file, nil
}

func kindOf(mode fs.FileMode) string {
	switch {
	case mode&fs.ModeSymlink != 0:
		return "link"
	case mode&fs.ModeDevice != 0:
		return "device"
	case mode&fs.ModeNamedPipe != 0:
		return "named pipe"
	case mode&fs.ModeSocket != 0:
		return "socket"
	default:
		return fmt.Sprintf("special file (%s)", mode.Type())
	}
}

func unreadable(name string, err error) error {
	return fault.New(fault.Invalid, "cannot read %q: %w; check that it exists and that you may read it", name, err)
}

func changedWhileRead(name string) error {
	return fault.New(fault.Conflict, "file %q changed while it was being read; try again", name)
}
