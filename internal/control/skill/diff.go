package skill

import (
	"cmp"
	"context"
	"slices"
	"strings"

	udiff "github.com/aymanbagabas/go-udiff"

	"github.com/belay/belay/internal/bundle"
	"github.com/belay/belay/internal/control"
)

// The most that is compared line by line: of one file, and of all that a diff names.
const (
	maxComparedFileBytes = 1 << 20
	maxComparedBytes     = 8 << 20
)

// DiffRequest names two versions, each by its id or number.
type DiffRequest struct {
	From string `query:"from" maxLength:"100" doc:"By default the version before to"`
	To   string `query:"to" maxLength:"100" doc:"By default the newest version"`
}

// Diff is how two versions of a skill differ.
type Diff struct {
	From    Version  `json:"from"`
	To      Version  `json:"to"`
	Changes []Change `json:"changes"`
}

// Change is one file's difference, by the path at which an agent sees it.
type Change struct {
	Path         string `json:"path"`
	Status       string `json:"status" enum:"added,removed,changed"`
	Executable   *bool  `json:"executable,omitempty" doc:"The file's new executable bit, if that changed"`
	LinesAdded   int    `json:"linesAdded"`
	LinesRemoved int    `json:"linesRemoved"`
	Patch        string `json:"patch,omitempty" doc:"A unified diff"`
	Omitted      string `json:"omitted,omitempty" enum:"binary,too_large" doc:"Why there is no patch"`
}

// Diff compares two versions.
func (s *Service) Diff(ctx context.Context, actor control.Actor, id string, in DiffRequest) (Diff, error) {
	to, after, err := s.loadVersion(ctx, actor, id, in.To)
	if err != nil {
		return Diff{}, err
	}
	from, before, err := s.loadVersion(ctx, actor, id, cmp.Or(in.From, control.NumberKey(max(to.Number-1, 1))))
	if err != nil {
		return Diff{}, err
	}
	changes, err := s.changes(ctx, before, after)
	return Diff{From: from, To: to, Changes: changes}, err
}

func (s *Service) changes(ctx context.Context, from, to stored) ([]Change, error) {
	before, err := s.filesOf(ctx, from)
	if err != nil {
		return nil, err
	}
	after, err := s.filesOf(ctx, to)
	if err != nil {
		return nil, err
	}
	var paths []string
	for _, file := range slices.Concat(before, after) {
		paths = append(paths, file.Path)
	}
	slices.Sort(paths)
	changes, left := []Change{}, int64(maxComparedBytes)
	for _, at := range slices.Compact(paths) {
		old, _ := fileAt(before, at)
		now, _ := fileAt(after, at)
		if old == now {
			continue
		}
		change := changeOf(at, old, now)
		switch size := old.Size + now.Size; {
		case old.SHA256 == now.SHA256:
		case max(old.Size, now.Size) > maxComparedFileBytes || size > left:
			change.Omitted = "too_large"
		default:
			if err := s.compareLines(ctx, &change, old, now); err != nil {
				return nil, err
			}
			left -= size
		}
		changes = append(changes, change)
	}
	return changes, nil
}

// changeOf takes the zero file for one that is not there.
func changeOf(at string, old, now bundle.File) Change {
	change := Change{Path: at, Status: "changed"}
	switch {
	case old.Path == "":
		change.Status = "added"
	case now.Path == "":
		return Change{Path: at, Status: "removed"}
	}
	if executable := now.Mode == bundle.ModeExecutable; executable != (old.Mode == bundle.ModeExecutable) {
		change.Executable = &executable
	}
	return change
}

func (s *Service) compareLines(ctx context.Context, change *Change, old, now bundle.File) error {
	labels, texts := [2]string{"a/" + old.Path, "b/" + now.Path}, [2]string{}
	for i, file := range []bundle.File{old, now} {
		if file.Path == "" {
			labels[i] = "/dev/null"
			continue
		}
		data, err := s.Content.Read(ctx, file.SHA256)
		if err != nil || !isText(data) {
			change.Omitted = "binary"
			return err
		}
		texts[i] = string(data)
	}
	patch, err := udiff.ToUnified(labels[0], labels[1], texts[0], udiff.Lines(texts[0], texts[1]), udiff.DefaultContextLines)
	_, hunks, _ := strings.Cut(patch, "\n@@")
	change.Patch, change.LinesAdded, change.LinesRemoved = patch, strings.Count(hunks, "\n+"), strings.Count(hunks, "\n-")
	return err
}
