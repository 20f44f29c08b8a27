package workspace

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/wire"
)

// carefulReceiver overrides the settings with which a push would change the user's files or repack their repository.
const carefulReceiver = "git -c receive.denyCurrentBranch=refuse -c receive.autogc=false receive-pack"

// Delivery is the fate of a branch. It is empty for a plain folder.
type Delivery struct {
	Head string
	// State is one of wire's delivery states.
	State string
	// Reason says why the branch was not pushed, and where the work is.
	Reason string
}

// Deliver pushes the committed work to the repository, never by force and only while lease holds.
// What it cannot push stays in the workspace and the mirror for a later run to deliver.
func (w *Workspace) Deliver(ctx context.Context, lease *proc.Lease) Delivery {
	if w.mirror == nil {
		return Delivery{}
	}
	if leaked, err := w.holdsSecret(ctx); err != nil {
		return w.undelivered(wire.DeliveryPending, err.Error())
	} else if leaked {
		return w.undelivered(wire.DeliveryPending, "a commit holds a secret of the agent's; have a follow-up run rewrite it")
	}

	args := []string{"push", "--porcelain"}
	if w.mirror.source.onThisMachine() {
		args = append(args, "--receive-pack="+carefulReceiver)
	}
	report, err := w.mirror.transfer(ctx, lease, append(args, "--", w.mirror.source.location, w.branch.kept+":refs/heads/"+w.Branch)...)
	refusal := refusalIn(report)
	behind := strings.Contains(refusal, "(fetch first)") || strings.Contains(refusal, "(non-fast-forward)")
	switch {
	case err == nil:
		// If this is not recorded, the next run finds it out by fetching.
		_ = w.markPublished(ctx, w.branch.kept)
	case behind && w.branch.kept == w.branch.published:
		// A person moved the branch on, and this run has nothing to add.
	case behind:
		return w.undelivered(wire.DeliveryConflict, "it has commits in the repository that the run did not have; a follow-up run merges them")
	case strings.Contains(refusal, "checked out"):
		return w.undelivered(wire.DeliveryPending, "it is checked out in the repository; switch to another branch there, and a follow-up run delivers it")
	case errors.Is(err, proc.ErrLeaseEnded):
		return w.undelivered(wire.DeliveryPending, "the run's lease ended; the next run delivers it")
	case refusal != "":
		return w.undelivered(wire.DeliveryPending, "the repository answered "+refusal+"; a follow-up run tries again")
	default:
		return w.undelivered(wire.DeliveryPending, err.Error()+"; a follow-up run tries again")
	}
	return Delivery{Head: w.branch.kept, State: wire.DeliveryPushed}
}

func (w *Workspace) undelivered(state, why string) Delivery {
	reason := fmt.Sprintf("%s was not pushed: %s. The work is on that branch in %s", w.Branch, why, w.mirror.dir)
	return Delivery{Head: w.branch.kept, State: state, Reason: reason}
}

// refusalIn finds the summary of a refused ref in the output of git push --porcelain.
func refusalIn(report string) string {
	for line := range strings.Lines(report) {
		if fields := strings.Split(strings.TrimSpace(line), "\t"); len(fields) == 3 && fields[0] == "!" {
			return fields[2]
		}
	}
	return ""
}

func (w *Workspace) markPublished(ctx context.Context, commit string) error {
	if commit == w.branch.published {
		return nil
	}
	w.branch.published = commit
	return w.mirror.locked(ctx, func() error {
		_, err := w.mirror.git(ctx, "update-ref", publishedRefs+w.Branch, commit)
		return err
	})
}
