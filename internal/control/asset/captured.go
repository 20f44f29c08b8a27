package asset

import (
	"context"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/wire"
)

// ReadCaptured returns a chunk of an asset that a live run has captured, or that is attached to its issue.
func (s *Service) ReadCaptured(ctx context.Context, request wire.Fetch) ([]byte, error) {
	run, err := s.Store.GetRun(ctx, request.RunID)
	if err != nil {
		return nil, err
	}
	if run.Status != enum.RunRunning {
		return nil, control.NotBound("the run has ended")
	}
	row, err := s.Store.GetAsset(ctx, request.Captured)
	if err != nil {
		return nil, control.Found("asset", err)
	}
	if request.Offset < 0 || ptr.Value(row.RunID) != run.ID && ptr.Value(row.IssueID) != run.IssueID {
		return nil, control.NotFound("asset")
	}
	return s.ReadChunk(ctx, row, request.Offset)
}
