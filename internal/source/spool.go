package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/belay/belay/internal/bundle"
	"github.com/belay/belay/internal/fault"
)

var (
	errTooManyEntries = fault.New(fault.TooLarge, "the source is past its limit of 50,000 entries; import a part of it")
	errUnpacksTooBig  = fault.New(fault.TooLarge, "the source unpacks to more than its limit of 512 MiB; import a part of it")
)

// maxTargetBytes is the maximum length of a symbolic link's target on Linux.
const maxTargetBytes = 4096

// budget counts the entries and declared sizes of an archive, and fails when they exceed the limits.
type budget struct {
	entries int
	bytes   uint64
}

func (b *budget) spend(size uint64) error {
	b.entries++
	if b.entries > MaxEntries {
		return errTooManyEntries
	}
	if size > MaxUnpackedBytes-b.bytes {
		return errUnpacksTooBig
	}
	b.bytes += size
	return nil
}

// spool builds a tree whose files' contents are stored one after another in a single unlinked temporary file.
type spool struct {
	tree   *Tree
	file   *os.File
	end    int64
	buffer []byte
}

// spooled creates a spool in tempDir, calls fill to add the entries, and returns the resulting tree.
func spooled(tempDir string, fill func(*spool) error) (*Tree, error) {
	file, err := os.CreateTemp(tempDir, "belay-source-")
	if err != nil {
		return nil, fmt.Errorf("make room to unpack a source: %w", err)
	}
	s := &spool{tree: newTree(""), file: file, buffer: make([]byte, 128<<10)}
	s.tree.closers = append(s.tree.closers, file)
	if err = os.Remove(file.Name()); err == nil {
		err = fill(s)
	}
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	return s.tree, nil
}

// add adds a file, folder, link or special file to the tree. For a symbolic link, content is the link's target.
func (s *spool) add(ctx context.Context, at string, mode fs.FileMode, content io.Reader) error {
	if err := ctx.Err(); err != nil || at == "." || inClutter(at) {
		return err
	}
	switch {
	case mode.IsDir():
		return s.tree.insert(at, &node{})
	case mode&fs.ModeSymlink != 0:
		target, err := io.ReadAll(io.LimitReader(content, maxTargetBytes))
		if err != nil {
			return damaged(err)
		}
		return s.tree.insert(at, linkTo(string(target)))
	case !mode.IsRegular():
		return s.tree.insert(at, specialFile())
	}
	start := s.end
	size, err := io.CopyBuffer(io.NewOffsetWriter(s.file, start), content, s.buffer)
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("unpack %q: %w", at, failure)
	} else if err != nil {
		return damaged(err)
	}
	s.end += size
	file := s.file
	return s.tree.insert(at, &node{kind: kindFile, file: bundle.Input{
		Executable: mode&0o100 != 0, Size: size,
		Open: func() (io.ReadCloser, error) { return io.NopCloser(io.NewSectionReader(file, start, size)), nil },
	}})
}

func damaged(err error) error {
	if fault.Is(err, fault.TooLarge) {
		return err
	}
	return fault.New(fault.Invalid, "the source is damaged or cut short: %w; fetch or pack it again", err)
}
