package control

import (
	"testing"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

func TestWhatNobodyHasPlacedIsHiddenFromAgents(t *testing.T) {
	unplaced := Actor{Type: ActorAgent, CompanyID: "acme"}
	agent, person := unplaced.WithReach(store.ReachOf(store.NoProject)), Actor{Type: ActorUser, CompanyID: "acme"}
	for name, check := range map[string]func(Actor) error{
		"a new kind":        func(a Actor) error { return a.Visible("novelty", "acme", nil) },
		"a new type of row": func(a Actor) error { return a.VisibleInReach(t.Context(), nil, "novelty", struct{}{}, "acme", nil) },
	} {
		if !fault.Is(check(agent), fault.NotFound) || check(person) != nil {
			t.Errorf("%s: an agent gets %v, and a person %v", name, check(agent), check(person))
		}
	}
	loose := func(a Actor) error { return a.VisibleInReach(t.Context(), nil, "issue", db.Issue{}, "acme", nil) }
	if loose(agent) != nil || !fault.Is(loose(unplaced), fault.NotFound) {
		t.Errorf("an issue with no project: an agent that reaches it gets %v, and one with no reach %v", loose(agent), loose(unplaced))
	}
}
