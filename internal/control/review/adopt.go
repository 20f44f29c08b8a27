package review

import (
	"context"
	"strings"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/control/run"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store/db"
	"github.com/belay/belay/internal/wire"
)

// Adopted is the branch that an issue has got from another's work.
type Adopted struct {
	Branch string
	// Check is set if the work had not been through the issue's check yet.
	Check *wire.Check
}

// Adopt has a runner push another issue's commits as the branch of an issue that has none. It records nothing.
func (s *Service) Adopt(ctx context.Context, on, from db.Issue) (none Adopted, err error) {
	w, err := s.findWork(ctx, control.System, from.ID)
	if err != nil {
		return none, err
	}
	_, project, err := run.DescribeIssue(ctx, s.Store.Queries, on)
	if err != nil {
		return none, err
	}
	head := ptr.Value(from.HeadCommit)
	job := wire.Job{Deliver: &wire.DeliverJob{Finished: true, Adopt: &wire.Adoption{FromIssueID: from.ID, Head: head}}}
	if check := issue.CheckResultOf(from); check.Status != issue.CheckNotRun && check.Command == ptr.Value(project).Check {
		job.Deliver.Checked = check.Commit
	}
	w.ID = on.ID
	answer, err := s.sendJob(ctx, w, job)
	switch result := answer.Delivered; {
	case err != nil:
		return none, err
	case result == nil || answer.Prepared == nil:
		return none, errNoAnswer
	case result.Undelivered():
		return none, fault.New(fault.Conflict, "nothing was picked: %s", strings.Join(append(result.Problems, result.DeliveryReason), " "))
	case result.Delivery != wire.DeliveryPushed || result.HeadCommit != head:
		return none, fault.New(fault.Conflict, "nothing was picked, since the repository has changed; read `belay issue diff %s`, and try again",
			from.Identifier)
	default:
		return Adopted{Branch: answer.Prepared.Branch, Check: result.Check}, nil
	}
}
