//go:build integration

package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/internal/control/issue"
)

func TestATaskTakesItsFilesAndFolderAndIsListedWithItsResult(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	u.commit("pkg/api/api.txt", "api\n")
	u.dir = filepath.Dir(u.write(filepath.Join(u.repo, "pkg/api/new/note.txt"), "left\n"))
	u.script("true", "--attach", "gone.txt").wantOneLine(1, "gone.txt")
	u.script(`grep -qx pkg/api && cat "$BELAY_INPUTS"/attachments/* >>read.txt`, "--attach", "note.txt", "--effort", "high", "--detach").
		want(0, "the folder pkg/api.", "belay run logs -f TASK-1")
	u.belay("run", "logs", "-f", "TASK-1").want(0)
	u.belay("run", "show", "TASK-1").want(0, "high")
	u.belay("do", "--issue", "TASK-1", "again", "--attach", u.write(u.path("more.txt"), "right\n")).want(0)
	list := strings.Join(strings.Fields(u.belay("issue", "list").want(0).stdout), " ")
	if !strings.Contains(list, "TASK-1 done not run 1 file +3 -0 repo") {
		t.Errorf("the list: %s", list)
	}
	u.belay("issue", "show", "TASK-1").want(0, "not yet", "1 file +3 -0", "pkg/api")
	u.belay("usage", "--by", "issue").want(0, "TASK-1")

	added := decode[issue.Issue](u.belay("issue", "add", "Later", "--json").want(0))
	if added.ProjectID == nil || added.Folder != "pkg/api" {
		t.Errorf("the issue has the project %v and the folder %q", added.ProjectID, added.Folder)
	}
	equal(t, "the project", decode[issue.Issue](u.belay("issue", "add", "Apart", "--project", "", "--json").want(0)).ProjectID, nil)
}

func TestAPlanIsAcceptedAndAFailedCheckIsNoSuccess(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	u.script("echo 1 >>one", "--mode", "planning", "--check", "false").want(0, "belay issue accept TASK-1")
	u.belay("do", "--issue", "TASK-1", "implement it").wantOneLine(2, "--mode standard")
	u.belay("issue", "accept", "TASK-1").want(0, "Accepted the plan")
	u.belay("do", "--issue", "TASK-1", "go on").want(1, "its check keeps failing")
	runs := u.belay("run", "list").want(0, "check failed").stdout
	equal(t, "the successes", strings.Count(runs, "succeeded"), 1)
	u.belay("run", "show", "TASK-1").want(0, "check failed")

	u.belay("agent", "add", "spare", "--", "true").want(0)
	u.belay("agent", "add", "dev", "--fallback", "small").wantOneLine(2, "model:NAME")
	u.belay("agent", "add", "dev", "--fallback", "model:a:b", "--fallback", "agent:spare", "--repository-config=false").want(0)
	u.belay("agent", "show", "dev").want(0, "model:a:b, agent:spare")
}
