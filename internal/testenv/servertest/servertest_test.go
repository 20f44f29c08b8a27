package servertest_test

import (
	"strings"
	"testing"

	"github.com/belay/belay/internal/testenv/servertest"
)

func TestMain(m *testing.M) { servertest.Main(m) }

func TestAPuppetTakesAnIssueToABranchThatOutlivesARestart(t *testing.T) {
	servertest.Each(t, func(t *testing.T, s *servertest.Server) {
		acme, repository := s.Company("Acme"), servertest.NewRepository(t)
		project := acme.Project("Site", servertest.M{"repository": repository.Dir})
		issue, p := acme.PuppetAgent("Ada", nil).Start("Leave a note", servertest.M{"projectId": project.ID()})
		if !strings.Contains(p.Prompt, "Leave a note") {
			t.Errorf("the prompt is %q", p.Prompt)
		}
		p.IgnoreSIGTERM()
		p.Must("echo tied in >note.txt")
		if output, status := p.Shell("echo no; exit 3"); output != "no\n" || status != 3 {
			t.Errorf("the shell gave %q and status %d", output, status)
		}
		p.Call("finish_task", servertest.M{"disposition": "done", "summary": "Noted."}).OK()
		p.Exit(0)
		s.AwaitRun(p.RunID).Has(servertest.M{"status": "succeeded", "delivery": "pushed"})

		s.Restart()
		s.AwaitIssue(issue.ID()).Has(servertest.M{"status": "done"})
		if note := repository.Git("show", "belay/ACME-1:note.txt"); note != "tied in" {
			t.Errorf("the branch holds %q", note)
		}
	})
}
