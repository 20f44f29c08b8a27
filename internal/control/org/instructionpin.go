package org

import (
	"context"
	"slices"

	"github.com/belay/belay/internal/bundle"
	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/store"
)

// PinInstructions names the agent's instructions as they are now, for a run's context.
func (s *Service) PinInstructions(ctx context.Context, agent Agent) (manifest.Instructions, error) {
	current, err := committed(ctx, s.Store.Queries, agent.ID)
	switch {
	case err != nil:
	case current.ID == "":
		_, err = s.saveFiles(ctx, DefaultEntryPath, map[string]string{DefaultEntryPath: ""})
	case current.Source != nil:
		current, err = s.followSource(ctx, agent, current)
	}
	if err != nil {
		return manifest.Instructions{}, err
	}
	pinned := manifest.Instructions{EntryPath: current.EntryPath}
	if agent.WorkingCopy == enum.WorkingCopyEntry || agent.WorkingCopy == enum.WorkingCopyFiles {
		pinned.WorkingCopy = agent.WorkingCopy
	}
	pinned.Bundle, err = s.pinnedPart(ctx, current, pinned.WorkingCopy)
	return pinned, err
}

// followSource reads the host folder, and adds what it holds now to the history if that is new.
func (s *Service) followSource(ctx context.Context, agent Agent, current revision) (next revision, err error) {
	next = current
	if next.ref, err = s.readFolder(ctx, *current.Source, current.EntryPath); err != nil || next.same(current) {
		return next, err
	}
	return next, s.Store.Write(ctx, agent.CompanyID, func(ctx context.Context, tx *store.Tx) error {
		latest, err := committed(ctx, tx.Queries, agent.ID)
		if err == nil && latest.ID == current.ID {
			_, err = addRevision(ctx, tx, control.System, agent.CompanyID, agent.ID, next)
		}
		return err
	})
}

// pinnedPart is all of a revision, or only its entry where the other files are the agent's notes.
func (s *Service) pinnedPart(ctx context.Context, r revision, workingCopy enum.WorkingCopy) (manifest.Bundle, error) {
	if workingCopy != enum.WorkingCopyFiles || r.ref.FileCount == 1 {
		return r.ref, nil
	}
	tree, at, err := s.loadWithEntry(ctx, r.ref, r.EntryPath)
	if err != nil {
		return manifest.Bundle{}, err
	}
	return s.saveTree(ctx, tree.Files[at:at+1])
}

func (s *Service) saveTree(ctx context.Context, files []bundle.File) (manifest.Bundle, error) {
	tree, err := bundle.NewManifest(files)
	if err != nil {
		return manifest.Bundle{}, err
	}
	return bundle.SaveManifest(ctx, s.Content, tree)
}

func (s *Service) loadWithEntry(ctx context.Context, ref manifest.Bundle, entry string) (tree *bundle.Manifest, at int, err error) {
	if tree, err = bundle.Load(ctx, s.Content, ref); err != nil {
		return nil, 0, fault.New(fault.Conflict, "the agent's instructions are not as they were stored: %w", err)
	}
	if at = indexOf(tree, entry); at < 0 {
		return nil, 0, fault.New(fault.Conflict, "the agent's instructions have no entry file %s", entry)
	}
	return tree, at, nil
}

// VerifyInstructions refuses a pin whose bundle is gone, differs in any figure, or lacks its entry.
func (s *Service) VerifyInstructions(ctx context.Context, pinned manifest.Instructions) error {
	_, _, err := s.loadWithEntry(ctx, pinned.Bundle, pinned.EntryPath)
	return err
}

// CommittedFiles names all the files of the revision in force, or nothing if the agent has none.
func (s *Service) CommittedFiles(ctx context.Context, agentID string) (*manifest.Bundle, error) {
	current, err := committed(ctx, s.Store.Queries, agentID)
	if err != nil || current.ID == "" {
		return nil, err
	}
	return &current.ref, nil
}

// Edit is an agent's change to its entry file, stored and ready to become a revision.
type Edit struct {
	// over is the revision that was in force when the edit was prepared.
	over revision
	next revision
}

// PrepareEdit does the slow part of keeping what a run, pinned with base, made of its entry.
func (s *Service) PrepareEdit(ctx context.Context, agentID string, base manifest.Instructions, text string) (e Edit, err error) {
	if err := checkSize(base.EntryPath, int64(len(text))); err != nil {
		return e, err
	}
	if e.over, err = committed(ctx, s.Store.Queries, agentID); err != nil {
		return e, err
	}
	part, err := s.pinnedPart(ctx, e.over, base.WorkingCopy)
	if err != nil {
		return e, err
	}
	e.next.EntryPath, e.next.Status = base.EntryPath, enum.RevisionConflict
	// A host folder is its owner's to edit, and would replace the agent's change at the next admission.
	if part == base.Bundle && e.over.EntryPath == base.EntryPath && e.over.Source == nil {
		e.next.Status = enum.RevisionCommitted
	}
	// The other files are today's where possible, so that accepting a conflict takes back only the entry.
	others := e.over.ref
	if e.over.EntryPath != base.EntryPath {
		others = base.Bundle
	}
	tree, at, err := s.loadWithEntry(ctx, others, base.EntryPath)
	if err != nil {
		return e, err
	}
	files := slices.Clone(tree.Files)
	files[at].Size = int64(len(text))
	if files[at].SHA256, err = s.Content.AddBytes(ctx, []byte(text)); err != nil {
		return e, err
	}
	e.next.ref, err = s.saveTree(ctx, files)
	return e, err
}

// Save stores the edit inside the caller's write, once for the run: in force if its base still is,
// and otherwise as a conflict.
func (e Edit) Save(ctx context.Context, tx *store.Tx, run control.Actor) (number int64, conflict bool, err error) {
	kept, err := revisionOf(tx.GetRunInstructionRevision(ctx, new(run.RunID())))
	if !store.IsNoRows(err) {
		return kept.Number, kept.Status == enum.RevisionConflict, err
	}
	current, err := committed(ctx, tx.Queries, run.AgentID)
	if err != nil || current.ref == e.next.ref && current.EntryPath == e.next.EntryPath {
		return current.Number, false, err
	}
	if current.ID != e.over.ID {
		e.next.Status = enum.RevisionConflict
	}
	kept, err = addRevision(ctx, tx, run, run.CompanyID, run.AgentID, e.next)
	return kept.Number, kept.Status == enum.RevisionConflict, err
}
