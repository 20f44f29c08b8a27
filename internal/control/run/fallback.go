package run

import (
	"context"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/budget"
	"github.com/belay/belay/internal/control/notice"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/control/spend"
	"github.com/belay/belay/internal/control/wake"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
	"github.com/belay/belay/internal/wire"
)

// FirstChoice is the agent and the model that a fallback has taken the work over from.
type FirstChoice struct {
	AgentID   string       `json:"agentId"`
	AgentName string       `json:"agentName"`
	Model     string       `json:"model"`
	Cause     wire.Refusal `json:"cause,omitempty" enum:"overloaded,no_credit" doc:"Why it was refused. Absent for a rate limit or a spent quota"`
}

// InWords returns a phrase such as "dev (large), which was overloaded". It is empty for nil.
func (f *FirstChoice) InWords() string {
	if f == nil {
		return ""
	}
	name, state := f.AgentName, "out of quota"
	if f.Model != "" {
		name += " (" + f.Model + ")"
	}
	switch f.Cause {
	case wire.Overloaded:
		state = "overloaded"
	case wire.NoCredit:
		state = "out of credit"
	}
	return name + ", which was " + state
}

// usableFallbacks returns the entries of an agent's fallback that can work now, in their order.
func usableFallbacks(ctx context.Context, q *db.Queries, agentID string) (usable []org.Fallback, _ error) {
	agent, _, err := org.FindAgent(control.System, agentID)(ctx, q)
	if err != nil {
		return nil, err
	}
	for _, entry := range agent.Fallback {
		if entry.Agent == "" {
			if entry.Model != agent.Model {
				usable = append(usable, entry)
			}
			continue
		}
		other, err := q.GetAgent(ctx, entry.Agent)
		if ignoreMissing(err) != nil {
			return nil, err
		}
		if other.Status == enum.AgentActive {
			usable = append(usable, entry)
		}
	}
	return usable, nil
}

// prepareForRefusal returns the fallbacks that could take over from a refused run, which excludes agents whose budget is used up.
// If the run has spent nothing, it is first taken out of the count of runs, so that waiting uses up no limit.
func prepareForRefusal(ctx context.Context, tx *store.Tx, row db.Run, on db.Issue) (fallbacks []org.Fallback, _ error) {
	facts, err := factsOf(row)
	if err != nil {
		return nil, err
	}
	if facts.Cost == (spend.Cost{}) {
		if err := budget.Uncount(ctx, tx, row); err != nil {
			return nil, err
		}
	}
	usable, err := usableFallbacks(ctx, tx.Queries, wake.FirstChoice(row))
	if err != nil {
		return nil, err
	}
	for _, entry := range usable {
		if entry.Agent != "" {
			if holder, err := budget.FindExhausted(ctx, tx, scopeOf(on, entry.Agent)); err != nil {
				return nil, err
			} else if holder != nil {
				continue
			}
		}
		fallbacks = append(fallbacks, entry)
	}
	return fallbacks, nil
}

// notifyOfNoCredit tells a person if the run's agent is out of credit, unless the notice of its blocked issue says so already.
func notifyOfNoCredit(ctx context.Context, tx *store.Tx, row db.Run, result wire.Result, next outcome) error {
	if result.Quota == nil || result.Quota.Cause != wire.NoCredit || next.status == enum.IssueBlocked && row.Role == enum.RoleAssignee {
		return nil
	}
	agent, err := tx.GetAgent(ctx, row.AgentID)
	if err != nil {
		return err
	}
	return notice.Raise(ctx, tx, notice.Draft{
		CompanyID: row.CompanyID, Kind: notice.NoCredit, SubjectID: agent.ID, IssueID: row.IssueID, Command: "belay run show " + row.ID,
		Title:  "The agent " + agent.Name + " is out of credit",
		Detail: "Its model's vendor refuses work until someone adds credit to the account: " + result.Reason,
	})
}
