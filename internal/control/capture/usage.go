package capture

import (
	"context"

	"github.com/belay/belay/internal/control"
)

// Usage is how much a run and its company have used of their quotas.
type Usage struct {
	ChargedBytes    int64 `json:"chargedBytes" doc:"What the run has been charged. Deleting a capture does not lower it"`
	RunMaxBytes     int64 `json:"runMaxBytes"`
	CompanyBytes    int64 `json:"companyBytes" doc:"The company's captures and reservations"`
	CompanyMaxBytes int64 `json:"companyMaxBytes"`
}

// Usage returns the quota usage of a run and its company.
func (s *Service) Usage(ctx context.Context, actor control.Actor, runID string) (Usage, error) {
	row, err := s.Assets.Store.GetRun(ctx, control.CleanID(runID))
	if err := actor.VisibleInReach(ctx, s.Assets.Store.Queries, "run", row, row.CompanyID, err); err != nil {
		return Usage{}, err
	}
	use, err := s.Assets.Store.GetCaptureUse(ctx, row.ID, row.CompanyID)
	return Usage{
		ChargedBytes: use.RunBytes, RunMaxBytes: s.Limits.RunBytes, CompanyBytes: use.CompanyBytes, CompanyMaxBytes: s.Limits.CompanyBytes,
	}, err
}
