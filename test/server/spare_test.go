package server_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/belay/belay/internal/runner/workspace"
	"github.com/belay/belay/internal/server"
	"github.com/belay/belay/internal/testenv"
	"github.com/belay/belay/internal/testenv/servertest"
)

func TestALargeRepositorysNextCloneIsMadeAheadUntilItIsCollectedOrItsProjectGoes(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	s := servertest.Start(t, "")
	home := string(s.Config.Home)
	repo := servertest.NewRepository(t)
	for i := range 5000 {
		servertest.WriteFile(t, filepath.Join(repo.Dir, fmt.Sprint("part-", i/100), fmt.Sprint(i)), "rope\n")
	}
	repo.Git("add", ".")
	repo.Git("commit", "--quiet", "--message", "Grow")
	acme := s.Company("Acme")
	project, agent := acme.Project("Large", M{"repository": repo.Dir}).ID(), acme.Agent("Ada", M{"command": []string{"true"}}).ID()
	var issues []string
	work := func() (spare os.FileInfo) {
		id := s.AwaitIssue(acme.Issue("Work", M{"projectId": project, "assigneeAgentId": agent}).ID()).ID()
		issues = append(issues, id)
		s.Await("the spare", func() bool { return fmt.Sprint(workspace.SpareIssues(home)) == "["+id+"]" })
		return statOnly(t, home, "spares/*/files")
	}

	spare := work()
	work()
	if !os.SameFile(spare, statOnly(t, home, "workspaces/"+issues[1]+"/*")) {
		t.Error("the second issue did not get the spare")
	}
	s.Await("gc to free the spare", func() bool {
		s.Post("/api/gc", M{}).OK()
		return len(workspace.SpareIssues(home)) == 0
	})

	work()
	for _, id := range issues {
		s.Delete("/api/issues/" + id).OK()
	}
	s.Delete("/api/projects/" + project).OK()
	s.Restart(func(c *server.Config) { c.SweepEvery = 100 * time.Millisecond })
	s.Await("the sweep to free the spare", func() bool {
		left, _ := os.ReadDir(filepath.Join(home, "spares"))
		return len(left) == 0
	})
}

func statOnly(t *testing.T, home, pattern string) os.FileInfo {
	t.Helper()
	found, _ := filepath.Glob(filepath.Join(home, pattern))
	if len(found) != 1 {
		t.Fatalf("%s matches %q, want one path", pattern, found)
	}
	info, err := os.Stat(found[0])
	if err != nil {
		t.Fatal(err)
	}
	return info
}
