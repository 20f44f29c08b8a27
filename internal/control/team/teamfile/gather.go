package teamfile

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/bundle"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/source"
)

// Gathered is a belay.yaml with its lock and every file that it refers to.
type Gathered struct {
	// Document has the problems that can be found without a server.
	*Document
	Files    Files
	Warnings []string
}

// Gather reads the team file called name in dir, its lock, and the files that it refers to. It reads nothing outside dir.
func Gather(ctx context.Context, dir, name string) (g Gathered, err error) {
	text, err := os.ReadFile(filepath.Join(dir, name))
	if err != nil {
		return g, fault.New(fault.Invalid, "%w; write one, or get one with `belay export`", err)
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return g, err
	}
	defer root.Close()
	g.Document = Parse(name, text)
	r := &gatherer{root: root, files: map[string]File{name: NewFile(name, text, false)}}
	if err := r.file(LockName(name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return g, err
	}
	for _, p := range g.Paths {
		switch err := r.read(ctx, p); {
		case errors.Is(err, fs.ErrNotExist):
			g.Add(p.At, "there is no %s%s", p.Path, r.hint(p.Path))
		case err != nil:
			g.Add(p.At, "cannot read %s: %v", p.Path, err)
		}
	}
	for _, at := range slices.Sorted(maps.Keys(r.files)) {
		g.Files = append(g.Files, r.files[at])
	}
	g.Warnings = r.warnings
	return g, nil
}

type gatherer struct {
	root     *os.Root
	files    map[string]File
	size     int64
	warnings []string
}

func (r *gatherer) read(ctx context.Context, p Path) error {
	if p.Kind == OneFile {
		return r.file(p.Path)
	}
	folder, err := r.root.OpenRoot(p.Path)
	if err != nil {
		return err
	}
	defer folder.Close()
	if p.Kind == InstructionFolder {
		inputs, err := bundle.ReadDir(folder, org.IgnoredNames()...)
		for i := 0; i < len(inputs) && err == nil; i++ {
			err = r.add(path.Join(p.Path, inputs[i].Path), inputs[i])
		}
		return err
	}
	tree, err := source.OpenLocal(ctx, filepath.Join(r.root.Name(), p.Path), "")
	if err != nil {
		return err
	}
	defer tree.Close()
	listing, err := tree.List(ctx, ".")
	if err == nil && len(listing.Flaws) > 0 {
		err = listing.Flaws[0]
	}
	for i := 0; i < len(listing.Files) && err == nil; i++ {
		err = r.add(path.Join(p.Path, listing.Files[i].Path), listing.Files[i].Input)
	}
	for _, warning := range tree.Warnings {
		r.warnings = append(r.warnings, p.Path+": "+warning)
	}
	return err
}

func (r *gatherer) file(at string) error {
	info, err := r.root.Stat(at)
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return errors.New("it is not a file")
	}
	return r.add(at, bundle.Listed(r.root, at, info))
}

func (r *gatherer) add(at string, input bundle.Input) (err error) {
	if _, have := r.files[at]; have {
		return nil
	}
	r.size += input.Size
	if r.size > MaxBytes {
		return fmt.Errorf("the team's files are over their limit of %d MiB; give large skills a git source", MaxBytes>>20)
	}
	r.files[at], err = ReadFile(at, input)
	return err
}

// hint suggests a correction for a path that does not exist. It looks for a similar name in the path's deepest existing folder.
func (r *gatherer) hint(missing string) string {
	for at := missing; at != "."; at = path.Dir(at) {
		if entries, err := fs.ReadDir(r.root.FS(), path.Dir(at)); err == nil {
			var beside []string
			for _, entry := range entries {
				beside = append(beside, path.Join(path.Dir(at), entry.Name())+strings.TrimPrefix(missing, at))
			}
			return Hint(missing, beside)
		}
	}
	return ""
}
