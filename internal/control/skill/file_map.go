package skill

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/belay/belay/internal/bundle"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/source"
)

// Mapping puts a file or a folder of the source at a path in the skill.
type Mapping struct {
	Path       string `json:"path" minLength:"1"`
	SourcePath string `json:"sourcePath" minLength:"1"`
}

// readMap builds a single skill from the mapped files, and adds it to the scan's skills or failures.
func (s *scanResult) readMap(ctx context.Context, mappings []Mapping) error {
	var inputs []bundle.Input
	var entry *bundle.Input
	for _, mapping := range mappings {
		to, from, listing, err := s.listMapping(ctx, mapping)
		if err != nil {
			return err
		}
		for _, file := range listing.Files {
			input := file.Input
			if input.Path = path.Join(to, strings.TrimPrefix(file.Path+"/", from+"/")); input.Path == source.EntryName {
				entry = &file.Input
			}
			inputs = append(inputs, input)
		}
		if len(inputs) > bundle.MaxFiles {
			return bundle.Check(inputs)
		}
	}
	if entry == nil {
		return fault.New(fault.Invalid, "files has no entry with the path %s; add one", source.EntryName)
	}
	slices.SortFunc(inputs, func(a, b bundle.Input) int { return strings.Compare(a.Path, b.Path) })
	if c, err := readPackage(*entry, "", source.EntryName, inputs); err != nil {
		s.failures = append(s.failures, err)
	} else {
		s.skills = append(s.skills, c)
	}
	return nil
}

func (s *scanResult) listMapping(ctx context.Context, mapping Mapping) (to, from string, listing source.Listing, err error) {
	if to, err = bundle.CleanPath(mapping.Path); err == nil {
		from, err = bundle.CleanPath(mapping.SourcePath)
	}
	if err == nil {
		from = s.stripTopFolder(ctx, from)
		listing, err = s.tree.List(ctx, from)
	}
	switch {
	case fault.Is(err, fault.NotFound):
		err = fault.New(fault.Invalid, "files: %w for %q; correct its sourcePath", err, to)
	case err == nil && len(listing.Flaws) > 0:
		err = fault.New(fault.Invalid, "%w", flawsError(listing.Flaws))
	}
	return to, from, listing, err
}
