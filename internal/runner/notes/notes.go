// Package notes keeps the files that an agent carries from task to task.
//
// Each run works on a copy, which is merged back file by file when the run ends. So runs of one agent
// do not disturb each other, and a link or an oversized folder never becomes part of the notes.
package notes

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/belay/belay/internal/proc"
)

// The limits of an agent's notes.
const (
	MaxBytes = 256 << 20
	MaxFiles = 10_000
)

// Spec says whose notes to open, and for which work.
type Spec struct {
	// Dir is the agent's own folder on this runner.
	Dir string
	// Copy names the copy. Only one run at a time may use a name.
	Copy string
	// Seed, if set, is a folder whose files are merged into the notes on first use and whenever they change.
	Seed string
	// Entry is the path of the one file that is not a note.
	Entry string
	// Throwaway discards the copy instead of merging it back.
	Throwaway bool
	// Notify receives a message about each file that was skipped or renamed because of a conflict.
	Notify func(string)
}

// Copy is one run's copy of the notes.
type Copy struct {
	// Dir is the folder to give to the agent.
	Dir string

	spec Spec
	// notes is the permanent folder. base is the file that lists the copy's initial content; it exists only as long as
	// the copy.
	notes, base string
}

// Open makes a fresh copy of the notes. If a killed run left a copy with the same name, that is merged back first.
func Open(ctx context.Context, spec Spec) (*Copy, error) {
	copies := filepath.Join(spec.Dir, "copies")
	c := &Copy{
		Dir: filepath.Join(copies, spec.Copy), spec: spec,
		notes: filepath.Join(spec.Dir, "notes"), base: filepath.Join(copies, spec.Copy+".json"),
	}
	if err := errors.Join(os.MkdirAll(copies, 0o700), os.MkdirAll(c.notes, 0o700)); err != nil {
		return nil, err
	}
	err := c.locked(ctx, func() error {
		if err := c.save(); err != nil {
			return err
		}
		if err := c.seed(); err != nil {
			return err
		}
		return c.fill()
	})
	if err != nil {
		return nil, err
	}
	return c, nil
}

// Save merges the copy into the notes and removes it. The run's processes must have ended.
func (c *Copy) Save(ctx context.Context) error { return c.locked(ctx, c.save) }

func (c *Copy) locked(ctx context.Context, work func() error) error {
	lock, err := proc.Lock(ctx, c.spec.Dir, nil)
	if err != nil {
		return err
	}
	return errors.Join(work(), lock.Close())
}

func (c *Copy) save() error {
	base, err := readListing(c.base)
	if err == nil {
		_ = os.Chmod(c.Dir, 0o700) // the agent may have made it unreadable; if this fails, so does the merge
		_, err = c.merge(c.Dir, base)
	}
	switch {
	case errors.Is(err, errTooLarge):
		c.spec.Notify("this run's changes to the agent's notes were dropped: " + err.Error())
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return err
	}
	// Remove the listing first. Otherwise a half-removed copy could later be merged as if the agent had deleted notes.
	return errors.Join(os.RemoveAll(c.base), proc.RemoveTree(c.Dir))
}

func (c *Copy) seed() error {
	if c.spec.Seed == "" {
		return nil
	}
	record := filepath.Join(c.spec.Dir, "seeded.json")
	seeded, err := readListing(record)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	seeded, err = c.merge(c.spec.Seed, seeded)
	if errors.Is(err, errTooLarge) {
		// Do not fail: only the agent can delete notes to make room, so its run must still start.
		c.spec.Notify("the agent's instruction files do not fit beside its notes: " + err.Error())
		return nil
	}
	if err != nil {
		return err
	}
	return seeded.write(record)
}

func (c *Copy) fill() error {
	if err := os.Mkdir(c.Dir, 0o700); err != nil {
		return err
	}
	return withRoots(c.notes, c.Dir, func(notes, fresh *os.Root) error {
		files, refused, err := scan(notes, c.spec.Entry)
		if err != nil {
			return fmt.Errorf("read the notes in %s: %w", c.notes, err)
		}
		c.reportRefused(refused)
		for path, file := range files {
			if err := copyFile(notes, fresh, path, path, file); err != nil {
				return err
			}
		}
		if c.spec.Throwaway {
			return nil
		}
		return files.write(c.base)
	})
}

func withRoots(from, to string, work func(from, to *os.Root) error) error {
	source, err := os.OpenRoot(from)
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }()
	target, err := os.OpenRoot(to)
	if err != nil {
		return err
	}
	defer func() { _ = target.Close() }()
	return work(source, target)
}
