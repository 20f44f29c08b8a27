package review

import (
	"cmp"
	"context"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/wire"
)

// DiffFilesQuery selects files of a diff by their positions.
type DiffFilesQuery struct {
	Diff  string `query:"diff" maxLength:"400" doc:"The diff's id"`
	Start int    `query:"start" minimum:"0" doc:"The first file's index"`
	Count int    `query:"count" minimum:"1" maximum:"1000" doc:"100 by default"`
}

// DiffFiles lists more of a diff's files.
func (s *Service) DiffFiles(ctx context.Context, actor control.Actor, id string, in DiffFilesQuery) ([]wire.DiffFile, error) {
	w, diff, err := s.openDiff(ctx, actor, id, in.Diff)
	if err != nil {
		return nil, err
	}
	result, err := s.read(ctx, w, wire.ReadJob{
		Trees: diff, Files: &wire.FileRange{Start: in.Start, Count: cmp.Or(in.Count, defaultFileCount)},
	})
	if err != nil {
		return nil, err
	}
	files := append([]wire.DiffFile{}, result.Files...)
	return files, s.markViewed(ctx, actor, w.ID, files)
}

// DiffLinesQuery selects rows of some of a diff's files.
type DiffLinesQuery struct {
	Diff      string `query:"diff" maxLength:"400" doc:"The diff's id"`
	Start     int    `query:"start" minimum:"0" doc:"The first file's index"`
	Count     int    `query:"count" minimum:"1" maximum:"10" doc:"How many files; 1 by default"`
	Row       int    `query:"row" minimum:"0" doc:"The first row"`
	EndRow    int    `query:"endRow" minimum:"0" doc:"The row after the last; by default the file's end"`
	Unchanged bool   `query:"unchanged" doc:"Also the rows that are near no change and no comment"`
}

// DiffLines reads the changed lines of some files, with the places of their comments.
func (s *Service) DiffLines(ctx context.Context, actor control.Actor, id string, in DiffLinesQuery) ([]wire.FileDiff, error) {
	w, diff, err := s.openDiff(ctx, actor, id, in.Diff)
	if err != nil {
		return nil, err
	}
	want := wire.LinesToRead{Row: in.Row, EndRow: in.EndRow, Unchanged: in.Unchanged}
	want.Start, want.Count = in.Start, max(in.Count, 1)
	if want.Anchors, err = s.anchors(ctx, actor, w.ID); err != nil {
		return nil, err
	}
	result, err := s.read(ctx, w, wire.ReadJob{Trees: diff, Lines: &want})
	return append([]wire.FileDiff{}, result.Diffs...), err
}

// DiffImageQuery selects one version of one of a diff's files.
type DiffImageQuery struct {
	Diff string `query:"diff" maxLength:"400" doc:"The diff's id"`
	File int    `query:"file" minimum:"0" doc:"The file's index"`
	Old  bool   `query:"old" doc:"The old version"`
}

// DiffImage reads a file that is an image.
func (s *Service) DiffImage(ctx context.Context, actor control.Actor, id string, in DiffImageQuery) (none wire.DiffImage, err error) {
	w, diff, err := s.openDiff(ctx, actor, id, in.Diff)
	if err != nil {
		return none, err
	}
	result, err := s.read(ctx, w, wire.ReadJob{Trees: diff, Image: &wire.FileSide{File: in.File, Old: in.Old}})
	if err != nil {
		return none, err
	}
	if result.Image == nil {
		return none, errNoAnswer
	}
	return *result.Image, nil
}
