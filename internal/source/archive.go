package source

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"io/fs"
	"math"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"

	"github.com/belay/belay/internal/fault"
)

const (
	// maxZipIndexBytes keeps the zip library from loading millions of entries before they can be counted.
	maxZipIndexBytes = 16 << 20
	// maxTarBytes allows each entry its headers and padding.
	maxTarBytes = MaxUnpackedBytes + MaxEntries*(4<<10)
)

// OpenArchive reads a zip or a tar.gz, told apart by their first bytes. An archive that holds
// one folder and nothing else is that folder.
func OpenArchive(ctx context.Context, r io.ReaderAt, size int64, tempDir string) (*Tree, error) {
	if size > MaxPackedBytes {
		return nil, fault.New(fault.TooLarge, "the archive is past its limit of 256 MiB; pack only what is needed")
	}
	magic := make([]byte, 2)
	_, _ = r.ReadAt(magic, 0) // a shorter file is neither kind
	t, err := spooled(tempDir, func(s *spool) error {
		switch {
		case bytes.Equal(magic, []byte("PK")):
			return s.readZip(ctx, r, size)
		case bytes.Equal(magic, []byte("\x1f\x8b")):
			return s.readTarGz(ctx, io.NewSectionReader(r, 0, size))
		}
		return fault.New(fault.Invalid, "the file is neither a zip nor a tar.gz archive; pack the folder as one")
	})
	if err != nil {
		return nil, err
	}
	if len(t.root.children) == 1 {
		for name, only := range t.root.children {
			if only.kind == kindFolder {
				t.Name, t.Unwrapped, t.root, only.parent = name, true, only, nil
			}
		}
	}
	return t, nil
}

// entryPath cleans an entry's path. An unsafe path, such as one with "..", refuses the whole archive, which may be malicious.
func entryPath(name string) (string, error) {
	at, err := CleanPath(name)
	if err != nil {
		return "", fault.New(fault.Invalid, "the archive is refused: %w", err)
	}
	return at, nil
}

func (s *spool) readZip(ctx context.Context, r io.ReaderAt, size int64) error {
	metered := &meteredReaderAt{r: r, left: maxZipIndexBytes}
	archive, err := zip.NewReader(metered, size)
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return damaged(err)
	}
	metered.left = math.MaxInt64
	// archive/zip enforces each entry's declared size, so the limits can be checked before anything is unpacked.
	var spent budget
	paths := make([]string, len(archive.File))
	for i, file := range archive.File {
		name := file.Name
		if !utf8.ValidString(name) {
			// The zip format specifies code page 437 for names that are not UTF-8. Decoding it cannot fail.
			name, _ = charmap.CodePage437.NewDecoder().String(name)
		}
		if paths[i], err = entryPath(name); err != nil {
			return err
		}
		if err := spent.spend(file.UncompressedSize64); err != nil {
			return err
		}
		if encrypted := file.Flags&1 != 0; encrypted {
			return fault.New(fault.Invalid, "%q in the archive has a password; pack it without one", paths[i])
		}
	}
	for i, file := range archive.File {
		if err := s.addZipped(ctx, paths[i], file); err != nil {
			return err
		}
	}
	return nil
}

func (s *spool) addZipped(ctx context.Context, at string, file *zip.File) error {
	content, err := file.Open()
	if err != nil {
		return damaged(err)
	}
	defer content.Close()
	mode := file.Mode()
	if strings.HasSuffix(file.Name, `\`) { // as PowerShell writes a folder
		mode = fs.ModeDir
	}
	return s.add(ctx, at, mode, content)
}

type meteredReaderAt struct {
	r    io.ReaderAt
	left int64
}

func (m *meteredReaderAt) ReadAt(p []byte, offset int64) (int, error) {
	m.left -= int64(len(p))
	if m.left < 0 {
		return 0, fault.New(fault.TooLarge,
			"the archive's index is over 16 MiB, more than its limit of 50,000 entries needs; pack only what is needed")
	}
	return m.r.ReadAt(p, offset)
}

func (s *spool) readTarGz(ctx context.Context, r io.Reader) error {
	packed := bufio.NewReaderSize(r, 64<<10)
	unzipped, err := gzip.NewReader(packed)
	if err != nil {
		return damaged(err)
	}
	stream := &io.LimitedReader{R: unzipped, N: maxTarBytes}
	err = s.readTar(ctx, tar.NewReader(stream))
	if err == nil {
		// Read to the end, where gzip verifies its checksum. Some archivers add padding after that, which is ignored.
		if _, err = io.Copy(io.Discard, stream); errors.Is(err, gzip.ErrHeader) {
			err = nil
		} else if err != nil {
			err = damaged(err)
		}
	}
	if stream.N == 0 {
		return errUnpacksTooBig
	}
	return err
}

func (s *spool) readTar(ctx context.Context, archive *tar.Reader) error {
	var spent budget
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil && !errors.Is(err, tar.ErrInsecurePath) {
			return damaged(err)
		}
		if err := spent.spend(uint64(header.Size)); err != nil {
			return err
		}
		if header.Typeflag == tar.TypeXGlobalHeader {
			continue
		}
		at, err := entryPath(header.Name)
		if err != nil {
			return err
		}
		switch header.Typeflag {
		case tar.TypeSymlink:
			err = s.add(ctx, at, fs.ModeSymlink, strings.NewReader(header.Linkname))
		case tar.TypeLink:
			err = s.addHardLink(at, header.Linkname)
		default:
			err = s.add(ctx, at, header.FileInfo().Mode(), archive)
		}
		if err != nil {
			return err
		}
	}
}

// addHardLink repeats an earlier entry, which is how tar stores a file that has two names.
func (s *spool) addHardLink(at, earlier string) error {
	earlier, err := entryPath(earlier)
	if err != nil || at == "." || inClutter(at) {
		return err
	}
	original, err := s.tree.resolve(s.tree.root, earlier, new(int))
	if err != nil || original.kind != kindFile {
		return s.tree.insert(at, &node{kind: kindFlawed, flaw: "is a hard link to no file of the archive; pack it again"})
	}
	return s.tree.insert(at, &node{kind: kindFile, file: original.file})
}
