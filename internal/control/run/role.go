package run

import (
	"context"
	"fmt"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/control/notice"
	"github.com/belay/belay/internal/control/wake"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// maxChain is how many runs in a row may trigger each other without a person or a routine being involved.
const maxChain = 10

// roleAndMode is the role and the work mode in which a wake's agent would run.
type roleAndMode struct {
	role enum.RunRole
	mode enum.WorkMode
}

// roleAndModeFor returns an empty role if the wake is obsolete. A mentioned agent that is not the assignee of an active
// issue is only consulted, and runs read-only.
func roleAndModeFor(w db.Wake, on db.Issue) roleAndMode {
	switch {
	case ptr.Value(on.AssigneeAgentID) == w.AgentID && !parked(on.Status):
		return roleAndMode{enum.RoleAssignee, on.WorkMode}
	case w.Reason == string(wake.Mention):
		return roleAndMode{enum.RoleConsulted, enum.ModeAsk}
	default:
		return roleAndMode{}
	}
}

// parked reports whether the status keeps the assignee from working: the issue is closed or in the backlog.
func parked(status enum.IssueStatus) bool { return status.Closed() || status == enum.IssueBacklog }

// hasWork reports whether the wake is worth a run. It also marks the issue as blocked if it has open blockers, and stops a
// chain that has reached maxChain.
func hasWork(ctx context.Context, tx *store.Tx, w db.Wake, on db.Issue, role enum.RunRole) (bool, error) {
	if role == "" {
		return false, nil
	}
	if w.Chain >= maxChain {
		return false, stopChain(ctx, tx, on, role)
	}
	if role == enum.RoleConsulted {
		return true, nil
	}
	news, err := tx.HasNews(ctx, on.ID)
	if news || err != nil || wake.Reason(w.Reason).OnlyForUnread() {
		return news, err
	}
	blocked, err := tx.HasOpenBlockers(ctx, on.ID)
	if blocked && err == nil {
		err = issue.Move(ctx, tx, control.System, on, enum.IssueBlocked)
	}
	return !blocked, err
}

var chainNotice = fmt.Sprintf("Agents have woken each other for %d runs in a row with no person taking part, "+
	"so the next run was not started. Comment to go on.", maxChain)

// stopChain reports that the chain of runs has reached maxChain, with a notice and a comment. For the assignee it also
// blocks the issue.
func stopChain(ctx context.Context, tx *store.Tx, on db.Issue, role enum.RunRole) error {
	latest, err := tx.ListLatestComments(ctx, on.ID, store.LastID, 1)
	if err == nil && role == enum.RoleAssignee {
		err = issue.Move(ctx, tx, control.System, on, enum.IssueBlocked)
	}
	if err == nil {
		err = issue.Notify(ctx, tx, on, notice.ChainStopped, "was stopped", chainNotice)
	}
	if err != nil || len(latest) > 0 && latest[0].Body == chainNotice {
		return err
	}
	if _, err := issue.Post(ctx, tx, control.System, on, chainNotice); err != nil {
		return err
	}
	return audit.Record(ctx, tx, control.System, issue.Subject(on), "chain_stopped", nil)
}
