package issue

import (
	"cmp"
	"context"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/wake"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// Respond answers an interaction's questions.
func (s *Service) Respond(ctx context.Context, actor control.Actor, issueID, id string, in Answers) (Interaction, error) {
	return s.resolve(ctx, actor, issueID, id, KindQuestions, enum.InteractionAnswered, Resolution{Answers: in.Answers})
}

// Accept accepts a request for confirmation.
func (s *Service) Accept(ctx context.Context, actor control.Actor, issueID, id string, in *Remark) (Interaction, error) {
	return s.resolve(ctx, actor, issueID, id, KindConfirmation, enum.InteractionAccepted, Resolution{Remark: *cmp.Or(in, &Remark{})})
}

// Reject declines a request for confirmation or a set of questions.
func (s *Service) Reject(ctx context.Context, actor control.Actor, issueID, id string, in *Remark) (Interaction, error) {
	return s.resolve(ctx, actor, issueID, id, "", enum.InteractionRejected, Resolution{Remark: *cmp.Or(in, &Remark{})})
}

// CancelInteraction withdraws an interaction, and wakes nobody.
func (s *Service) CancelInteraction(ctx context.Context, actor control.Actor, issueID, id string, in *Remark) (Interaction, error) {
	return s.resolve(ctx, actor, issueID, id, "", enum.InteractionCancelled, Resolution{Remark: *cmp.Or(in, &Remark{})})
}

// resolve ends a pending interaction with the given status. The interaction must be of the given kind, unless kind is empty.
func (s *Service) resolve(
	ctx context.Context, actor control.Actor, issueID, id, kind string, status enum.InteractionStatus, result Resolution,
) (Interaction, error) {
	return control.Change(ctx, s.Store, actor, findInteraction(actor, issueID, id),
		func(ctx context.Context, tx *store.Tx, row db.Interaction) (Interaction, error) {
			return resolveRow(ctx, tx, actor, row, kind, status, result)
		})
}

// RespondIn is Respond inside the caller's transaction. The caller must have checked that the actor may answer.
func RespondIn(ctx context.Context, tx *store.Tx, actor control.Actor, asked Interaction, answers []Answer) error {
	row, _, err := findInteraction(actor, asked.IssueID, asked.ID)(ctx, tx.Queries)
	if err == nil {
		_, err = resolveRow(ctx, tx, actor, row, KindQuestions, enum.InteractionAnswered, Resolution{Answers: answers})
	}
	return err
}

func resolveRow(
	ctx context.Context, tx *store.Tx, actor control.Actor, row db.Interaction, kind string, status enum.InteractionStatus, result Resolution,
) (Interaction, error) {
	asked, err := ViewInteraction(row)
	switch {
	case err != nil:
	case row.Status != enum.InteractionPending:
		err = fault.New(fault.Conflict, "the interaction is %s already; add a comment to say more", row.Status)
	case kind != "" && kind != row.Kind:
		err = fault.New(fault.Invalid, "the interaction's kind is %s; questions take respond, and a confirmation takes accept or reject",
			row.Kind)
	case kind == KindQuestions:
		err = asked.Payload.check(result.Answers)
	}
	if err != nil {
		return Interaction{}, err
	}
	row.Status, row.Result = status, new(jsonx.Encode(result))
	row.ResolvedByUserID, row.ResolvedAt = &actor.UserID, tx.Now
	row.Undelivered = status != enum.InteractionCancelled && row.ContinuationPolicy == wakeAssignee
	if row.Undelivered {
		on, err := tx.GetIssue(ctx, row.IssueID)
		if err == nil {
			err = wake.Assignee(ctx, tx, actor, on, wake.Answer)
		}
		if err != nil {
			return Interaction{}, err
		}
	}
	if row.AcceptsPlan && status == enum.InteractionAccepted {
		if err := acceptPlan(ctx, tx, actor, row.IssueID); err != nil {
			return Interaction{}, err
		}
	}
	return saveInteraction(ctx, tx, actor, row, "interaction_"+string(status))
}

// MarkAnswersSeen records that the assignee's run is being shown these interactions.
func MarkAnswersSeen(ctx context.Context, tx *store.Tx, shown []db.Interaction) error {
	for _, row := range shown {
		if !row.Undelivered {
			continue
		}
		if err := tx.MarkAnswerDelivered(ctx, row.ID); err != nil {
			return err
		}
	}
	return nil
}
