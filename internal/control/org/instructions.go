package org

import (
	"context"
	"slices"
	"time"

	"github.com/belay/belay/internal/bundle"
	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// DefaultEntryPath is the entry of an agent that has no instructions, and of those that name none.
const DefaultEntryPath = "AGENTS.md"

// MaxInstructionBytes bounds one instruction file.
const MaxInstructionBytes = 1 << 20

// Instructions is one revision of an agent's instruction files.
type Instructions struct {
	AgentID        string            `json:"agentId"`
	RevisionID     *string           `json:"revisionId" doc:"null until the agent has instructions"`
	RevisionNumber int64             `json:"revisionNumber"`
	EntryPath      string            `json:"entryPath"`
	Files          map[string]string `json:"files"`
	CreatedAt      *time.Time        `json:"createdAt"`
}

// InstructionsDraft replaces an agent's instructions.
type InstructionsDraft struct {
	EntryPath      string            `json:"entryPath,omitempty" doc:"The file that the agent is given; AGENTS.md by default"`
	Files          map[string]string `json:"files" doc:"Every file, by its relative path"`
	BaseRevisionID control.Clearable `json:"baseRevisionId,omitzero" doc:"The revision that was edited. If given, it must be the newest"`
}

// PutInstructions commits a new revision.
func (s *Service) PutInstructions(ctx context.Context, actor control.Actor, agentID string, in InstructionsDraft) (Instructions, error) {
	find := FindAgent(actor, agentID)
	if _, _, err := find(ctx, s.Store.Queries); err != nil {
		return Instructions{}, err
	}
	entry, files, inputs, err := in.clean()
	if err != nil {
		return Instructions{}, err
	}
	ref, err := bundle.Save(ctx, s.Content, inputs)
	if err != nil {
		return Instructions{}, err
	}
	return control.Change(ctx, s.Store, actor, find, func(ctx context.Context, tx *store.Tx, agent Agent) (Instructions, error) {
		latest, err := tx.GetLatestInstructionRevision(ctx, agent.ID)
		if err != nil && !store.Missing(err) {
			return Instructions{}, err
		}
		if in.BaseRevisionID.Given && control.CleanID(control.Text(in.BaseRevisionID.Value)) != latest.ID {
			return Instructions{}, fault.New(fault.Conflict, "the instructions are at revision %d, which is not your base; read them again and redo the edit", latest.Number)
		}
		row, err := tx.InsertInstructionRevision(ctx, db.InsertInstructionRevisionParams{
			ID: store.NewID(), AgentID: agent.ID, Number: latest.Number + 1, EntryPath: entry,
			Bundle: control.Encode(ref), AuthorUserID: control.Nullable(actor.UserID), CreatedAt: tx.Now,
		})
		if err != nil {
			return Instructions{}, err
		}
		return viewInstructions(row, files), audit.Record(ctx, tx, actor, agent.subject(), "instructions_updated", struct {
			RevisionID string `json:"revisionId"`
		}{row.ID})
	})
}

func (in InstructionsDraft) clean() (entry string, files map[string]string, inputs []bundle.Input, err error) {
	entry, files = DefaultEntryPath, map[string]string{}
	if in.EntryPath != "" {
		if entry, err = bundle.CleanPath(in.EntryPath); err != nil {
			return "", nil, nil, err
		}
	}
	for path, text := range in.Files {
		if path, err = bundle.CleanPath(path); err != nil {
			return "", nil, nil, err
		}
		if len(text) > MaxInstructionBytes {
			return "", nil, nil, fault.New(fault.TooLarge, "%s is over the 1 MiB limit of an instruction file; split it", path)
		}
		files[path], inputs = text, append(inputs, bundle.Text(path, text))
	}
	if !slices.ContainsFunc(inputs, func(input bundle.Input) bool { return input.Path == entry }) {
		return "", nil, nil, fault.New(fault.Invalid, "files does not hold the entry %s; add it or set entryPath", entry)
	}
	return entry, files, inputs, nil
}

// GetInstructions returns the newest revision.
func (s *Service) GetInstructions(ctx context.Context, actor control.Actor, agentID string) (Instructions, error) {
	agent, _, err := FindAgent(actor, agentID)(ctx, s.Store.Queries)
	if err != nil {
		return Instructions{}, err
	}
	row, err := s.Store.GetLatestInstructionRevision(ctx, agent.ID)
	if store.Missing(err) {
		return Instructions{AgentID: agent.ID, EntryPath: DefaultEntryPath, Files: map[string]string{DefaultEntryPath: ""}}, nil
	}
	if err != nil {
		return Instructions{}, err
	}
	ref, err := control.Decode[manifest.Bundle](row.Bundle)
	if err != nil {
		return Instructions{}, err
	}
	tree, err := bundle.Load(ctx, s.Content, ref)
	if err != nil {
		return Instructions{}, err
	}
	files := map[string]string{}
	for _, file := range tree.Files {
		text, err := s.Content.Read(ctx, file.SHA256)
		if err != nil {
			return Instructions{}, err
		}
		files[file.Path] = string(text)
	}
	return viewInstructions(row, files), nil
}

// PinInstructions names the agent's newest revision for a run's context.
func (s *Service) PinInstructions(ctx context.Context, agent Agent) (manifest.Instructions, error) {
	row, err := s.Store.GetLatestInstructionRevision(ctx, agent.ID)
	if store.Missing(err) {
		ref, err := bundle.Save(ctx, s.Content, []bundle.Input{bundle.Text(DefaultEntryPath, "")})
		return manifest.Instructions{EntryPath: DefaultEntryPath, Bundle: ref}, err
	}
	if err != nil {
		return manifest.Instructions{}, err
	}
	ref, err := control.Decode[manifest.Bundle](row.Bundle)
	return manifest.Instructions{EntryPath: row.EntryPath, Bundle: ref}, err
}

func viewInstructions(row db.InstructionRevision, files map[string]string) Instructions {
	return Instructions{
		AgentID: row.AgentID, RevisionID: &row.ID, RevisionNumber: row.Number, EntryPath: row.EntryPath,
		Files: files, CreatedAt: control.OptionalTime(row.CreatedAt),
	}
}
