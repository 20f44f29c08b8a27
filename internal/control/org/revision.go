package org

import (
	"context"
	"strconv"
	"sync"
	"time"

	"github.com/belay/belay/internal/bundle"
	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// Revision is one version of an agent's instructions.
type Revision struct {
	AgentID        string              `json:"agentId"`
	RevisionID     *string             `json:"revisionId" doc:"null until the agent has instructions"`
	RevisionNumber int64               `json:"revisionNumber"`
	Status         enum.RevisionStatus `json:"status" enum:"committed,conflict" doc:"A conflict is an agent's edit that never came into force"`
	EntryPath      string              `json:"entryPath"`
	Digest         string              `json:"digest" doc:"The digest of the bundle of its files"`
	Source         *string             `json:"source" doc:"The host folder that it was read from"`
	AuthorUserID   *string             `json:"authorUserId"`
	RunID          *string             `json:"runId" doc:"The run in which the agent made this edit"`
	CreatedAt      *time.Time          `json:"createdAt"`
}

// RevisionBase names the revision that a change is based on, so that a concurrent change is detected and not overwritten.
type RevisionBase struct {
	BaseRevisionID jsonx.Clearable `json:"baseRevisionId,omitzero" doc:"The revision that was edited. If given, it must be the one in force"`
}

// revision is a row with its bundle decoded.
type revision struct {
	db.InstructionRevision
	ref manifest.Bundle
}

var emptyInstructions = sync.OnceValue(func() manifest.Bundle {
	tree, err := bundle.NewManifest([]bundle.File{{Mode: bundle.ModeFile, Path: DefaultEntryPath, SHA256: manifest.Digest(nil)}})
	if err != nil {
		panic(err) // its input is constant
	}
	return tree.Ref()
})

// currentRevision returns the agent's current revision. If the agent has no instructions, it returns a placeholder revision
// with no id and an empty entry file.
func currentRevision(ctx context.Context, q *db.Queries, agentID string) (revision, error) {
	row, err := q.GetCommittedInstructions(ctx, agentID)
	if store.IsNoRows(err) {
		return revision{
			db.InstructionRevision{AgentID: agentID, Status: enum.RevisionCommitted, EntryPath: DefaultEntryPath}, emptyInstructions(),
		}, nil
	}
	return revisionOf(row, err)
}

func revisionOf(row db.InstructionRevision, err error) (revision, error) {
	if err != nil {
		return revision{}, err
	}
	ref, err := jsonx.Decode[manifest.Bundle](row.Bundle)
	return revision{row, ref}, err
}

func revisionsOf(rows []db.InstructionRevision, err error) ([]revision, error) {
	revisions := make([]revision, len(rows))
	for i := 0; i < len(rows) && err == nil; i++ {
		revisions[i], err = revisionOf(rows[i], nil)
	}
	return revisions, err
}

func (r revision) same(other revision) bool {
	return r.ref == other.ref && r.EntryPath == other.EntryPath && ptr.Value(r.Source) == ptr.Value(other.Source)
}

func (r revision) view() Revision {
	return Revision{
		AgentID: r.AgentID, RevisionID: ptr.NonZero(r.ID), RevisionNumber: r.Number, Status: r.Status, EntryPath: r.EntryPath,
		Digest: r.ref.Digest, Source: r.Source, AuthorUserID: r.AuthorUserID, RunID: r.RunID, CreatedAt: store.OptionalTime(r.CreatedAt),
	}
}

func addRevision(ctx context.Context, tx *store.Tx, actor control.Actor, companyID, agentID string, r revision) (revision, error) {
	r, err := revisionOf(tx.InsertInstructionRevision(ctx, db.InsertInstructionRevisionParams{
		ID: store.NewID(), AgentID: agentID, Status: r.Status, EntryPath: r.EntryPath, Bundle: jsonx.Encode(r.ref), Source: r.Source,
		AuthorUserID: ptr.NonZero(actor.UserID), RunID: ptr.NonZero(actor.RunID()), CreatedAt: tx.Now,
	}))
	if err != nil {
		return r, err
	}
	verb := "instructions_updated"
	if r.Status == enum.RevisionConflict {
		verb = "instructions_conflict"
	}
	return r, audit.Record(ctx, tx, actor, audit.Subject{CompanyID: companyID, Type: "agent", ID: agentID}, verb, struct {
		RevisionID string `json:"revisionId"`
	}{r.ID})
}

// ListRevisions returns the history of an agent's instructions, newest first.
func (s *Service) ListRevisions(
	ctx context.Context, actor control.Actor, agentID string, p control.PageRequest,
) (page control.Page[Revision], err error) {
	agent, _, err := FindAgent(actor, agentID)(ctx, s.Store.Queries)
	if err != nil {
		return page, err
	}
	before, err := p.Number(control.Highest)
	if err != nil {
		return page, err
	}
	revisions, err := revisionsOf(s.Store.ListInstructionRevisions(ctx, db.ListInstructionRevisionsParams{
		AgentID: agent.ID, Before: before, Max: p.Fetch(),
	}))
	return control.NewPage(p, revisions, func(r revision) (Revision, string) { return r.view(), control.NumberKey(r.Number) }), err
}

// GetRevision returns a revision, by its id or its number, with its files.
func (s *Service) GetRevision(ctx context.Context, actor control.Actor, agentID, id string) (Instructions, error) {
	r, err := s.findRevision(ctx, actor, agentID, id)
	if err != nil {
		return Instructions{}, err
	}
	return s.withFiles(ctx, r)
}

// RestoreRevision commits an old revision's files as a new revision. It drops the link to a host folder, which would
// otherwise overwrite them at the next admission.
func (s *Service) RestoreRevision(ctx context.Context, actor control.Actor, agentID, id string, base RevisionBase) (Instructions, error) {
	r, err := s.findRevision(ctx, actor, agentID, id)
	if err != nil {
		return Instructions{}, err
	}
	r.Source = nil
	return s.commit(ctx, actor, r.AgentID, r, base)
}

func (s *Service) findRevision(ctx context.Context, actor control.Actor, agentID, id string) (revision, error) {
	agent, _, err := FindAgent(actor, agentID)(ctx, s.Store.Queries)
	if err != nil {
		return revision{}, err
	}
	number, _ := strconv.ParseInt(id, 10, 64) // no revision has the number 0
	r, err := revisionOf(s.Store.GetInstructionRevision(ctx, agent.ID, control.CleanID(id), number))
	return r, control.Found("revision", err)
}

// CurrentRevision returns the revision of an agent's instructions that is in force, without reading its files.
func (s *Service) CurrentRevision(ctx context.Context, actor control.Actor, agentID string) (Revision, error) {
	agent, _, err := FindAgent(actor, agentID)(ctx, s.Store.Queries)
	if err != nil {
		return Revision{}, err
	}
	current, err := currentRevision(ctx, s.Store.Queries, agent.ID)
	return current.view(), err
}
