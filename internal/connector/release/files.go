package release

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/belay/belay/internal/bundle"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/source"
)

const maxManifestBytes = 1 << 20

// openFiles lists the files of a folder or an archive, and fails if any entry is invalid. The caller closes the tree.
func openFiles(ctx context.Context, at, tempDir string) (*source.Tree, []source.File, error) {
	tree, err := source.OpenLocal(ctx, at, tempDir)
	if err != nil {
		return nil, nil, err
	}
	listing, err := tree.List(ctx, ".")
	if err == nil {
		err = checkListing(listing)
	}
	if err != nil {
		_ = tree.Close()
		return nil, nil, err
	}
	return tree, listing.Files, nil
}

func checkListing(listing source.Listing) error {
	var size int64
	for _, file := range listing.Files {
		size += file.Size
	}
	switch {
	case len(listing.Flaws) > 0:
		return fault.New(fault.Invalid, "the release is refused: %w", listing.Flaws[0])
	case size > source.MaxUnpackedBytes:
		return fault.New(fault.TooLarge, "the release is past its limit of 512 MiB, with the files that its links repeat; make it smaller")
	}
	return nil
}

// pack writes the files as a tar.gz, and returns the release's digest. The digest covers paths and contents. It leaves out
// the signature file, and file modes, which some archivers lose.
func pack(files []source.File, to io.Writer) (string, error) {
	zipped, _ := gzip.NewWriterLevel(to, gzip.BestSpeed) // the level is valid
	archive, covered := tar.NewWriter(zipped), contents{}
	for _, file := range files {
		digest, err := packFile(archive, file)
		if err != nil {
			return "", fmt.Errorf("read %q: %w", file.Path, err)
		}
		if file.Path != SignatureFile {
			covered[file.Path] = digest
		}
	}
	return covered.digest(), errors.Join(archive.Close(), zipped.Close())
}

func packFile(archive *tar.Writer, file source.File) (string, error) {
	header := &tar.Header{Name: file.Path, Size: file.Size, Mode: 0o400}
	if file.Executable {
		header.Mode = 0o500
	}
	if err := archive.WriteHeader(header); err != nil {
		return "", err
	}
	content, err := file.Open()
	if err != nil {
		return "", err
	}
	defer content.Close()
	return digestOfReader(io.TeeReader(content, archive))
}

// unpack extracts an archive that pack wrote into the new folder tree. It creates only regular files.
func unpack(ctx context.Context, packed io.Reader, tree string) error {
	if err := os.Mkdir(tree, 0o700); err != nil {
		return err
	}
	root, err := os.OpenRoot(tree)
	if err != nil {
		return err
	}
	defer root.Close()
	return EachFile(packed, func(input bundle.Input) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := root.MkdirAll(path.Dir(input.Path), 0o700); err != nil {
			return err
		}
		mode := fs.FileMode(0o400)
		if input.Executable {
			mode = 0o500
		}
		content, err := input.Open()
		if err != nil {
			return err
		}
		file, err := root.OpenFile(input.Path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
		if err != nil {
			return err
		}
		_, err = io.Copy(file, content)
		return errors.Join(err, file.Close())
	})
}

// EachFile calls do for each file of an archive that pack wrote. A file can be opened only until do returns.
func EachFile(packed io.Reader, do func(bundle.Input) error) error {
	unzipped, err := gzip.NewReader(packed)
	if err != nil {
		return err
	}
	for archive := tar.NewReader(unzipped); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		open := func() (io.ReadCloser, error) { return io.NopCloser(archive), nil }
		if err := do(bundle.Input{Path: header.Name, Size: header.Size, Executable: header.Mode&0o100 != 0, Open: open}); err != nil {
			return err
		}
	}
}

// DigestOf returns the release digest of a folder or an archive. A signature signs this digest, and an install can require a
// specific value of it.
func DigestOf(ctx context.Context, at string) (string, error) {
	tree, files, err := openFiles(ctx, at, "")
	if err != nil {
		return "", err
	}
	defer tree.Close()
	return pack(files, io.Discard)
}

func readSmall(path string) ([]byte, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || info.Size() > maxManifestBytes {
		return nil, fault.New(fault.Invalid, "%s must be a file of at most 1 MiB", filepath.Base(path))
	}
	return os.ReadFile(path)
}

// signatureOf reads a release's signature from the .sig file next to its archive, or else from SignatureFile inside the
// release. It returns nil if there is none.
func signatureOf(tree, from string) (*string, error) {
	for _, path := range []string{filepath.Clean(from) + ".sig", filepath.Join(tree, SignatureFile)} {
		if data, err := readSmall(path); !errors.Is(err, fs.ErrNotExist) {
			return new(string(data)), err
		}
	}
	return nil, nil
}

func describe(tree string) (described, error) {
	data, err := readSmall(filepath.Join(tree, ManifestFile))
	if err == nil {
		return parseManifest(data)
	}
	if errors.Is(err, fs.ErrNotExist) {
		if data, err = readSmall(filepath.Join(tree, mcpbManifestFile)); err == nil {
			return parseMCPB(data)
		}
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = fault.New(fault.Invalid,
			"the release has neither %s nor an MCP bundle's %s at its top; add one, or name its script", ManifestFile, mcpbManifestFile)
	}
	return described{}, err
}

// findEntry cleans an entry point's path, and fails unless that is a regular file of the release.
func findEntry(entry *Entry, files []source.File) error {
	clean, err := source.CleanPath(entry.Path)
	at := slices.IndexFunc(files, func(file source.File) bool { return file.Path == clean })
	if err != nil || at < 0 || files[at].RealPath != clean {
		return badEntry(entry.Path)
	}
	entry.Path = clean
	return nil
}

func badEntry(path string) error {
	return fault.New(fault.Invalid, "the entry point %.200q must be a regular file inside the release, reached through no link", path)
}
