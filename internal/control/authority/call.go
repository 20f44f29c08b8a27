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

// call is one tool call that has passed the binding and the mode.
type call struct {
	// actor is the run, with no claim: what it reads leaves no receipt.
	actor     control.Actor
	claim     control.IdempotencyKey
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
	return call{actor: actor, arguments: arguments, claim: control.IdempotencyKey{
		Scope: control.RunScope(in.RunID), Key: in.CallID, Digest: digest, Name: in.Name, Status: http.StatusOK, Limit: a.MaxReceipts,
	}}, nil
}

// claimant is the run as the maker of this call's one mutation.
func (c call) claimant() control.Actor {
	actor := c.actor
	actor.Idempotency = &c.claim
	return actor
}

// mutate runs fn on the run's own task, once, and keeps what it returns as the receipt.
func mutate[T any](ctx context.Context, s *store.Store, c call, fn func(context.Context, *store.Tx, db.Issue) (T, error)) (T, error) {
	return control.Write(ctx, s, c.claimant(), c.actor.CompanyID, func(ctx context.Context, tx *store.Tx) (none T, err error) {
		task, err := tx.GetIssue(ctx, c.actor.Run.IssueID)
		if err != nil {
			return none, err
		}
		return fn(ctx, tx, task)
	})
}

// task is the company's task that an argument names, or else the run's own.
func (c call) task(ctx context.Context, q *db.Queries, id string) (db.Issue, error) {
	return issue.Referenced(ctx, q, c.actor.CompanyID, "taskId", cmp.Or(id, c.actor.Run.IssueID))
}

// ownOrChild is task for the tools that schedule work, which reach only the run's task and its sub-tasks.
func (c call) ownOrChild(ctx context.Context, tx *store.Tx, id string) (db.Issue, error) {
	task, err := c.task(ctx, tx.Queries, id)
	if err == nil && !issue.Owns(c.actor, task) {
		err = fault.New(fault.LifecycleRestricted, "taskId is neither your task nor one of its sub-tasks; ask for the change in a comment")
	}
	return task, err
}

// inToolTerms renames the API's field in an error to the tool's argument.
func inToolTerms(err error) error {
	if err == nil || fault.Is(err, fault.Internal) {
		return err
	}
	return fault.New(fault.From(err).Code, "%s", strings.ReplaceAll(err.Error(), "blockedByIssueIds", "blockedByTaskIds"))
}
