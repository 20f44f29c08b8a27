package connection

import (
	"context"
	"slices"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// toolDigest identifies what a standing approval covers: the service's address, the tool's definition, the credential's owner,
// and the rules that marked the call. So approving a destructive tool does not switch off a rule about its arguments.
func toolDigest(connectionID string, reach Reach, seenDigest, owner string, marking []Rule) string {
	return manifest.Digest(jsonx.Bytes([]any{connectionID, reach, seenDigest, owner, marking}))
}

// checkScope refuses a scope that the approval cannot have, or that the actor may not give.
func checkScope(actor control.Actor, row db.Approval, scope enum.ApprovalScope) error {
	switch call := callOf(row); {
	case scope == enum.ApproveCall:
	case row.ToolDigest == "":
		return fault.New(fault.Invalid, "this request can be approved only once; leave the scope out")
	case scope == enum.ApproveAlways && !call.AsUser && !actor.IsOwnerOrOperator():
		return fault.New(fault.Forbidden, "only an owner may approve a tool from now on; approve it for this issue")
	}
	return nil
}

// useStanding returns the id of an approval that covers each call of the tool, or "". It also marks the issue's approved calls
// of that tool as used, since the agent need not be told of them again.
func useStanding(ctx context.Context, tx *store.Tx, run control.Actor, digest string) (string, error) {
	standing, err := tx.GetStandingApproval(ctx, run.AgentID, digest, &run.Run.IssueID)
	if store.IsNoRows(err) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	unused, err := tx.ListUnusedApprovals(ctx, &run.Run.IssueID, run.AgentID)
	for i := 0; i < len(unused) && err == nil; i++ {
		if unused[i].ToolDigest == digest && unused[i].Status == enum.ApprovalApproved {
			err = markUsed(ctx, tx, run, unused[i])
		}
	}
	return standing.ID, err
}

// approveCovered approves the waiting requests that a new standing approval covers.
func approveCovered(ctx context.Context, tx *store.Tx, actor control.Actor, standing db.Approval) error {
	waiting, err := tx.ListPendingApprovalsOfTool(ctx, standing.RequestedByAgentID, standing.ToolDigest)
	for i := 0; i < len(waiting) && err == nil; i++ {
		if standing.Scope == enum.ApproveAlways || ptr.Value(waiting[i].IssueID) == ptr.Value(standing.IssueID) {
			_, err = storeDecision(ctx, tx, actor, waiting[i], enum.ApprovalApproved)
		}
	}
	return err
}

// Revoke ends a standing approval. Later calls of its tool ask again.
func (s *Service) Revoke(ctx context.Context, actor control.Actor, id string) (Approval, error) {
	return control.Change(ctx, s.Store, actor, find(actor, id), func(ctx context.Context, tx *store.Tx, row db.Approval) (Approval, error) {
		if row.Scope == enum.ApproveCall {
			return Approval{}, fault.New(fault.Conflict, "the approval covers no later call, so there is nothing to revoke")
		}
		row.Scope = enum.ApproveCall
		if err := tx.SetApprovalUsed(ctx, row.ID, true); err != nil {
			return Approval{}, err
		}
		return save(ctx, tx, actor, row, "revoked")
	})
}

// standingApprovals are an agent's approvals that cover later calls.
type standingApprovals []db.Approval

func (s standingApprovals) coverAlways(digest string) bool {
	return slices.ContainsFunc(s, func(a db.Approval) bool { return a.Scope == enum.ApproveAlways && a.ToolDigest == digest })
}
