package bundle

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
)

// step names a point in changing the disk. After a kill at any of them, verify finds either
// a whole bundle or damage.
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

// build makes the tree and its manifest anew. The caller holds the build lock.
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
	// Nobody else writes to a staged file, so the stamps still hold when this is read.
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
	c.memory.remember(inv)
	return nil
}

func (c *Cache) writeManifest(m *Manifest) error {
	path := c.statePath(m.Digest, manifestSuffix)
	if err := removeAll(path); err != nil {
		return err
	}
	return os.WriteFile(path, m.canonical(), ModeFile)
}

// publish moves a staged tree into place. A damaged tree keeps its top folder and gets new
// entries, because the sandbox of a run that is using it grants that very folder, not its name.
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

// seal makes the folders read-only, which must follow the rename: only root can move such a
// folder. The top comes last, so a tree verifies only once it is finished.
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
