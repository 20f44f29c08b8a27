package connection

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/wake"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
	"github.com/belay/belay/internal/stringx"
)

const (
	kindHireAgent = "hire_agent"
	kindToolCall  = "tool_call"
	// maxPending limits the pending approvals of one issue, so that it cannot flood the inbox.
	maxPending = 50
	// maxApprovedBytes limits the arguments of a call that needs approval, since a person must read them and a later prompt
	// repeats them.
	maxApprovedBytes = 256 << 10
)

// ToolCall is the call that an approval covers.
type ToolCall struct {
	ConnectionID string          `json:"connectionId"`
	Tool         string          `json:"tool"`
	Arguments    json.RawMessage `json:"arguments"`
	// ForUserID is the run's responsible person, and AsUser whether the call uses that person's credential.
	ForUserID *string `json:"forUserId"`
	AsUser    bool    `json:"asUser"`
}

// callDigest identifies exactly what is approved: the service's address, the tool's definition, the credential's owner and
// the arguments, with the content of the files that they name.
func (p *Permit) callDigest(arguments json.RawMessage, files map[string][]byte) (string, error) {
	parsed, err := parseExactly(arguments)
	covered := []any{p.row.ID, p.config.Reach, p.seenDigest, p.owner, parsed}
	for _, path := range slices.Sorted(maps.Keys(files)) {
		covered = append(covered, manifest.Digest(files[path]))
	}
	return manifest.Digest(jsonx.Bytes(covered)), err
}

func (p *Permit) toolDigest() string {
	return toolDigest(p.row.ID, p.config.Reach, p.seenDigest, p.owner, p.marking)
}

// Approve returns the id of a standing approval of the tool, or consumes the approval for exactly this call. It runs in the
// transaction that stores the call's receipt. If there is no approval, it creates a request and returns a refusal; the caller
// must still commit, to keep that request.
func (p *Permit) Approve(
	ctx context.Context, tx *store.Tx, run control.Actor, arguments json.RawMessage, files map[string][]byte,
) (approvalID string, refusal, err error) {
	digest, err := p.callDigest(arguments, files)
	if err != nil {
		return "", nil, err
	}
	row, err := tx.GetUnusedApproval(ctx, &run.Run.IssueID, run.AgentID, digest)
	isNew := store.IsNoRows(err)
	if err != nil && !isNew {
		return "", nil, err
	}
	if row.Status != enum.ApprovalRejected {
		if standing, err := useStanding(ctx, tx, run, p.toolDigest()); standing != "" || err != nil {
			return standing, nil, err
		}
	}
	switch {
	case isNew:
		return p.request(ctx, tx, run, digest, arguments)
	case row.Status == enum.ApprovalPending:
		return "", p.required(row.ID), nil
	case row.Status == enum.ApprovalRejected:
		refusal = fault.New(fault.ApprovalRejected, "a person rejected this call; do not repeat it, and read the task's comments for why")
	}
	return row.ID, refusal, markUsed(ctx, tx, run, row)
}

func (p *Permit) request(
	ctx context.Context, tx *store.Tx, run control.Actor, digest string, arguments json.RawMessage,
) (_ string, refusal, err error) {
	if len(arguments) > maxApprovedBytes {
		return "", fault.New(fault.TooLarge, "a call that needs approval may have %d KiB of arguments; split it", maxApprovedBytes>>10), nil
	}
	open, err := tx.ListUnusedApprovals(ctx, &run.Run.IssueID, run.AgentID)
	if err != nil {
		return "", nil, err
	}
	if len(slices.DeleteFunc(open, func(a db.Approval) bool { return a.Status != enum.ApprovalPending })) >= maxPending {
		return "", fault.New(fault.LimitReached, "%d calls of this task wait for approval already; stop until a person has decided",
			maxPending), nil
	}
	asked, err := save(ctx, tx, run, db.Approval{
		ID: store.NewID(), CompanyID: run.CompanyID, Kind: kindToolCall, Status: enum.ApprovalPending,
		Summary: p.ExposedName + " " + stringx.Clip(string(arguments), 200), CallDigest: digest,
		Scope: enum.ApproveCall, ToolDigest: p.toolDigest(),
		ToolCall: jsonx.Encode(ToolCall{p.row.ID, p.ExposedName, arguments, run.Responsible(), p.config.CredentialPolicy == PerUser}),
		IssueID:  &run.Run.IssueID, RunID: run.Run.ID, RequestedByAgentID: run.AgentID, CreatedAt: tx.Now,
	}, "requested")
	return "", p.required(asked.ID), err
}

func (p *Permit) required(approvalID string) error {
	return fault.New(fault.ApprovalRequired, "%s, so a person must approve these exact arguments. They have been asked. "+
		"Do what else you can and then stop, with no report; you are woken with the decision", p.Approval).With(struct {
		ApprovalID string `json:"approvalId"`
	}{approvalID})
}

// markUsed marks an approval as used. If the run has now acted on every approval that was decided while it was running,
// markUsed also deletes the wake that those decisions created.
func markUsed(ctx context.Context, tx *store.Tx, run control.Actor, row db.Approval) error {
	if err := tx.SetApprovalUsed(ctx, row.ID, true); err != nil {
		return err
	}
	left, err := tx.ListUnusedApprovals(ctx, row.IssueID, run.AgentID)
	if err != nil || slices.ContainsFunc(left, func(a db.Approval) bool { return a.DecidedAt >= run.Run.StartedAt }) {
		return err
	}
	assignee := cmp.Or(run.Run.StandsInFor, run.AgentID)
	if waiting, err := tx.GetWake(ctx, *row.IssueID, assignee); err != nil || waiting.Reason != string(wake.Decided) {
		if store.IsNoRows(err) {
			return nil
		}
		return err
	}
	return tx.DeleteWake(ctx, *row.IssueID, assignee)
}

// DecidedCalls returns lines for a run's prompt about the approvals that its agent has not yet acted on.
func DecidedCalls(ctx context.Context, q *db.Queries, issueID, agentID string) (lines []string, err error) {
	rows, err := q.ListUnusedApprovals(ctx, &issueID, agentID)
	for _, row := range slices.Backward(rows) {
		if call := callOf(row); call != nil {
			lead := map[enum.ApprovalStatus]string{
				enum.ApprovalPending: "This call of " + call.Tool + " still waits for approval:",
				enum.ApprovalApproved: "A person approved one call of " + call.Tool +
					". It has not been made: make it now, with exactly these arguments:",
				enum.ApprovalRejected: "A person rejected this call of " + call.Tool + ". Do not make it:",
			}[row.Status]
			if row.Scope != enum.ApproveCall {
				lead = "A person approved " + call.Tool + " for this task, with any arguments. This call has not been made:"
			}
			lines = append(lines, lead+"\n"+stringx.Fence(string(call.Arguments)))
		}
	}
	return lines, err
}

func callOf(row db.Approval) *ToolCall {
	call, _ := jsonx.Decode[*ToolCall](row.ToolCall) // nil for a hire
	return call
}
