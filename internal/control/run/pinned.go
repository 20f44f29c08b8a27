package run

import (
	"context"

	"github.com/belay/belay/internal/bundle"
	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/skill"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/wire"
)

// Patch returns the changes of the branch, from where it started to where the run left it.
func (s *Service) Patch(ctx context.Context, actor control.Actor, id string) (wire.Patch, error) {
	row, _, err := find(actor, id)(ctx, s.Store.Queries)
	if err != nil {
		return wire.Patch{}, err
	}
	stored, err := s.Store.GetRunPatch(ctx, row.ID)
	if store.IsNoRows(err) {
		return wire.Patch{}, nil
	}
	return wire.Patch{Text: stored.Patch, Truncated: stored.Truncated}, err
}

// Task is the prompt that a run began with.
type Task struct {
	Text  string `json:"text" doc:"Empty until the run starts"`
	Check string `json:"check" doc:"The project's check as it was then"`
}

// Task returns a run's first prompt.
func (s *Service) Task(ctx context.Context, actor control.Actor, id string) (Task, error) {
	row, _, err := find(actor, id)(ctx, s.Store.Queries)
	if err != nil || row.StartedAt == 0 {
		return Task{}, err
	}
	inputs, err := startInputsOf(ctx, s.Store.Queries, row)
	return Task{Text: inputs.Task, Check: inputs.Check}, err
}

// The values of Part.Part, other than the default, which selects the instructions.
const (
	partSkill = "skill"
	partTools = "tools"
)

// Part names a folder of a run's context.
type Part struct {
	Part  string `query:"part" enum:"instructions,skill,tools" default:"instructions" doc:"Of tools, each definition is a file"`
	Skill string `query:"skill" maxLength:"300" doc:"The key, for the part skill"`
}

// PinnedFiles lists a part of a run's context, sorted by path.
func (s *Service) PinnedFiles(
	ctx context.Context, actor control.Actor, id string, part Part, p control.PageRequest,
) (control.Page[skill.File], error) {
	files, err := s.filesOf(ctx, actor, id, part)
	if err != nil {
		return control.Page[skill.File]{}, err
	}
	return skill.PageFiles(files, p)
}

// PinnedFile returns one file from a part of a run's context.
func (s *Service) PinnedFile(ctx context.Context, actor control.Actor, id string, part Part, path string) (skill.FileContent, error) {
	files, err := s.filesOf(ctx, actor, id, part)
	if err != nil {
		return skill.FileContent{}, err
	}
	file, found := bundle.FileAt(files, path)
	if !found {
		return skill.FileContent{}, fault.New(fault.NotFound, "this part of the context has no file %.200q", path)
	}
	return s.Pin.Skills.ContentOf(ctx, file)
}

func (s *Service) filesOf(ctx context.Context, actor control.Actor, id string, part Part) ([]bundle.File, error) {
	pinned, err := s.Context(ctx, actor, id)
	switch {
	case err != nil:
		return nil, err
	case part.Part == partTools:
		return s.definitions(ctx, pinned.Tools.Tools)
	case part.Part != partSkill:
		return s.Pin.Skills.PinnedFiles(ctx, manifest.Skill{Bundle: pinned.Instructions.Bundle})
	}
	for _, pin := range pinned.Skills {
		if pin.Key == part.Skill {
			return s.Pin.Skills.PinnedFiles(ctx, pin)
		}
	}
	return nil, fault.New(fault.NotFound, "the run has no skill %.100q", part.Skill)
}

func (s *Service) definitions(ctx context.Context, tools []manifest.ToolPin) (files []bundle.File, _ error) {
	for _, tool := range tools {
		definition, err := s.Pin.Content.Read(ctx, tool.DefinitionDigest)
		if err != nil {
			return nil, err
		}
		files = append(files, bundle.File{Path: tool.Name, SHA256: tool.DefinitionDigest, Size: int64(len(definition))})
	}
	return files, nil
}
