package workspace_test

import "testing"

func TestTheHooksThatLFSDropsInTheWorkingTreeAreNotWork(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.withLFS()
	// If the agent edits one of those hooks, the edit counts as its work and is delivered.
	f.run("git config core.hooksPath hooks; echo new >new.bin; git add new.bin; test -f hooks/post-commit; echo 'make test' >>hooks/pre-push")
	f.want("git diff --name-only main belay/ACME-1", "hooks/pre-push\nnew.bin")
}
