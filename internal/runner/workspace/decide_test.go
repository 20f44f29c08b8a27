package workspace

import "testing"

func TestPushedCommitsAreDroppedOnlyIfMergedOrGivenUpByTheAgent(t *testing.T) {
	for name, c := range map[string]struct {
		state deliveryState
		want  deliveryAction
	}{
		"no work and no branch":        {deliveryState{empty: true, finished: true}, sendNothing},
		"first work":                   {deliveryState{}, advanceBranch},
		"more work":                    {deliveryState{pushed: true, contained: true}, advanceBranch},
		"a finished rebase":            {deliveryState{pushed: true, agentsOwn: true, finished: true}, replaceBranch},
		"an unfinished rebase":         {deliveryState{pushed: true, agentsOwn: true}, holdUnfinished},
		"a rebase over another's work": {deliveryState{pushed: true, finished: true}, holdDiverged},
		"new work after a merge":       {deliveryState{pushed: true, merged: true}, replaceBranch},
		"no work after a merge":        {deliveryState{pushed: true, merged: true, empty: true, hasProblems: true}, deleteBranch},
		"all taken back":               {deliveryState{pushed: true, empty: true, agentsOwn: true, finished: true}, deleteBranch},
		"all gone, with a problem": {
			deliveryState{pushed: true, empty: true, agentsOwn: true, finished: true, hasProblems: true}, holdUnfinished,
		},
		"another's work taken back": {deliveryState{pushed: true, empty: true, finished: true}, holdDiverged},
	} {
		if got := decideDelivery(c.state); got != c.want {
			t.Errorf("%s: action %d, want %d", name, got, c.want)
		}
	}
}
