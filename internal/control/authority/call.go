package authority

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"unicode"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
	"github.com/belay/belay/internal/wire"
)

// call is a tool call that has passed the checks of the run's binding and work mode.
type call struct {
	// actor is the run without an idempotency key, so reads made with it store no receipt. Mutations use actorWithKey.
	actor     control.Actor
	key       control.IdempotencyKey
	arguments json.RawMessage
}

func (a *Authority) newCall(actor control.Actor, in wire.ToolCall) (call, error) {
	if in.CallID == "" || len(in.CallID) > control.MaxKeyBytes || strings.ContainsFunc(in.CallID, unicode.IsControl) {
		return call{}, fault.New(fault.Invalid, "callId must be 1 to %d printable characters", control.MaxKeyBytes)
	}
	arguments := json.RawMessage(bytes.TrimSpace(in.Arguments))
	if len(arguments) == 0 || string(arguments) == "null" {
		arguments = json.RawMessage("{}")
	}
	if err := jsonx.Check("arguments", arguments); err != nil {
		return call{}, err
	}
	digest, err := manifest.DigestOf(struct {
		Tool      string          `json:"tool"`
		Arguments json.RawMessage `json:"arguments"`
	}{in.Name, arguments})
	if err != nil {
		return call{}, fault.New(fault.Invalid, "arguments must be JSON in which no number is out of range")
	}
	return call{actor: actor, arguments: arguments, key: control.IdempotencyKey{
		Scope: control.RunScope(in.RunID), Key: in.CallID, Digest: digest, Name: in.Name, Status: http.StatusOK, Limit: a.MaxReceipts,
	}}, nil
}

// actorWithKey returns the run's actor with this call's idempotency key, for the call's single mutation.
func (c call) actorWithKey() control.Actor {
	actor := c.actor
	actor.Idempotency = &c.key
	return actor
}

// mutate runs fn on the run's own task in a write transaction, at most once per call id, and stores its result as the receipt.
func mutate[T any](ctx context.Context, s *store.Store, c call, fn func(context.Context, *store.Tx, db.Issue) (T, error)) (T, error) {
	return control.Write(ctx, s, c.actorWithKey(), c.actor.CompanyID, func(ctx context.Context, tx *store.Tx) (none T, err error) {
		task, err := tx.GetIssue(ctx, c.actor.Run.IssueID)
		if err != nil {
			return none, err
		}
		return fn(ctx, tx, task)
	})
}

// task returns the task with the given id if the run reaches it, or the run's own task if id is empty.
func (c call) task(ctx context.Context, q *db.Queries, id string) (db.Issue, error) {
	return issue.Referenced(ctx, q, c.actor, c.actor.CompanyID, "taskId", cmp.Or(id, c.actor.Run.IssueID))
}

// ownOrChild is like task, but allows only the run's own task and its sub-tasks. The tools that schedule work use it.
func (c call) ownOrChild(ctx context.Context, tx *store.Tx, id string) (db.Issue, error) {
	task, err := c.task(ctx, tx.Queries, id)
	if err == nil && !issue.Owns(c.actor, task) {
		err = fault.New(fault.LifecycleRestricted, "taskId is neither your task nor one of its sub-tasks; ask for the change in a comment")
	}
	return task, err
}

// inToolTerms rewrites an error message to use the tool's argument name in place of the API's field name.
func inToolTerms(err error) error {
	if err == nil || fault.Is(err, fault.Internal) {
		return err
	}
	return fault.New(fault.From(err).Code, "%s", strings.ReplaceAll(err.Error(), "blockedByIssueIds", "blockedByTaskIds"))
}
