package cache

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/proc"
)

// opaqueMark is the attribute with which an overlay marks a folder that hides those below it.
const opaqueMark = "user.overlay.opaque"

// build makes the folder target, with what an overlay of the layers would show. The layers are topmost first, and place
// copies or links one file. The folder appears whole or not at all.
func build(ctx context.Context, target string, layers []string, place func(from, to string) error) error {
	staging := target + stagingSuffix
	err := errors.Join(proc.RemoveTree(staging), os.MkdirAll(filepath.Dir(target), 0o700))
	if err == nil {
		err = merge(ctx, staging, layers, place)
	}
	if err != nil {
		return errors.Join(err, proc.RemoveTree(staging))
	}
	return os.Rename(staging, target)
}

func merge(ctx context.Context, target string, folders []string, place func(from, to string) error) error {
	if err := errors.Join(ctx.Err(), os.Mkdir(target, 0o700)); err != nil {
		return err
	}
	done := map[string]bool{}
	for i, folder := range folders {
		entries, err := os.ReadDir(folder)
		for ; err == nil && len(entries) > 0; entries = entries[1:] {
			entry := entries[0]
			from, to := filepath.Join(folder, entry.Name()), filepath.Join(target, entry.Name())
			// Any other kind of entry is left out. An overlay records a deletion as a device.
			switch {
			case done[entry.Name()]:
			case entry.IsDir():
				err = merge(ctx, to, visibleFolders(folders[i:], entry.Name()), place)
			case entry.Type().IsRegular():
				err = place(from, to)
			case entry.Type() == fs.ModeSymlink:
				err = copyLink(from, to)
			}
			done[entry.Name()] = true
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// visibleFolders returns each layer's folder of that name, down to the first entry that hides the rest.
func visibleFolders(layers []string, name string) (folders []string) {
	for _, layer := range layers {
		path := filepath.Join(layer, name)
		info, err := os.Lstat(path)
		if err != nil {
			continue
		}
		if !info.IsDir() {
			break
		}
		folders = append(folders, path)
		var mark [1]byte
		if _, err := unix.Lgetxattr(path, opaqueMark, mark[:]); err == nil && mark[0] == 'y' {
			break
		}
	}
	return folders
}

func canMarkOpaque(folder string) bool {
	return unix.Lsetxattr(folder, opaqueMark, []byte("y"), 0) == nil
}

func copyLink(from, to string) error {
	target, err := os.Readlink(from)
	if err != nil {
		return err
	}
	return os.Symlink(target, to)
}

// copyFile keeps the file's mode and time, by which tools decide what to drop from their caches.
func copyFile(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	info, err := source.Stat()
	if err != nil {
		return err
	}
	copied, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(copied, source)
	return errors.Join(err, copied.Close(), os.Chtimes(to, info.ModTime(), info.ModTime()))
}
