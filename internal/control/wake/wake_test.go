package wake

import (
	"testing"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/store/db"
)

func TestOnlyACommentOrAnAnswerIsMereNews(t *testing.T) {
	for want, reasons := range map[bool][]Reason{
		true:  {Comment, Answer},
		false: {Assigned, Mention, Decided, Reopened, BlockersDone, ChildrenClosed, Resumed},
	} {
		for _, reason := range reasons {
			if got := reason.OnlyForUnread(); got != want {
				t.Errorf("%s: OnlyNews() = %t, want %t", reason, got, want)
			}
		}
	}
}

func TestWhatWakesNobody(t *testing.T) {
	dev := new("dev")
	open := db.Issue{ID: "EX-1", AssigneeAgentID: dev, Status: enum.IssueTodo}
	for name, c := range map[string]struct {
		actor  control.Actor
		issue  db.Issue
		reason Reason
	}{
		"no assignee":                 {control.System, db.Issue{Status: enum.IssueTodo}, Comment},
		"an issue in the backlog":     {control.System, db.Issue{AssigneeAgentID: dev, Status: enum.IssueBacklog}, Assigned},
		"a done issue":                {control.System, db.Issue{AssigneeAgentID: dev, Status: enum.IssueDone}, Comment},
		"a cancelled issue":           {control.System, db.Issue{AssigneeAgentID: dev, Status: enum.IssueCancelled}, Comment},
		"a contained run":             {control.Actor{AgentID: "lead", Run: &control.Binding{Contained: true}}, open, Assigned},
		"an agent mentions itself":    {control.Actor{AgentID: "dev"}, open, Mention},
		"a run acts on its own issue": {control.Actor{AgentID: "dev", Run: &control.Binding{IssueID: "EX-1"}}, open, Comment},
	} {
		t.Run(name, func(t *testing.T) {
			// There is no transaction, so an attempt to store a wake panics.
			defer func() {
				if failure := recover(); failure != nil {
					t.Errorf("it tried to wake the agent: %v", failure)
				}
			}()
			if err := Assignee(t.Context(), nil, c.actor, c.issue, c.reason); err != nil {
				t.Error(err)
			}
		})
	}
}
