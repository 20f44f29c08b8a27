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

// PinInstructions returns a reference to the agent's current instructions, for a run's context.
func (s *Service) PinInstructions(ctx context.Context, agent Agent) (manifest.Instructions, error) {
	current, err := currentRevision(ctx, s.Store.Queries, agent.ID)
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
	return s.pinRevision(ctx, agent, current)
}

// PinDraft pins instructions that the agent does not have, as PinInstructions would if it had them.
func (s *Service) PinDraft(ctx context.Context, actor control.Actor, agent Agent, in InstructionsDraft) (manifest.Instructions, error) {
	prepared, err := s.PrepareInstructions(ctx, actor, in)
	if err != nil {
		return manifest.Instructions{}, err
	}
	return s.pinRevision(ctx, agent, prepared.revision)
}

func (s *Service) pinRevision(ctx context.Context, agent Agent, r revision) (pinned manifest.Instructions, err error) {
	pinned.EntryPath = r.EntryPath
	if agent.WorkingCopy == enum.WorkingCopyEntry || agent.WorkingCopy == enum.WorkingCopyFiles {
		pinned.WorkingCopy = agent.WorkingCopy
	}
	pinned.Bundle, err = s.pinnedPart(ctx, r, pinned.WorkingCopy)
	return pinned, err
}

// followSource reads the host folder that the instructions come from, and adds a revision if its contents have changed.
func (s *Service) followSource(ctx context.Context, agent Agent, current revision) (next revision, err error) {
	next = current
	if next.ref, err = s.readFolder(ctx, *current.Source, current.EntryPath); err != nil || next.same(current) {
		return next, err
	}
	return next, s.Store.Write(ctx, agent.CompanyID, func(ctx context.Context, tx *store.Tx) error {
		latest, err := currentRevision(ctx, tx.Queries, agent.ID)
		if err == nil && latest.ID == current.ID {
			_, err = addRevision(ctx, tx, control.System, agent.CompanyID, agent.ID, next)
		}
		return err
	})
}

// pinnedPart returns the bundle of a revision's files that a run pins. Normally that is the whole revision. With
// WorkingCopyFiles it is only the entry file, because the other files are the agent's notes.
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

// replaceFile stores a copy of the bundle in which the file at that index has the given text.
func (s *Service) replaceFile(ctx context.Context, tree *bundle.Manifest, at int, text string) (manifest.Bundle, error) {
	digest, err := s.Content.AddBytes(ctx, []byte(text))
	if err != nil {
		return manifest.Bundle{}, err
	}
	files := slices.Clone(tree.Files)
	files[at].SHA256, files[at].Size = digest, int64(len(text))
	return s.saveTree(ctx, files)
}

// loadWithEntry loads a bundle's manifest, and returns the index of the entry file in it.
func (s *Service) loadWithEntry(ctx context.Context, ref manifest.Bundle, entry string) (tree *bundle.Manifest, at int, err error) {
	if tree, err = bundle.Load(ctx, s.Content, ref); err != nil {
		return nil, 0, fault.New(fault.Conflict, "the agent's instructions are not as they were stored: %w", err)
	}
	if at = indexOf(tree, entry); at < 0 {
		return nil, 0, fault.New(fault.Conflict, "the agent's instructions have no entry file %s", entry)
	}
	return tree, at, nil
}

// VerifyInstructions fails if the pinned bundle is missing, does not match its reference, or lacks the entry file.
func (s *Service) VerifyInstructions(ctx context.Context, pinned manifest.Instructions) error {
	_, _, err := s.loadWithEntry(ctx, pinned.Bundle, pinned.EntryPath)
	return err
}

// CommittedFiles returns the bundle of the agent's current revision, or nil if it has no instructions.
func (s *Service) CommittedFiles(ctx context.Context, agentID string) (*manifest.Bundle, error) {
	current, err := currentRevision(ctx, s.Store.Queries, agentID)
	if err != nil || current.ID == "" {
		return nil, err
	}
	return &current.ref, nil
}

// Edit is an agent's change to its entry file, stored and ready to become a revision.
type Edit struct {
	// previous is the revision that was current when the edit was prepared.
	previous revision
	next     revision
}

// PrepareEdit stores the entry file as a run has edited it. text is the file's new content, and base is the instructions
// that the run was pinned with. Storing is slow, so it is done before the transaction that calls Save.
func (s *Service) PrepareEdit(ctx context.Context, agentID string, base manifest.Instructions, text string) (e Edit, err error) {
	if err := checkSize(base.EntryPath, int64(len(text))); err != nil {
		return e, err
	}
	if e.previous, err = currentRevision(ctx, s.Store.Queries, agentID); err != nil {
		return e, err
	}
	part, err := s.pinnedPart(ctx, e.previous, base.WorkingCopy)
	if err != nil {
		return e, err
	}
	e.next.EntryPath, e.next.Status = base.EntryPath, enum.RevisionConflict
	// The edit applies only if the instructions have not changed since the run was pinned and do not come from a host
	// folder. Only the folder's owner edits a host folder, and its contents would overwrite the agent's edit at the next
	// admission.
	if part == base.Bundle && e.previous.EntryPath == base.EntryPath && e.previous.Source == nil {
		e.next.Status = enum.RevisionCommitted
	}
	// Take the other files from the current revision where possible, so that accepting a conflicting edit changes only the
	// entry file.
	others := e.previous.ref
	if e.previous.EntryPath != base.EntryPath {
		others = base.Bundle
	}
	tree, at, err := s.loadWithEntry(ctx, others, base.EntryPath)
	if err != nil {
		return e, err
	}
	e.next.ref, err = s.replaceFile(ctx, tree, at, text)
	return e, err
}

// Save stores the edit inside the caller's transaction, at most once per run. The edit becomes the current revision if its
// base is still current, and is otherwise stored as a conflict.
func (e Edit) Save(ctx context.Context, tx *store.Tx, run control.Actor) (number int64, conflict bool, err error) {
	saved, err := revisionOf(tx.GetRunInstructionRevision(ctx, new(run.RunID())))
	if !store.IsNoRows(err) {
		return saved.Number, saved.Status == enum.RevisionConflict, err
	}
	current, err := currentRevision(ctx, tx.Queries, run.AgentID)
	if err != nil || current.ref == e.next.ref && current.EntryPath == e.next.EntryPath {
		return current.Number, false, err
	}
	if current.ID != e.previous.ID {
		e.next.Status = enum.RevisionConflict
	}
	saved, err = addRevision(ctx, tx, run, run.CompanyID, run.AgentID, e.next)
	return saved.Number, saved.Status == enum.RevisionConflict, err
}
