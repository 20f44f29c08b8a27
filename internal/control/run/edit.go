package run

import (
	"context"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
	"github.com/belay/belay/internal/stringx"
	"github.com/belay/belay/internal/wire"
)

// SaveEdit stores the changes that a run's agent made to the working copy of its instructions' entry file.
func (s *Service) SaveEdit(ctx context.Context, in wire.Edit) (saved wire.EditSaved, err error) {
	row, _, err := find(control.System, in.RunID)(ctx, s.Store.Queries)
	if err != nil {
		return saved, err
	}
	pinned, err := s.storedContext(ctx, row)
	if err != nil {
		return saved, err
	}
	if pinned.Instructions.WorkingCopy == "" || row.ReplayID != nil {
		return saved, fault.New(fault.Forbidden, "the run was admitted with no working copy")
	}
	edit, err := s.Pin.Org.PrepareEdit(ctx, row.AgentID, pinned.Instructions, stringx.Storable(in.Text))
	if err != nil {
		return saved, err
	}
	// The binding is not checked: a run that was asked to stop has lost it, but its earlier edit is still saved, as its branch is.
	err = s.change(ctx, row.ID, func(ctx context.Context, tx *store.Tx, row db.Run) (err error) {
		if row.Status != enum.RunRunning {
			return control.NotBound("the run has ended")
		}
		author := (&control.Binding{ID: row.ID, CompanyID: row.CompanyID, AgentID: row.AgentID}).Actor()
		saved.Revision, saved.Conflict, err = edit.Save(ctx, tx, author)
		return err
	})
	return saved, err
}
