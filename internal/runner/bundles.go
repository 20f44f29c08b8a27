package runner

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/internal/bundle"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/textfile"
)

const concurrentBundles = 8

// bundles records where a run's pinned files are on disk.
type bundles struct {
	// dirs maps each digest to its folder.
	dirs map[string]string
	// entry is the path of the agent's entry file, and entryText its content.
	entry, entryText string
}

func (r *run) layOutBundles() error {
	if err := r.useBundles(); err != nil {
		return err
	}
	instructions := r.start.Context.Instructions
	r.bundles.entry = filepath.Join(r.bundles.dirs[instructions.Bundle.Digest], instructions.EntryPath)
	text, err := fs.ReadFile(os.DirFS(r.bundles.dirs[instructions.Bundle.Digest]), instructions.EntryPath)
	if err != nil {
		return fmt.Errorf("the agent's instructions have no entry file %q; save them again with that file", instructions.EntryPath)
	}
	if r.bundles.entryText, err = textfile.Decode(instructions.EntryPath, text); err != nil {
		return err
	}
	for _, skill := range r.start.Context.Skills {
		if err := r.placeSkill(skill); err != nil {
			return fmt.Errorf("lay out the skill %s: %w", skill.Key, err)
		}
	}
	return os.Chmod(r.folders.skills, 0o555)
}

// useBundles gets each distinct bundle from the cache, which verifies or builds it, and keeps it in use until the run ends.
func (r *run) useBundles() error {
	type need struct {
		ref   manifest.Bundle
		owner string
		tree  *bundle.Tree
	}
	needs := map[manifest.Bundle]*need{}
	add := func(ref manifest.Bundle, owner string) {
		if needs[ref] == nil {
			needs[ref] = &need{ref: ref, owner: owner}
		}
	}
	add(r.start.Context.Instructions.Bundle, "the agent's instructions")
	if r.start.Notes != nil {
		add(*r.start.Notes, "the agent's instruction files")
	}
	for _, skill := range r.start.Context.Skills {
		add(skill.Bundle, "the skill "+skill.Key)
		if skill.Repository != nil {
			add(*skill.Repository, "the repository of the skill "+skill.Key)
		}
	}

	group, ctx := errgroup.WithContext(r.ctx)
	group.SetLimit(concurrentBundles)
	for _, n := range needs {
		group.Go(func() (err error) {
			if n.tree, err = r.hub.config.Bundles.Use(ctx, n.ref); err != nil {
				return fmt.Errorf("lay out %s: %w", n.owner, err)
			}
			return nil
		})
	}
	err := group.Wait()
	r.bundles.dirs = map[string]string{}
	for _, n := range needs {
		if n.tree != nil {
			r.bundles.dirs[n.ref.Digest] = n.tree.Dir
			r.cleanUps = append(r.cleanUps, n.tree.Release)
		}
	}
	return err
}

// placeSkill adds a skill to the run's skills folder, as a symlink to its bundle or as a copy.
func (r *run) placeSkill(skill manifest.Skill) error {
	if !filepath.IsLocal(skill.RuntimeName) || filepath.Clean(skill.RuntimeName) == "." {
		return fmt.Errorf("its runtime name %q is not a relative path", skill.RuntimeName)
	}
	// A runtime name can pass through another skill's symlink. os.Root prevents that from writing into the other
	// skill's bundle.
	skills, err := os.OpenRoot(r.folders.skills)
	if err != nil {
		return err
	}
	defer func() { _ = skills.Close() }()
	if err := skills.MkdirAll(filepath.Dir(skill.RuntimeName), 0o755); err != nil {
		return err
	}
	files := r.bundles.dirs[skill.Bundle.Digest]
	if skill.Repository == nil {
		return skills.Symlink(files, skill.RuntimeName)
	}
	// Copy the files. The .repository link cannot be added to the shared bundle, and linking each file does not work
	// because Codex skips a SKILL.md that is a symlink.
	if err := skills.Mkdir(skill.RuntimeName, 0o755); err != nil {
		return err
	}
	folder := filepath.Join(r.folders.skills, skill.RuntimeName)
	if err := os.CopyFS(folder, os.DirFS(files)); err != nil {
		return err
	}
	if err := os.Symlink(r.bundles.dirs[skill.Repository.Digest], filepath.Join(folder, ".repository")); err != nil {
		return err
	}
	return makeReadOnly(folder)
}

func makeReadOnly(root string) error {
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Type()&fs.ModeSymlink != 0 {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		return os.Chmod(path, info.Mode().Perm()&^0o222)
	})
}

// instructions builds the text that the agent works under. It joins the pinned prompt, the agent's entry file, the
// connections' instructions and the repository's own.
func (r *run) instructions() string {
	pinned := r.start.Context
	parts := []string{pinned.Prompt.Text, r.bundles.entryText}
	if pinned.Instructions.Bundle.FileCount > 1 {
		parts = append(parts, fmt.Sprintf("Your instructions are the file %s. The other files that they refer to are in %s, read-only.",
			r.bundles.entry, r.bundles.dirs[pinned.Instructions.Bundle.Digest]))
	}
	parts = append(parts, r.workingCopyGuide(), r.networkGuide())
	if pinned.ConnectionInstructions != nil {
		parts = append(parts, pinned.ConnectionInstructions.Text)
	}
	var present []string
	for _, part := range parts {
		if part = strings.TrimSpace(part); part != "" {
			present = append(present, part)
		}
	}
	return strings.Join(present, "\n\n")
}
