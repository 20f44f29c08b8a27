// Package diff says how two texts, or two sets of stored files, differ.
package diff

import (
	"context"
	"slices"
	"strings"

	udiff "github.com/aymanbagabas/go-udiff"

	"github.com/belay/belay/internal/blob"
	"github.com/belay/belay/internal/bundle"
	"github.com/belay/belay/internal/textfile"
)

// The size limits for a line-by-line comparison: for one file, and for all files of a diff together.
const (
	maxComparedFileBytes = 1 << 20
	maxComparedBytes     = 8 << 20
)

// Status is what happened to a file between two versions.
type Status string

// The values of Status.
const (
	Added   Status = "added"
	Removed Status = "removed"
	Changed Status = "changed"
)

// The values of Change.Omitted.
const (
	omittedBinary   = "binary"
	omittedTooLarge = "too_large"
)

// Change is one file's difference, by the path at which an agent sees it.
type Change struct {
	Path         string `json:"path"`
	Status       Status `json:"status" enum:"added,removed,changed"`
	Executable   *bool  `json:"executable,omitempty" doc:"The file's new executable bit, if that changed"`
	LinesAdded   int    `json:"linesAdded"`
	LinesRemoved int    `json:"linesRemoved"`
	Patch        string `json:"patch,omitempty" doc:"A unified diff"`
	Omitted      string `json:"omitted,omitempty" enum:"binary,too_large" doc:"Why there is no patch"`
}

// Files compares two lists that are sorted by path.
func Files(ctx context.Context, content *blob.Content, before, after []bundle.File) ([]Change, error) {
	var paths []string
	for _, file := range slices.Concat(before, after) {
		paths = append(paths, file.Path)
	}
	slices.Sort(paths)
	changes, left := []Change{}, int64(maxComparedBytes)
	for _, at := range slices.Compact(paths) {
		old, _ := bundle.FileAt(before, at)
		now, _ := bundle.FileAt(after, at)
		if old == now {
			continue
		}
		change := changeOf(at, old, now)
		switch size := old.Size + now.Size; {
		case old.SHA256 == now.SHA256:
		case max(old.Size, now.Size) > maxComparedFileBytes || size > left:
			change.Omitted = omittedTooLarge
		default:
			if err := change.compareFiles(ctx, content, old, now); err != nil {
				return nil, err
			}
			left -= size
		}
		changes = append(changes, change)
	}
	return changes, nil
}

// changeOf returns a file's Change, without the patch. A zero bundle.File means that the file is absent on that side.
func changeOf(at string, old, now bundle.File) Change {
	change := Change{Path: at, Status: Changed}
	switch {
	case old.Path == "":
		change.Status = Added
	case now.Path == "":
		return Change{Path: at, Status: Removed}
	}
	if executable := now.Mode == bundle.ModeExecutable; executable != (old.Mode == bundle.ModeExecutable) {
		change.Executable = &executable
	}
	return change
}

// Texts compares two texts under one name. It returns nothing if they are equal.
func Texts(name, before, after string) []Change {
	if before == after {
		return []Change{}
	}
	change := Change{Path: name, Status: Changed}
	if max(len(before), len(after)) > maxComparedFileBytes {
		change.Omitted = omittedTooLarge
	} else {
		change.compareLines("a/"+name, "b/"+name, before, after)
	}
	return []Change{change}
}

func (c *Change) compareFiles(ctx context.Context, content *blob.Content, old, now bundle.File) error {
	labels, texts := [2]string{"a/" + old.Path, "b/" + now.Path}, [2]string{}
	for i, file := range []bundle.File{old, now} {
		if file.Path == "" {
			labels[i] = "/dev/null"
			continue
		}
		data, err := content.Read(ctx, file.SHA256)
		if err != nil || !textfile.IsText(data) {
			c.Omitted = omittedBinary
			return err
		}
		texts[i] = string(data)
	}
	c.compareLines(labels[0], labels[1], texts[0], texts[1])
	return nil
}

func (c *Change) compareLines(oldLabel, newLabel, old, now string) {
	// ToUnified fails only if the edits were not computed from old, and these are.
	c.Patch, _ = udiff.ToUnified(oldLabel, newLabel, old, udiff.Lines(old, now), udiff.DefaultContextLines)
	_, hunks, _ := strings.Cut(c.Patch, "\n@@")
	c.LinesAdded, c.LinesRemoved = strings.Count(hunks, "\n+"), strings.Count(hunks, "\n-")
}
