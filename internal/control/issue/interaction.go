package issue

import (
	"cmp"
	"context"
	"time"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// The kinds of interaction.
const (
	KindQuestions    = "ask_user_questions"
	KindConfirmation = "request_confirmation"
)

const wakeAssignee = "wake_assignee"

// Interaction is a set of questions, or a request for confirmation, that waits for a person.
type Interaction struct {
	ID                 string                 `json:"id"`
	CompanyID          string                 `json:"companyId"`
	IssueID            string                 `json:"issueId"`
	Kind               string                 `json:"kind" enum:"ask_user_questions,request_confirmation"`
	Status             enum.InteractionStatus `json:"status" enum:"pending,answered,accepted,rejected,cancelled"`
	IdempotencyKey     *string                `json:"idempotencyKey"`
	ContinuationPolicy string                 `json:"continuationPolicy" enum:"none,wake_assignee"`
	Payload            Payload                `json:"payload"`
	AcceptsPlan        bool                   `json:"acceptsPlan,omitempty" doc:"Accepting it starts the implementation of the issue's plan"`
	Result             *Resolution            `json:"result"`
	SourceRunID        *string                `json:"sourceRunId"`
	CreatedByAgentID   *string                `json:"createdByAgentId"`
	CreatedByUserID    *string                `json:"createdByUserId"`
	ResolvedByUserID   *string                `json:"resolvedByUserId"`
	CreatedAt          time.Time              `json:"createdAt"`
	ResolvedAt         *time.Time             `json:"resolvedAt"`
}

// Request holds the questions, or the request for confirmation, to put to a person.
type Request struct {
	Kind               string  `json:"kind" enum:"ask_user_questions,request_confirmation" doc:"Questions, or one thing to accept or reject"`
	Payload            Payload `json:"payload"`
	IdempotencyKey     string  `json:"idempotencyKey,omitempty" maxLength:"255" doc:"The same key on this task, in any run, returns the first request and its answer"`
	ContinuationPolicy string  `json:"continuationPolicy,omitempty" enum:"none,wake_assignee" doc:"Whether the answer starts the assignee again; it does by default"`
}

// InteractionDraft is an interaction to create.
type InteractionDraft struct {
	Request
	ClaimedAuthor
	SourceRunID *string `json:"sourceRunId,omitempty" doc:"Ignored"`
}

// CreateInteraction asks a person something about an issue.
func (s *Service) CreateInteraction(ctx context.Context, actor control.Actor, issueID string, in InteractionDraft) (Interaction, error) {
	return control.Change(ctx, s.Store, actor, Find(actor, issueID),
		func(ctx context.Context, tx *store.Tx, on db.Issue) (Interaction, error) {
			return Ask(ctx, tx, actor, on, in.Request)
		})
}

// Ask is CreateInteraction inside the caller's transaction.
func Ask(ctx context.Context, tx *store.Tx, actor control.Actor, on db.Issue, in Request) (Interaction, error) {
	if err := in.Payload.normalize(in.Kind); err != nil {
		return Interaction{}, err
	}
	row := db.Interaction{
		ID: store.NewID(), CompanyID: on.CompanyID, IssueID: on.ID, Kind: in.Kind,
		Status: enum.InteractionPending, Payload: jsonx.Encode(in.Payload),
		IdempotencyKey: ptr.NonZero(in.IdempotencyKey), ContinuationPolicy: cmp.Or(in.ContinuationPolicy, wakeAssignee),
		SourceRunID: ptr.NonZero(actor.RunID()), CreatedByAgentID: ptr.NonZero(actor.AgentID),
		CreatedByUserID: ptr.NonZero(actor.UserID), CreatedAt: tx.Now,
	}
	switch first, err := tx.GetInteractionByKey(ctx, on.ID, row.IdempotencyKey); {
	case store.IsNoRows(err):
	case err != nil:
		return Interaction{}, err
	case first.Kind != row.Kind || first.Payload != row.Payload || first.ContinuationPolicy != row.ContinuationPolicy:
		return Interaction{}, fault.New(fault.CallIDReused, "idempotencyKey was already used on this task for another request; send a new one")
	default:
		return ViewInteraction(first)
	}
	if on.Status.Closed() {
		return Interaction{}, fault.New(fault.Conflict, "%s is %s, so nobody would answer; add a comment", on.Identifier, on.Status)
	}
	if err := refuseStale(ctx, tx, actor, on); err != nil {
		return Interaction{}, err
	}
	if in.Kind == KindConfirmation && row.ContinuationPolicy == wakeAssignee && actor.Run != nil && actor.Run.IssueID == on.ID {
		var err error
		if row.AcceptsPlan, err = planWaits(ctx, tx.Queries, on); err != nil {
			return Interaction{}, err
		}
	}
	return saveInteraction(ctx, tx, actor, row, "interaction_created")
}

// maxNamedComments is how many of the newest unseen comments refuseStale names.
const maxNamedComments = 100

// refuseStale stops a run from asking a question while its issue has unseen comments, which may already answer it.
func refuseStale(ctx context.Context, tx *store.Tx, actor control.Actor, on db.Issue) error {
	if actor.Run == nil || actor.Run.IssueID != on.ID {
		return nil
	}
	unseen, err := tx.ListUndeliveredComments(ctx, on.ID)
	if err != nil || len(unseen) == 0 {
		return err
	}
	unseen = unseen[max(len(unseen)-maxNamedComments, 0):]
	ids := make([]string, len(unseen))
	for i, comment := range unseen {
		ids[i] = comment.ID
	}
	return fault.New(fault.Conflict,
		"a person has commented since you began; read that with get_task_history, and ask again only if you still need to").With(struct {
		Reason     string   `json:"reason"`
		CommentIDs []string `json:"commentIds"`
	}{"newer_comment_not_delivered", ids})
}

func saveInteraction(ctx context.Context, tx *store.Tx, actor control.Actor, row db.Interaction, verb string) (Interaction, error) {
	if err := tx.SaveInteraction(ctx, db.SaveInteractionParams(row)); err != nil {
		return Interaction{}, err
	}
	if err := audit.Record(ctx, tx, actor, audit.Subject{CompanyID: row.CompanyID, Type: "issue", ID: row.IssueID}, verb, struct {
		InteractionID string `json:"interactionId"`
	}{row.ID}); err != nil {
		return Interaction{}, err
	}
	saved, err := ViewInteraction(row)
	// A contained replay raises no notice. A notice would send the question's text to webhooks, and the question is
	// cancelled anyway when the replay's single run ends.
	if err != nil || actor.Run != nil && actor.Run.Contained {
		return saved, err
	}
	return saved, updateInteractionNotice(ctx, tx, saved)
}

// GetInteraction returns one of an issue's interactions.
func (s *Service) GetInteraction(ctx context.Context, actor control.Actor, issueID, id string) (Interaction, error) {
	row, _, err := findInteraction(actor, issueID, id)(ctx, s.Store.Queries)
	if err != nil {
		return Interaction{}, err
	}
	return ViewInteraction(row)
}

// ListInteractions returns an issue's interactions, oldest first.
func (s *Service) ListInteractions(
	ctx context.Context, actor control.Actor, issueID string, p control.PageRequest,
) (control.Page[Interaction], error) {
	on, _, err := Find(actor, issueID)(ctx, s.Store.Queries)
	if err != nil {
		return control.Page[Interaction]{}, err
	}
	return control.ListOf(ctx, on.ID, p, control.MapRows(s.Store.ListInteractions, ViewInteraction), keyOfInteraction)
}

// ListPending returns a company's pending interactions, oldest first.
func (s *Service) ListPending(
	ctx context.Context, actor control.Actor, companyID string, p control.PageRequest,
) (control.Page[Interaction], error) {
	query := control.InReach(actor, s.Store.ListPendingInteractions)
	return control.List(ctx, s.Store, actor, companyID, p, control.MapRows(query, ViewInteraction), keyOfInteraction)
}

func keyOfInteraction(i Interaction) (Interaction, string) { return i, i.ID }

func findInteraction(actor control.Actor, issueID, id string) control.Finder[db.Interaction] {
	return func(ctx context.Context, q *db.Queries) (db.Interaction, string, error) {
		on, companyID, err := Find(actor, issueID)(ctx, q)
		if err != nil {
			return db.Interaction{}, "", err
		}
		row, err := q.GetInteraction(ctx, on.ID, control.CleanID(id))
		return row, companyID, control.Found("interaction", err)
	}
}

// ViewInteraction is an interaction's public form.
func ViewInteraction(row db.Interaction) (i Interaction, err error) {
	i = Interaction{
		ID: row.ID, CompanyID: row.CompanyID, IssueID: row.IssueID, Kind: row.Kind, Status: row.Status, IdempotencyKey: row.IdempotencyKey,
		ContinuationPolicy: row.ContinuationPolicy, SourceRunID: row.SourceRunID, CreatedByAgentID: row.CreatedByAgentID,
		CreatedByUserID: row.CreatedByUserID, ResolvedByUserID: row.ResolvedByUserID, AcceptsPlan: row.AcceptsPlan,
		CreatedAt: store.Time(row.CreatedAt), ResolvedAt: store.OptionalTime(row.ResolvedAt),
	}
	if i.Payload, err = jsonx.Decode[Payload](row.Payload); err == nil && row.Result != nil {
		i.Result, err = jsonx.Decode[*Resolution](*row.Result)
	}
	return i, err
}
