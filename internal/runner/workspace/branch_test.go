package workspace_test

import "testing"

func TestABranchThatTwoRunnersStartedKeepsTheStartOfTheOneThatDelivers(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	first := f.open()
	first.Close()
	// The server heard only from another runner, which started from a newer target.
	f.spec.Issue.BaseCommit = f.in(f.repo, "git commit -q --allow-empty -m three && git rev-parse HEAD")

	if again := f.run("echo work >c.txt"); again.BranchBase != first.BranchBase {
		t.Errorf("the branch is said to start at %s, want %s", again.BranchBase, first.BranchBase)
	}
}
