package review

import (
	"context"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/git"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// DiscardRequest gives up an issue's work.
type DiscardRequest struct {
	Head string `json:"head" minLength:"1" maxLength:"64" doc:"The branch's tip, in full"`
}

// Discard cancels the issue. Its branch and its workspace stay, since runners free only merged and deleted issues.
func (s *Service) Discard(ctx context.Context, actor control.Actor, id string, in DiscardRequest) (issue.Issue, error) {
	return change(ctx, s, actor, id, func(ctx context.Context, tx *store.Tx, on db.Issue) (none issue.Issue, err error) {
		if merge := issue.MergeOf(on); merge != nil {
			return none, fault.New(fault.Conflict, "%s is merged into %s, so it cannot be discarded", on.Identifier, merge.Into)
		}
		if err := RequireHead(on, in.Head); err != nil {
			return none, err
		}
		var cancel issue.Patch
		cancel.Status = new(enum.IssueCancelled)
		if on, err = issue.ApplyPatch(ctx, tx, actor, on, cancel); err != nil {
			return none, err
		}
		return issue.ViewFull(ctx, tx.Queries, actor, on)
	})
}

// RequireHead refuses a decision about a commit that is no longer the tip of the issue's branch.
func RequireHead(on db.Issue, head string) error {
	switch tip := ptr.Value(on.HeadCommit); tip {
	case head:
		return nil
	case "":
		return fault.New(fault.Conflict, "%s has changed nothing, so it has no branch", on.Identifier)
	default:
		return fault.New(fault.Conflict, "the tip of %s is %s, not %s; review that commit first", on.Identifier, git.Short(tip), git.Short(head))
	}
}
