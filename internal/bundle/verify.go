package bundle

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/manifest"
)

// folderMode is the mode of every folder of a finished tree.
const folderMode = 0o555

var errDamaged = errors.New("differs from the bundle's manifest")

// verify returns nil only if the manifest and the tree on disk are exactly the bundle's.
func (c *Cache) verify(ctx context.Context, ref manifest.Bundle, use *lock) error {
	now, err := use.touch()
	if err != nil {
		return err
	}
	cache, err := os.OpenRoot(c.dir)
	if err != nil {
		return err
	}
	defer cache.Close()
	inv, err := c.readInventory(cache, ref)
	if err != nil {
		return err
	}
	v := verifier{files: inv.manifest.Files, stamps: slices.Clone(*inv.stamps.Load()), now: now}
	if err := v.checkFolder(ctx, cache, ref.Digest, inv.folders[0]); err != nil {
		return err
	}
	inv.stamps.Store(&v.stamps)
	c.memory.put(inv)
	return nil
}

// readInventory verifies the manifest on disk every time, but parses it only if it is not cached in memory.
func (c *Cache) readInventory(cache *os.Root, ref manifest.Bundle) (*inventory, error) {
	file, err := cache.OpenFile(stateName+"/"+ref.Digest+manifestSuffix, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	r := io.LimitReader(file, maxManifestBytes)
	if inv := c.memory.lookup(ref); inv != nil {
		return inv, copyVerified(io.Discard, r, ref.ManifestDigest)
	}
	data, err := io.ReadAll(r)
	if err != nil {
		return nil, err
	}
	m, err := parseManifest(data, ref)
	if err != nil {
		return nil, err
	}
	return newInventory(ref, m), nil
}

type verifier struct {
	files  []File
	stamps []stamp
	// now was read before any file was looked at.
	now clock
}

func (v *verifier) checkFolder(ctx context.Context, parent *os.Root, name string, want *folder) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	// OpenRoot would follow a link that stays inside the parent.
	info, err := parent.Lstat(name)
	if err != nil {
		return err
	}
	if info.Mode() != os.ModeDir|folderMode {
		return fmt.Errorf("folder %q %w", want.path, errDamaged)
	}
	root, err := parent.OpenRoot(name)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := v.checkEntries(root, want); err != nil {
		return err
	}
	for name, inner := range want.folders {
		if err := v.checkFolder(ctx, root, name, inner); err != nil {
			return err
		}
	}
	return nil
}

// checkEntries checks that a folder holds just the wanted names, and checks its files.
func (v *verifier) checkEntries(root *os.Root, want *folder) error {
	dir, err := root.Open(".")
	if err != nil {
		return err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(-1)
	if err != nil {
		return err
	}
	if len(names) != len(want.files)+len(want.folders) {
		return fmt.Errorf("folder %q %w", want.path, errDamaged)
	}
	var stat unix.Stat_t
	for _, name := range names {
		i, isFile := want.files[name]
		if !isFile {
			if want.folders[name] == nil {
				return fmt.Errorf("folder %q %w", want.path, errDamaged)
			}
			continue
		}
		if err := unix.Fstatat(int(dir.Fd()), name, &stat, unix.AT_SYMLINK_NOFOLLOW); err != nil {
			return err
		}
		if err := v.checkFile(root, name, i, &stat); err != nil {
			return fmt.Errorf("file %q: %w", v.files[i].Path, err)
		}
	}
	return nil
}

func (v *verifier) checkFile(root *os.Root, name string, i int, stat *unix.Stat_t) error {
	want, found := &v.files[i], stampOf(stat)
	if !hasMode(stat, unix.S_IFREG|want.Mode) || found.size != want.Size {
		return errDamaged
	}
	if found == v.stamps[i] {
		return nil
	}
	file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := copyVerified(io.Discard, &exactReader{r: file, left: want.Size}, want.SHA256); err != nil {
		return err
	}
	// Remember the stamp only if the file that was hashed still has it, and so did not change during the hashing.
	if after, err := statFile(file); err != nil || stampOf(&after) != found {
		return errDamaged
	}
	v.stamps[i] = v.now.settled(found)
	return nil
}
