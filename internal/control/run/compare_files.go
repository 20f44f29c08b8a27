package run

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/belay/belay/internal/control"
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

var fileHeader = regexp.MustCompile(`(?m)^diff --git .* ("?b/.*)$`)

// splitPatch returns each file's part of what git diff prints, by the file's path.
func splitPatch(patch string) map[string]string {
	parts, end := map[string]string{}, len(patch)
	for _, header := range slices.Backward(fileHeader.FindAllStringSubmatchIndex(patch, -1)) {
		path := patch[header[2]:header[3]]
		if unquoted, err := strconv.Unquote(path); err == nil && utf8.ValidString(unquoted) {
			path = unquoted
		}
		parts[strings.TrimPrefix(path, "b/")], end = patch[header[0]:end], header[0]
	}
	return parts
}
