package runner

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/belay/belay/internal/runner/workspace"
	"github.com/belay/belay/internal/stringx"
	"github.com/belay/belay/internal/wire"
)

const (
	maxProblems     = 20
	maxProblemBytes = 6 << 10
)

// commit commits the agent's work to the branch. The commit hooks run under the run's context. If the run is stopped
// while they run, the work is committed without hooks under the saving context.
func (r *run) commit(saving context.Context, work workspace.Work) error {
	r.workspace.GuardSecrets(r.secrets())
	return r.timed("commit", func() error {
		var problems []string
		var err error
		work.In = r.agentsConfinement()
		if work.Finished {
			problems, err = r.workspace.Commit(r.ctx, work)
		}
		if !work.Finished || err != nil && r.ctx.Err() != nil {
			problems, err = r.workspace.Commit(saving, workspace.Work{})
		}
		for _, problem := range problems {
			r.addProblem(problem)
		}
		return err
	})
}

func (r *run) addProblem(problem string) {
	if problem == "" || len(r.result.Problems) == maxProblems {
		return
	}
	text := []byte(stringx.Storable(r.masker.String(problem)))
	r.result.Problems = append(r.result.Problems, string(text[:cutAt(text, maxProblemBytes)]))
	r.status(problem)
}

func (r *run) deliver(ctx context.Context, commitErr error) {
	if r.workspace.Branch == "" || r.start.ReadOnly {
		return
	}
	if r.start.Answer != nil {
		r.result.HeadCommit = r.workspace.Head()
		r.reportPatch(ctx)
		return
	}
	ctx, cancel := context.WithTimeout(ctx, pushLimit)
	defer cancel()
	began := time.Now()
	delivery := r.workspace.Deliver(ctx, r.lease())
	r.result.Timings.Add("deliver", time.Since(began))
	if commitErr != nil {
		delivery.Reason = fmt.Sprintf("could not %v; the files stay there for the next run", commitErr)
	}
	r.addProblem(delivery.Problem)
	r.result.HeadCommit = delivery.Head
	r.result.Delivery = delivery.State
	r.result.DeliveryReason = r.oneLine(delivery.Reason)
	r.reportPatch(ctx)
}

// reportPatch adds the branch's diff to the result, for clients with no access to the repository, such as the console.
func (r *run) reportPatch(ctx context.Context) {
	patch, err := r.workspace.Patch(ctx, wire.MaxPatchBytes)
	if err != nil {
		r.status("could not read the branch's changes: " + err.Error())
	} else if len(patch) > 0 {
		masked := r.masker.Stream()
		// Do not flush the masker for a truncated patch: the bytes that it has buffered may be the start of a secret.
		text, truncated := slices.Clone(masked.Next(patch)), len(patch) == wire.MaxPatchBytes
		if !truncated {
			text = append(text, masked.Flush()...)
		}
		r.result.Patch = &wire.Patch{Text: stringx.Storable(string(text)), Truncated: truncated}
	}
}
