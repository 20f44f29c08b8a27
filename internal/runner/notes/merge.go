package notes

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
)

// merge is a three-way merge: it applies the differences between base and the folder dir to the notes, and returns
// dir's listing. If the notes have changed a file too, dir's version wins and the other is kept under a conflict name.
func (c *Copy) merge(dir string, base listing) (incoming listing, err error) {
	err = withRoots(dir, c.notes, func(from, notes *os.Root) error {
		var refused []string
		if incoming, refused, err = scan(from, c.spec.Entry); err != nil {
			return err
		}
		c.reportRefused(refused)
		current, _, err := scan(notes, c.spec.Entry)
		if err != nil {
			return err
		}
		p := makePlan(base, incoming, current, refused)
		if p.bytes > MaxBytes || p.count > MaxFiles {
			return errTooLarge
		}
		return c.apply(p, from, notes, incoming, current)
	})
	return incoming, err
}

func (c *Copy) reportRefused(refused []string) {
	if len(refused) > 0 {
		c.spec.Notify(fmt.Sprintf("notes hold only regular files that leave room for %s, so these were left out: %q",
			c.spec.Entry, refused[:min(len(refused), 10)]))
	}
}

// plan is a merge's changes, and the size of the notes after them.
type plan struct {
	remove, conflicts, write []string
	bytes                    int64
	count                    int
}

func makePlan(base, incoming, current listing, refused []string) plan {
	var p plan
	after := maps.Clone(current)
	for name, was := range base {
		_, kept := incoming[name]
		unread := slices.ContainsFunc(refused, func(r string) bool { return r == "." || r == name || within(name, r) })
		if !kept && !unread && current[name] == was {
			p.remove = append(p.remove, name)
			delete(after, name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(incoming)) {
		next := incoming[name]
		now, exists := current[name]
		if next == base[name] || next == now {
			continue
		}
		if exists && now != base[name] {
			p.conflicts = append(p.conflicts, name)
			after[conflictName(name, now)] = now
		}
		p.write = append(p.write, name)
		after[name] = next
	}
	for _, f := range after {
		p.bytes += f.Size
		p.count++
	}
	return p
}

func conflictName(name string, f file) string {
	const room = 255 - len(".conflict-") - 8
	dir, base := path.Split(name)
	return dir + strings.ToValidUTF8(base[:min(len(base), room)], "") + ".conflict-" + f.SHA256[:8]
}

func (c *Copy) apply(p plan, from, notes *os.Root, incoming, current listing) error {
	for _, name := range p.remove {
		if err := notes.Remove(name); err != nil {
			return err
		}
		// Emptied folders go too, so that a file can take their name.
		for dir := path.Dir(name); dir != "." && notes.Remove(dir) == nil; {
			dir = path.Dir(dir)
		}
	}
	for _, name := range p.conflicts {
		renamed := conflictName(name, current[name])
		if err := notes.Rename(name, renamed); err != nil {
			return err
		}
		c.spec.Notify(fmt.Sprintf("the note %s was changed in two places at once; the other version is kept as %s", name, renamed))
	}
	for _, name := range p.write {
		cause := copyFile(from, notes, name, name, incoming[name])
		if cause == nil {
			continue
		}
		// The name may be unusable, for example if another run made a folder there. If the conflict name fails too, the
		// run's copy is kept so that the merge can be retried.
		renamed := conflictName(strings.ReplaceAll(name, "/", "_"), incoming[name])
		if err := copyFile(from, notes, name, renamed, incoming[name]); err != nil {
			return err
		}
		c.spec.Notify(fmt.Sprintf("the note %s could not take its place (%v); it is kept as %s", name, cause, renamed))
	}
	return nil
}

// stagedName is the temporary file that is written and then renamed into place. A killed runner may leave one behind.
const stagedName = ".belay-staged"

// copyFile copies a file, and replaces the destination atomically.
func copyFile(from, to *os.Root, name, newName string, f file) error {
	source, err := from.Open(name)
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }()
	if err := errors.Join(to.MkdirAll(path.Dir(newName), 0o700), to.RemoveAll(stagedName)); err != nil {
		return err
	}
	mode := os.FileMode(0o600)
	if f.Executable {
		mode = 0o700
	}
	target, err := to.OpenFile(stagedName, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	if err = errors.Join(err, target.Close()); err == nil {
		err = to.Rename(stagedName, newName)
	}
	if err != nil {
		_ = to.Remove(stagedName)
	}
	return err
}
