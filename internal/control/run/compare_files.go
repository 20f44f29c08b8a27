package run

import (
	"context"
	"maps"
	"slices"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/git"
)

// FileDifference is a file that two runs changed differently.
type FileDifference struct {
	Path string `json:"path"`
	From string `json:"from" doc:"The first run's patch of the file; empty if it left the file alone"`
	To   string `json:"to" doc:"The same for the second run"`
}

func (s *Service) comparePatches(ctx context.Context, actor control.Actor, fromID, toID string) ([]FileDifference, error) {
	var sides [2]map[string]string
	paths := map[string]string{}
	for i, id := range []string{fromID, toID} {
		patch, err := s.Patch(ctx, actor, id)
		if err != nil {
			return nil, err
		}
		sides[i] = splitPatch(patch.Text)
		maps.Copy(paths, sides[i])
	}
	differences := []FileDifference{}
	for _, path := range slices.Sorted(maps.Keys(paths)) {
		if from, to := sides[0][path], sides[1][path]; from != to {
			differences = append(differences, FileDifference{Path: path, From: from, To: to})
		}
	}
	return differences, nil
}

// splitPatch returns each file's part of what git diff prints, by the file's path.
func splitPatch(patch string) map[string]string {
	parts := map[string]string{}
	for _, file := range git.SplitPatch(patch) {
		parts[file.Path] = file.Text
	}
	return parts
}
