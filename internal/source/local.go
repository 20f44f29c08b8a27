package source

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/belay/belay/internal/bundle"
	"github.com/belay/belay/internal/fault"
)

// EntryName is the file that makes a folder a skill.
const EntryName = "SKILL.md"

// OpenLocal opens a folder, an archive, or a Markdown file as a skill of that one file.
// An empty tempDir means the system's.
func OpenLocal(ctx context.Context, path, tempDir string) (*Tree, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, cannotRead(path, err)
	case info.IsDir():
		return openFolder(path)
	case !info.Mode().IsRegular():
		return nil, fault.New(fault.Invalid, "%s is neither a folder nor a file; name a folder or an archive", path)
	case strings.EqualFold(filepath.Ext(path), ".md"):
		return openLoneFile(path)
	}
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, cannotRead(path, err)
	}
	defer file.Close()
	return OpenArchive(ctx, file, info.Size(), tempDir)
}

func cannotRead(path string, err error) error {
	return fault.New(fault.Invalid, "cannot read %s: %w; check the path, and that Belay may read it", path, withoutPath(err))
}

func withoutPath(err error) error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return failure.Err
	}
	return err
}

// openFolder reads each folder only when it is needed, so that a part of a huge tree is cheap.
func openFolder(dir string) (*Tree, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, cannotRead(dir, err)
	}
	t := newTree(filepath.Base(dir))
	t.closers, t.hostDirs = append(t.closers, root), []string{filepath.Clean(dir)}
	if resolved, err := filepath.EvalSymlinks(dir); err == nil {
		t.hostDirs = append(t.hostDirs, resolved)
	}
	t.root.load = func(folder *node) error { return t.loadFolder(root, folder) }
	return t, nil
}

func (t *Tree) loadFolder(root *os.Root, folder *node) error {
	at := folder.path()
	entries, err := readFolder(root, at)
	if err != nil {
		folder.kind, folder.flaw = kindFlawed, unreadable(err).flaw
		return nil
	}
	for _, entry := range entries {
		if isClutter(entry.Name()) {
			continue
		}
		if holdsSecrets(entry.Name()) && !entry.IsDir() {
			t.Warnings = append(t.Warnings,
				filepath.Join(at, entry.Name())+" was left out, since such a file holds secrets; give them to the agent as secrets")
			continue
		}
		if err := t.attach(folder, entry.Name(), t.hostNode(root, filepath.Join(at, entry.Name()), entry)); err != nil {
			return err
		}
	}
	return nil
}

// IsIgnored reports whether an import passes over this entry of a folder.
func IsIgnored(entry fs.DirEntry) bool {
	return isClutter(entry.Name()) || holdsSecrets(entry.Name()) && !entry.IsDir()
}

// IsIgnoredPath is IsIgnored for the path of a file.
func IsIgnoredPath(at string) bool { return inClutter(at) || holdsSecrets(filepath.Base(at)) }

// holdsSecrets reports whether name is a .env file, which may hold keys. Templates such as .env.example are not.
func holdsSecrets(name string) bool {
	return name == ".env" ||
		strings.HasPrefix(name, ".env.") && !slices.Contains([]string{".example", ".sample", ".template", ".dist"}, filepath.Ext(name))
}

func readFolder(root *os.Root, at string) ([]fs.DirEntry, error) {
	dir, err := root.OpenFile(at, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	return dir.ReadDir(-1)
}

func (t *Tree) hostNode(root *os.Root, at string, entry fs.DirEntry) *node {
	switch info, err := entry.Info(); {
	case err != nil:
		return unreadable(err)
	case info.IsDir():
		return &node{load: func(folder *node) error { return t.loadFolder(root, folder) }}
	case info.Mode().IsRegular():
		// Check now that the file can be read, before any other file of the source is stored.
		file, err := root.OpenFile(at, os.O_RDONLY|syscall.O_NONBLOCK, 0)
		if err != nil {
			return unreadable(err)
		}
		_ = file.Close()
		return &node{kind: kindFile, file: bundle.Listed(root, at, info)}
	case info.Mode()&fs.ModeSymlink == 0:
		return specialFile()
	}
	target, err := root.Readlink(at)
	if err != nil {
		return unreadable(err)
	}
	return linkTo(target)
}

func unreadable(err error) *node {
	return &node{kind: kindFlawed, flaw: fmt.Sprintf("cannot be read: %v; check its permissions", withoutPath(err))}
}

// openLoneFile opens a single Markdown file as a skill. It ignores the files beside it, since its folder may be a person's
// Downloads.
func openLoneFile(path string) (*Tree, error) {
	resolved, err := filepath.EvalSymlinks(path)
	if err != nil {
		return nil, cannotRead(path, err)
	}
	root, err := os.OpenRoot(filepath.Dir(resolved))
	if err != nil {
		return nil, cannotRead(path, err)
	}
	name := filepath.Base(resolved)
	info, err := root.Lstat(name)
	if err != nil {
		_ = root.Close()
		return nil, cannotRead(path, err)
	}
	t := newTree("")
	t.closers = append(t.closers, root)
	beside, _ := readFolder(root, ".") // only for the warning
	if slices.ContainsFunc(beside, func(entry fs.DirEntry) bool { return entry.Name() != name && !isClutter(entry.Name()) }) {
		t.Warnings = append(t.Warnings, "only the named file was taken; name its folder to take the files beside it too")
	}
	return t, t.attach(t.root, EntryName, &node{kind: kindFile, file: bundle.Listed(root, name, info)})
}
