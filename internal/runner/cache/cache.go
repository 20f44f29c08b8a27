// Package cache keeps a project's build caches in layers, so that no agent can change what another issue or a check uses.
//
// The shared layers never change once they are added, and only the output of trusted code is added. Each issue and
// each check writes to a layer of its own. That is mounted over the shared ones where overlays work, and elsewhere
// starts as a copy of them.
package cache

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/belay/belay/internal/proc"
)

const (
	// layersFolder holds the shared layers, named NUMBER-KEY. One whose name ends in wholeSuffix includes all the
	// earlier ones.
	layersFolder = "layers"
	wholeSuffix  = ".whole"
	// viewFolder is where each overlay is mounted. The path is the same for every issue, because compilers put the
	// paths of dependencies into their cache keys.
	viewFolder = "view"
	// filesFolder and workFolder make up a layer of one's own.
	filesFolder = "files"
	workFolder  = "work"

	stagingSuffix = ".new"
	// maxLayers is how many are stacked before they are merged into one.
	maxLayers = 8
)

// Project is the shared part of one project's cache.
type Project struct {
	// Dir is empty for work that shares nothing.
	Dir string
	// Overlays means that sandboxes can mount an overlay.
	Overlays bool
}

// View is the cache as one issue or check sees it.
type View struct {
	// Dir is the cache's path inside the sandbox.
	Dir string
	// Overlay is what the sandbox must mount there, or nil.
	Overlay *proc.Overlay

	project Project
	own     string
	// reading is a shared lock that keeps the layers from being removed.
	reading *os.File
}

// Open returns a view that writes to the layer in the folder own, which it creates if that is missing.
func (p Project) Open(ctx context.Context, own string) (_ *View, err error) {
	files := filepath.Join(own, filesFolder)
	v := &View{Dir: files, project: p, own: own}
	if p.Dir == "" {
		return v, os.MkdirAll(files, 0o700)
	}
	if v.reading, err = p.lockForReading(); err != nil {
		return nil, err
	}
	if p.Overlays {
		v.Dir = filepath.Join(p.Dir, viewFolder)
		v.Overlay = &proc.Overlay{Target: v.Dir, Upper: files, Work: filepath.Join(own, workFolder)}
		err = v.stack()
	} else if _, missing := os.Lstat(files); missing != nil {
		err = build(ctx, files, p.layers(), copyFile)
	}
	if err != nil {
		v.Close()
		return nil, err
	}
	return v, nil
}

// stack points the overlay at the current layers.
func (v *View) stack() error {
	// An overlay needs a lower folder, and the mount point is an empty one.
	v.Overlay.Lower = append(v.project.layers(), v.Dir)
	return errors.Join(os.MkdirAll(v.Dir, 0o700), os.MkdirAll(v.Overlay.Upper, 0o700))
}

// Share adds what the view has written so far to the shared layers, as Project.Add does. The view goes on showing it.
func (v *View) Share(ctx context.Context, key string) error {
	err := v.project.Add(ctx, v.own, key)
	if v.Overlay != nil {
		err = errors.Join(err, v.stack())
	}
	return err
}

// Close ends the view's use of the shared layers, and removes the outdated ones if it was their last user.
func (v *View) Close() {
	if v.reading != nil {
		v.project.unlock(v.reading)
	}
}

// Add makes the layer in the folder own a shared one, unless there is one with that key. Only trusted code may have
// written to the layer, and no process may be using it.
func (p Project) Add(ctx context.Context, own, key string) error {
	if p.Dir == "" {
		return nil
	}
	reading, err := p.lockForReading()
	if err != nil {
		return err
	}
	defer p.unlock(reading)
	adding, err := proc.Lock(ctx, filepath.Join(p.Dir, layersFolder), nil)
	if err != nil {
		return err
	}
	defer adding.Close()

	files, layers := filepath.Join(own, filesFolder), p.layers()
	hasKey := func(layer string) bool { return strings.HasSuffix(strings.TrimSuffix(layer, wholeSuffix), "-"+key) }
	if entries, _ := os.ReadDir(files); len(entries) == 0 || slices.ContainsFunc(layers, hasKey) {
		return nil
	}
	var last int
	if len(layers) > 0 {
		_, _ = fmt.Sscanf(filepath.Base(layers[0]), "%d-", &last)
	}
	next := filepath.Join(p.Dir, layersFolder, fmt.Sprintf("%08d-%s", last+1, key))
	switch {
	case !p.Overlays:
		// Copy, because a package manager may have hard-linked these files into a workspace, where an agent can change them.
		return build(ctx, next+wholeSuffix, []string{files}, copyFile)
	case len(layers) < maxLayers:
		return os.Rename(files, next)
	}
	if err := build(ctx, next+wholeSuffix, append([]string{files}, layers...), os.Link); err != nil {
		return err
	}
	// The files are now hard links into a shared layer, so none may stay where it can be written.
	if err := os.Rename(files, next+stagingSuffix); err != nil {
		return errors.Join(err, proc.RemoveTree(next+wholeSuffix))
	}
	return nil
}

// layers returns the shared layers that are in use, newest first.
func (p Project) layers() (layers []string) {
	entries, _ := os.ReadDir(filepath.Join(p.Dir, layersFolder)) // without them, the cache starts empty
	for _, entry := range slices.Backward(entries) {
		if !strings.HasSuffix(entry.Name(), stagingSuffix) {
			layers = append(layers, filepath.Join(p.Dir, layersFolder, entry.Name()))
		}
		if strings.HasSuffix(entry.Name(), wholeSuffix) {
			break
		}
	}
	return layers
}

func (p Project) lockForReading() (*os.File, error) {
	if err := os.MkdirAll(filepath.Join(p.Dir, layersFolder), 0o700); err != nil {
		return nil, err
	}
	lock, err := os.Open(p.Dir)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_SH); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return lock, nil
}

// unlock releases a reading lock. If nobody else holds one, it first removes the layers that are no longer in use.
func (p Project) unlock(reading *os.File) {
	defer reading.Close()
	if syscall.Flock(int(reading.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) != nil {
		return
	}
	current := p.layers()
	entries, _ := os.ReadDir(filepath.Join(p.Dir, layersFolder))
	for _, entry := range entries {
		if layer := filepath.Join(p.Dir, layersFolder, entry.Name()); !slices.Contains(current, layer) {
			_ = proc.RemoveTree(layer) // the next user tries again
		}
	}
}

// CanOverlay reports whether sandboxes can mount overlays whose folders lie in dir. They must have namespaces.
func CanOverlay(dir string) bool {
	trial, err := os.MkdirTemp(dir, "")
	if err != nil {
		return false
	}
	defer func() { _ = proc.RemoveTree(trial) }()
	view, files := filepath.Join(trial, viewFolder), filepath.Join(trial, filesFolder)
	if errors.Join(os.Mkdir(view, 0o700), os.Mkdir(files, 0o700)) != nil {
		return false
	}
	// An overlay mounts even on a file system that cannot hold its marks, but then fails to replace folders.
	return canMarkOpaque(trial) &&
		proc.ProbeOverlay(proc.Overlay{Target: view, Lower: []string{view}, Upper: files, Work: filepath.Join(trial, workFolder)}) == nil
}
