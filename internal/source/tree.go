// Package source presents a folder, an archive or a git commit as the same kind of tree, without executing anything in it.
//
// No name from an archive or a commit ever becomes a path on disk: all contents go into one unlinked temporary file, and
// links are resolved in memory.
package source

import (
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/belay/belay/internal/bundle"
	"github.com/belay/belay/internal/fault"
)

// The limits of an archive.
const (
	MaxPackedBytes   = 256 << 20
	MaxUnpackedBytes = 512 << 20
	MaxEntries       = 50_000
)

const (
	// maxNodes is the maximum number of files and folders in a tree, which bounds its memory.
	maxNodes = 1_000_000
	// maxLinkedNodes is the maximum number of files and folders that one link may lead to.
	maxLinkedNodes = 100_000
)

var errTooManyNodes = fault.New(fault.TooLarge,
	"the source has more than 1,000,000 files and folders, with those that its links lead to; import a part of it")

// Tree is an open source. It is not safe for concurrent use, but the files that it lists are.
type Tree struct {
	// Name is the top folder's own name, if it has one.
	Name string
	// Unwrapped is true if the archive held just one folder, which became the top of the tree.
	Unwrapped bool
	// Commit is set if the tree came from git.
	Commit string
	// Warnings are about the source as a whole.
	Warnings []string

	root  *node
	nodes int
	// hostDirs are the absolute paths of the top folder on this machine, for resolving links with absolute targets.
	hostDirs []string
	closers  []io.Closer
}

type kind int

const (
	kindFolder kind = iota
	kindFile
	kindLink
	// kindFlawed is anything that cannot be imported.
	kindFlawed
)

type node struct {
	kind   kind
	name   string
	parent *node

	file bundle.Input
	// target is the target of a symbolic link. flaw says why a node of kindFlawed cannot be imported.
	target, flaw string

	children map[string]*node
	// load, if set, fills in children when they are first needed.
	load func(*node) error
}

func newTree(name string) *Tree { return &Tree{Name: name, root: &node{}} }

// Close releases the tree's resources. Its files cannot be read afterwards.
func (t *Tree) Close() error {
	var err error
	for _, closer := range t.closers {
		err = errors.Join(err, closer.Close())
	}
	return err
}

func (t *Tree) attach(parent *node, name string, child *node) error {
	t.nodes++
	if t.nodes > maxNodes {
		return errTooManyNodes
	}
	if parent.children == nil {
		parent.children = map[string]*node{}
	}
	child.name, child.parent, parent.children[name] = name, parent, child
	return nil
}

// pathClash is the error for a path that a source has twice.
type pathClash string

func (p pathClash) Error() string {
	return fmt.Sprintf("%q is in the source both as a folder and as a file or link; rename one", string(p))
}

// insert adds a node at a clean path, and creates any missing parent folders. As in tar, a later file replaces an earlier one.
func (t *Tree) insert(at string, n *node) error {
	names := strings.Split(at, "/")
	parent := t.root
	for i, name := range names {
		next := n
		if i < len(names)-1 {
			next = &node{}
		}
		switch present := parent.children[name]; {
		case present != nil && (present.kind == kindFolder) != (next.kind == kindFolder):
			return fault.New(fault.Invalid, "%w", pathClash(path.Join(names[:i+1]...)))
		case present != nil && present.kind == kindFolder:
			next = present
		default:
			if err := t.attach(parent, name, next); err != nil {
				return err
			}
		}
		parent = next
	}
	return nil
}

func (n *node) entries() (map[string]*node, error) {
	if load := n.load; load != nil {
		n.load = nil
		if err := load(n); err != nil {
			return nil, err
		}
	}
	return n.children, nil
}

// within reports whether n is folder or lies below it.
func (n *node) within(folder *node) bool {
	for n != nil && n != folder {
		n = n.parent
	}
	return n != nil
}

func (n *node) path() string {
	if n.parent == nil {
		return "."
	}
	return path.Join(n.parent.path(), n.name)
}

// isClutter reports whether name is something that git, Python or a desktop leaves in a folder.
func isClutter(name string) bool {
	return strings.EqualFold(name, ".git") || name == "__MACOSX" || name == ".DS_Store" || name == "Thumbs.db" ||
		name == "__pycache__" || name == ".venv" || strings.HasPrefix(name, "._")
}

func inClutter(at string) bool { return slices.ContainsFunc(strings.Split(at, "/"), isClutter) }

// CleanPath is like bundle.CleanPath, but also accepts a leading "./" and a trailing slash, as people and archivers write
// them. "./a/" becomes "a", and "./" becomes ".", the top of the tree.
func CleanPath(p string) (string, error) {
	clean := strings.ReplaceAll(p, `\`, "/")
	for strings.HasPrefix(clean, "./") {
		clean = clean[len("./"):]
	}
	if clean == "." || clean == "" && p != "" {
		return ".", nil
	}
	if len(clean) > 1 {
		clean = strings.TrimSuffix(clean, "/")
	}
	return bundle.CleanPath(clean)
}
