package phone

import (
	"context"
	"slices"
	"time"

	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/store"
)

// subject is what a call is about: an interaction, or an approval if asked is nil.
type subject struct {
	id    string
	asked *issue.Interaction
}

// nextSubject returns the issue's newest pending interaction that has had no call, or else such an approval. It returns nil
// if all have had one, and fails if nothing is pending.
func nextSubject(ctx context.Context, tx *store.Tx, issueID string) (*subject, error) {
	interactions, err := tx.ListPendingInteractionIDs(ctx, issueID)
	if err != nil {
		return nil, err
	}
	approvals, err := tx.ListPendingApprovalIDs(ctx, &issueID)
	if err != nil {
		return nil, err
	}
	pending := slices.Concat(interactions, approvals)
	if len(pending) == 0 {
		return nil, fault.New(fault.Conflict, "your task has no pending question to call about; ask it with request_human_input first")
	}
	for i, id := range pending {
		switch free, err := freeToCall(ctx, tx, id); {
		case err != nil:
			return nil, err
		case free && i < len(interactions):
			asked, err := interaction(ctx, tx, issueID, id)
			return &subject{id: id, asked: &asked}, err
		case free:
			return &subject{id: id}, nil
		}
	}
	return nil, nil
}

// freeToCall reports whether no call about the subject can have been placed. It removes a call that a rate limit refused once
// the wait is over, and fails until then.
func freeToCall(ctx context.Context, tx *store.Tx, subjectID string) (bool, error) {
	switch earlier, err := tx.GetPhoneCallAbout(ctx, subjectID); {
	case store.IsNoRows(err):
		return true, nil
	case err != nil || earlier.RetryAt == 0:
		return false, err
	case earlier.RetryAt > tx.Now:
		return false, rateLimited(time.Duration(earlier.RetryAt-tx.Now) * time.Millisecond)
	default:
		return true, tx.DeletePhoneCall(ctx, earlier.ID)
	}
}

func rateLimited(wait time.Duration) error {
	return fault.New(fault.LimitReached, "the phone service has a rate limit, and no call was placed; call again in %v, or end your turn",
		max(wait.Round(time.Second), time.Second))
}

func interaction(ctx context.Context, tx *store.Tx, issueID, id string) (issue.Interaction, error) {
	row, err := tx.GetInteraction(ctx, issueID, id)
	if err != nil {
		return issue.Interaction{}, err
	}
	return issue.ViewInteraction(row)
}
