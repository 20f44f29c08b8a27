package pull

import "testing"

func TestADraftStateIsKeptOnlyIfAPersonSetIt(t *testing.T) {
	for name, c := range map[string]struct {
		known                 descriptionState
		onForge, wanted, sets bool
	}{
		"the issue is done":                      {descriptionState{Draft: true}, true, false, true},
		"a person made it a draft":               {descriptionState{}, true, false, false},
		"Belay made it a draft, with no answer":  {descriptionState{DraftInDoubt: true}, true, false, true},
		"Belay made it ready, with no answer":    {descriptionState{Draft: true, DraftInDoubt: true}, false, true, true},
		"the unanswered change is the right one": {descriptionState{DraftInDoubt: true}, true, true, false},
	} {
		if got := c.known.setsDraft(c.onForge, c.wanted); got != c.sets {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
