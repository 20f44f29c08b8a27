package source

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/belay/belay/internal/bundle"
	"github.com/belay/belay/internal/fault"
)

// File is a regular file of a tree. It may have been reached through a symbolic link that stays inside the tree.
type File struct {
	bundle.Input
	// RealPath is the file's path with all links resolved.
	RealPath string
}

// Flaw is something in a tree that cannot be imported.
type Flaw struct{ Path, Cause string }

func (f Flaw) Error() string { return f.Path + ": " + f.Cause }

// Listing holds the files and flaws of a part of a tree. Paths are relative to the tree's top, and both lists are sorted by path.
type Listing struct {
	Files []File
	Flaws []Flaw
}

// Under returns the entries of the listing that are inside folder.
func (l Listing) Under(folder string) Listing {
	return Listing{
		Files: under(l.Files, folder, func(f File) string { return f.Path }),
		Flaws: under(l.Flaws, folder, func(f Flaw) string { return f.Path }),
	}
}

// File returns the listed file with this path.
func (l Listing) File(at string) (File, bool) {
	i, found := slices.BinarySearchFunc(l.Files, at, func(f File, at string) int { return strings.Compare(f.Path, at) })
	if !found {
		return File{}, false
	}
	return l.Files[i], true
}

func under[T any](sorted []T, folder string, pathOf func(T) string) []T {
	if folder == "." {
		return sorted
	}
	compare := func(item T, bound string) int { return strings.Compare(pathOf(item), bound) }
	from, _ := slices.BinarySearchFunc(sorted, folder+"/", compare)
	to, _ := slices.BinarySearchFunc(sorted, folder+string('/'+1), compare)
	return sorted[from:to]
}

// Has reports whether the tree has anything at the clean path at.
func (t *Tree) Has(at string) bool {
	_, err := t.resolve(t.root, at, new(int))
	return err == nil
}

// List lists the file at the clean path at or, if that is a folder, everything inside it. It returns a fault.NotFound error
// if the path does not exist.
func (t *Tree) List(ctx context.Context, at string) (Listing, error) {
	found, err := t.resolve(t.root, at, new(int))
	if errors.Is(err, errNowhere) {
		return Listing{}, fault.New(fault.NotFound, "the source has no %q", at)
	}
	if cause, broken := errors.AsType[brokenLink](err); broken {
		return Listing{Flaws: []Flaw{{at, "is behind a link that " + string(cause)}}}, nil
	}
	if err != nil {
		return Listing{}, err
	}
	w := walker{tree: t}
	if err := w.visit(ctx, at, found); err != nil {
		return Listing{}, err
	}
	slices.SortFunc(w.Files, func(a, b File) int { return strings.Compare(a.Path, b.Path) })
	slices.SortFunc(w.Flaws, func(a, b Flaw) int { return strings.Compare(a.Path, b.Path) })
	return w.Listing, nil
}

type walker struct {
	Listing
	tree    *Tree
	visited int
	// linkStart is the value of visited when the walk entered the outermost link that it is inside, or 0.
	linkStart int
	// open holds the folders that the walk is inside, to detect link cycles.
	open []*node
}

func (w *walker) flaw(at, format string, args ...any) {
	w.Flaws = append(w.Flaws, Flaw{strings.ToValidUTF8(at, "\uFFFD"), fmt.Sprintf(format, args...)})
}

func (w *walker) visit(ctx context.Context, at string, n *node) error {
	w.visited++
	if w.visited > maxNodes {
		return errTooManyNodes
	}
	if w.linkStart > 0 && w.visited-w.linkStart > maxLinkedNodes {
		return errTooWide
	}
	switch n.kind {
	case kindLink:
		return w.follow(ctx, at, n)
	case kindFolder:
		return w.enter(ctx, at, n)
	case kindFile:
		file := File{Input: n.file, RealPath: n.path()}
		file.Path = at
		w.Files = append(w.Files, file)
	case kindFlawed:
		w.flaw(at, "%s", n.flaw)
	}
	return nil
}

func (w *walker) follow(ctx context.Context, at string, link *node) error {
	target, err := w.tree.resolve(link.parent, link.name, new(int))
	if err == nil && slices.ContainsFunc(w.open, func(folder *node) bool { return folder.within(target) }) {
		err = errLoop
	}
	if err == nil && w.linkStart > 0 {
		return w.visit(ctx, at, target)
	}
	if err == nil {
		before := w.Listing
		w.linkStart = w.visited
		if err = w.visit(ctx, at, target); err != nil {
			w.Listing = before
		}
		w.linkStart = 0
	}
	if cause, broken := errors.AsType[brokenLink](err); broken {
		w.flaw(at, "is a link to %.200q, which %s; remove it, or replace it with a copy", link.target, string(cause))
		return nil
	}
	return err
}

func (w *walker) enter(ctx context.Context, at string, folder *node) error {
	children, err := folder.entries()
	if err := errors.Join(ctx.Err(), err); err != nil {
		return err
	}
	if folder.kind == kindFlawed { // it proved unreadable
		w.flaw(at, "%s", folder.flaw)
		return nil
	}
	w.open = append(w.open, folder)
	defer func() { w.open = w.open[:len(w.open)-1] }()
	for _, name := range slices.Sorted(maps.Keys(children)) {
		inner, err := bundle.CleanPath(path.Join(at, name))
		if err != nil {
			w.flaw(path.Join(at, name), "%v", err)
		} else if err := w.visit(ctx, inner, children[name]); err != nil {
			return err
		}
	}
	return nil
}
