// Package notice manages the inbox of things that need a person's attention. Other packages raise and clear notices inside
// their own transaction, and webhook deliveries are queued in that same transaction.
package notice

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/riverqueue/river"

	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
	"github.com/belay/belay/internal/stringx"
)

// Kind is the type of a notice.
type Kind string

// The kinds of notice.
const (
	Question      Kind = "question"
	Approval      Kind = "approval"
	Review        Kind = "review"
	Ready         Kind = "ready"
	Blocked       Kind = "blocked"
	ChainStopped  Kind = "chain_stopped"
	BudgetWarning Kind = "budget_warning"
	BudgetStop    Kind = "budget_stop"
	AllowanceStop Kind = "allowance_stop"
	Undelivered   Kind = "undelivered_branch"
	NoRunner      Kind = "no_runner"
	CallFailed    Kind = "call_failed"
	Quarantine    Kind = "quarantine"
	HostRefused   Kind = "host_refused"
	NoCredit      Kind = "no_credit"
	Forge         Kind = "forge"
	RoutineFailed Kind = "routine_failed"
	Pick          Kind = "pick"
	Evaluation    Kind = "evaluation"
	// Test is sent to one webhook on request, and is never in the inbox.
	Test Kind = "test"
)

// Schema lists the kinds in OpenAPI.
func (Kind) Schema(huma.Registry) *huma.Schema {
	schema := &huma.Schema{Type: huma.TypeString}
	for _, kind := range []Kind{
		Ready,
		Question, Approval, Review, Blocked, ChainStopped, BudgetWarning, BudgetStop, AllowanceStop, Undelivered, NoRunner, Quarantine,
		HostRefused, NoCredit, CallFailed, Forge, RoutineFailed, Pick, Evaluation, Test,
	} {
		schema.Enum = append(schema.Enum, string(kind))
	}
	schema.PrecomputeMessages()
	return schema
}

// dismissible is false for questions and approvals, since an agent is waiting for the decision, and for work that
// waits to be merged or discarded.
func (k Kind) dismissible() bool { return k != Question && k != Approval && k != Ready }

const (
	maxTitleBytes  = 300
	maxDetailBytes = 2000
)

// Notice is an inbox item that needs a person's attention.
type Notice struct {
	ID          string    `json:"id"`
	CompanyID   string    `json:"companyId"`
	Kind        Kind      `json:"kind"`
	SubjectID   string    `json:"subjectId" doc:"The interaction, approval, issue, run, budget, allowance, agent, connection, forge or host that it is about"`
	IssueID     *string   `json:"issueId"`
	Title       string    `json:"title" doc:"Plain text, which may hold an agent's words, as may the detail"`
	Detail      string    `json:"detail"`
	Command     string    `json:"command" doc:"The command that deals with it"`
	Dismissible bool      `json:"dismissible"`
	Dismissed   bool      `json:"dismissed"`
	CreatedAt   time.Time `json:"createdAt"`

	Work *FinishedWork `json:"work,omitempty" doc:"Set in the inbox, if it is about finished work that is not merged"`
}

// Draft is a notice to raise.
type Draft struct {
	// ID is made by Raise, unless the command has to name the notice.
	ID        string
	CompanyID string
	Kind      Kind
	SubjectID string
	// The notice is deleted when the issue, approval or budget named here is deleted. Each is optional.
	IssueID, ApprovalID, BudgetID string
	Title, Detail                 string
	// Command is meant to be pasted into a shell, so it must never contain text from a user or an agent.
	Command string
	// Quiet keeps the notice from webhooks.
	Quiet bool
}

// Raise adds a notice and queues its webhook deliveries. It does nothing if the subject already has an uncleared notice of
// that kind.
func Raise(ctx context.Context, tx *store.Tx, d Draft) error {
	row := db.Notice{
		ID: cmp.Or(d.ID, store.NewID()), CompanyID: d.CompanyID, Kind: string(d.Kind), SubjectID: d.SubjectID,
		Command: d.Command, CreatedAt: tx.Now,
		IssueID: ptr.NonZero(d.IssueID), ApprovalID: ptr.NonZero(d.ApprovalID), BudgetID: ptr.NonZero(d.BudgetID),
		Title:  stringx.Clip(strings.Join(strings.Fields(stringx.Storable(d.Title)), " "), maxTitleBytes),
		Detail: stringx.Clip(strings.TrimSpace(stringx.Storable(d.Detail)), maxDetailBytes),
	}
	if inserted, err := tx.InsertNotice(ctx, db.InsertNoticeParams(row)); inserted == 0 || d.Quiet || err != nil {
		return err
	}
	hooks, err := tx.ListEnabledWebhooks(ctx, d.CompanyID)
	for i := 0; i < len(hooks) && err == nil; i++ {
		// Nearly every task ends as ready, so a webhook gets that kind only if it names it.
		if kinds := strings.Fields(hooks[i].Kinds); len(kinds) == 0 && d.Kind != Ready || slices.Contains(kinds, row.Kind) {
			_, err = Send(ctx, tx, hooks[i].ID, View(row))
		}
	}
	return err
}

// Clear removes a subject's notices of the given kinds, once their cause is resolved.
func Clear(ctx context.Context, tx *store.Tx, subjectID string, kinds ...Kind) (err error) {
	for i := 0; i < len(kinds) && err == nil; i++ {
		err = tx.DeleteNotice(ctx, subjectID, string(kinds[i]))
	}
	return err
}

// ClearOnIssue removes all of an issue's notices of the given kind, whatever their subjects are.
func ClearOnIssue(ctx context.Context, tx *store.Tx, issueID string, kind Kind) error {
	return tx.DeleteIssueNotices(ctx, &issueID, string(kind))
}

// DeliveryJob is the job that sends one notice to one webhook.
type DeliveryJob struct {
	DeliveryID string `json:"deliveryId"`
}

// Kind names the job.
func (DeliveryJob) Kind() string { return "webhook_delivery" }

// Send queues a notice for a webhook.
func Send(ctx context.Context, tx *store.Tx, webhookID string, n Notice) (db.WebhookDelivery, error) {
	row, err := tx.InsertWebhookDelivery(ctx, db.InsertWebhookDeliveryParams{
		ID: store.NewID(), WebhookID: webhookID, Kind: string(n.Kind), Notice: jsonx.Encode(n), Now: tx.Now,
	})
	if err != nil {
		return row, err
	}
	return row, tx.Enqueue(ctx, DeliveryJob{row.ID}, &river.InsertOpts{Queue: store.QueueOutside})
}

// View converts a row to a Notice.
func View(row db.Notice) Notice {
	return Notice{
		ID: row.ID, CompanyID: row.CompanyID, Kind: Kind(row.Kind),
		SubjectID: row.SubjectID, IssueID: row.IssueID, Title: row.Title, Detail: row.Detail,
		Command: row.Command, Dismissible: Kind(row.Kind).dismissible(), Dismissed: row.Dismissed, CreatedAt: store.Time(row.CreatedAt),
	}
}
