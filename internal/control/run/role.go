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

// maxChain is how many runs may follow from each other with no person or routine having a part.
const maxChain = 10

// part is the role and the mode in which a wake's agent would run.
type part struct {
	role enum.RunRole
	mode enum.WorkMode
}

// partFor has no role if the wake has lost its cause. A mention of anyone but the assignee of an
// open issue consults them, and they change nothing.
func partFor(w db.Wake, on db.Issue) part {
	switch {
	case ptr.Value(on.AssigneeAgentID) == w.AgentID && !parked(on.Status):
		return part{enum.RoleAssignee, on.WorkMode}
	case w.Reason == string(wake.Mention):
		return part{enum.RoleConsulted, enum.ModeAsk}
	default:
		return part{}
	}
}

// parked is true for the statuses in which a person has taken an issue away from its agent.
func parked(status enum.IssueStatus) bool { return status.Closed() || status == enum.IssueBacklog }

// hasWork is false when a provider would start for nothing. It marks an issue that has to wait as blocked.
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
