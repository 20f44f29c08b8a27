package bundle

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
)

// step names a point in a build at which tests can kill the process. Whichever it is, verify afterwards finds either a
// complete bundle or damage.
type step string

const (
	stepFoldersStaged   step = "folders staged"
	stepFileStaged      step = "file staged"
	stepManifestWritten step = "manifest written"
	stepEntryReplaced   step = "entry replaced"
	stepRenamed         step = "renamed"
	stepFolderSealed    step = "folder sealed"
	stepTreeRemoved     step = "tree removed"
)

// build rebuilds a bundle's tree and manifest on disk. The caller holds the build lock.
func (c *Cache) build(ctx context.Context, inv *inventory, use *lock) (err error) {
	digest := inv.ref.Digest
	staging := c.statePath(digest, stagingSuffix)
	if err := removeAll(staging); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, removeAll(staging)) }()
	stamps, err := c.stage(ctx, staging, inv)
	if err != nil {
		return err
	}
	// Nobody else can have written to the staged files, so their stamps are still valid at this clock reading.
	now, err := use.touch()
	if err != nil {
		return err
	}
	for i := range stamps {
		stamps[i] = now.settled(stamps[i])
	}
	if err := c.writeManifest(inv.manifest); err != nil {
		return err
	}
	c.reached(stepManifestWritten)
	if err := c.publish(staging, c.treeDir(digest)); err != nil {
		return err
	}
	c.reached(stepRenamed)
	if err := c.seal(c.treeDir(digest), inv); err != nil {
		return err
	}
	inv.stamps.Store(&stamps)
	c.memory.put(inv)
	return nil
}

func (c *Cache) writeManifest(m *Manifest) error {
	path := c.statePath(m.Digest, manifestSuffix)
	if err := removeAll(path); err != nil {
		return err
	}
	return os.WriteFile(path, m.canonical(), ModeFile)
}

// publish moves a staged tree into place. If a damaged tree is there, it keeps the top folder and replaces its entries,
// because a running sandbox has been granted that folder's inode, not its path.
func (c *Cache) publish(staging, tree string) error {
	if info, err := os.Lstat(tree); err != nil || !info.IsDir() {
		if err := removeAll(tree); err != nil {
			return err
		}
		return os.Rename(staging, tree)
	}
	if err := emptyFolder(tree); err != nil {
		return err
	}
	entries, err := os.ReadDir(staging)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if err := os.Rename(filepath.Join(staging, entry.Name()), filepath.Join(tree, entry.Name())); err != nil {
			return err
		}
		c.reached(stepEntryReplaced)
	}
	return nil
}

// seal makes the folders read-only. It must follow the rename, since only root can move a read-only folder. The top folder
// is last, so a tree passes verification only once it is complete.
func (c *Cache) seal(tree string, inv *inventory) error {
	root, err := os.OpenRoot(tree)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, f := range slices.Backward(inv.folders) {
		if err := root.Chmod(f.path, folderMode); err != nil {
			return err
		}
		c.reached(stepFolderSealed)
	}
	return nil
}
