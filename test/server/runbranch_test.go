package server_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/internal/testenv/servertest"
)

// untidyCheckout has staged, unstaged and untracked changes. The function describes its state.
func untidyCheckout(t *testing.T) (servertest.Repository, func() string) {
	r := servertest.NewRepository(t)
	servertest.WriteFile(t, filepath.Join(r.Dir, "README.md"), "staged\n")
	r.Git("add", "README.md")
	servertest.WriteFile(t, filepath.Join(r.Dir, "README.md"), "unstaged\n")
	servertest.WriteFile(t, filepath.Join(r.Dir, "draft"), "untracked\n")
	return r, func() string {
		return strings.Join([]string{
			r.Git("hash-object", ".git/index", ".git/HEAD", ".git/config", "README.md", "draft"),
			r.Git("rev-parse", "HEAD"), r.Git("--no-optional-locks", "status", "--porcelain"),
		}, "\n")
	}
}

func TestIssuesOnOneRepositoryGetCleanBranchesThatOutliveTheirWorkspaces(t *testing.T) {
	eachClimb(t, func(t *testing.T, c climb) {
		repository, state := untidyCheckout(t)
		before := state()
		wantChanges := func(branch, want string) {
			t.Helper()
			if got := repository.Git("diff", "--name-status", "main", branch); got != want {
				t.Errorf("%s changes %q, want %q", branch, got, want)
			}
		}
		project := M{"projectId": c.acme.Project("Site", M{"repository": repository.Dir}).ID()}
		first, second := c.ada.Assign("First", project), c.ada.Assign("Second", project)
		workspaces := map[string]string{}
		for _, p := range []*servertest.Puppet{c.ada.Next(), c.ada.Next()} {
			workspaces[p.Env["BELAY_ISSUE"]] = p.Must(`grep -qx hello README.md && echo work >"$BELAY_ISSUE" && pwd`)
			p.Exit(0)
		}
		c.settles(first, "done", "succeeded").
			Has(M{"0.branch": "belay/ACME-1", "0.delivery": "pushed", "0.baseCommit": repository.Git("rev-parse", "main")})
		c.settles(second, "done", "succeeded").Has(M{"0.branch": "belay/ACME-2", "0.headCommit": repository.Git("rev-parse", "belay/ACME-2")})
		wantChanges("belay/ACME-1", "A\tACME-1")
		wantChanges("belay/ACME-2", "A\tACME-2")

		delivered := repository.Git("rev-parse", "belay/ACME-1")
		if err := os.RemoveAll(workspaces["ACME-1"]); err != nil {
			t.Fatal(err)
		}
		c.comment(first, "One more thing.", "reopen")
		p := c.ada.Next()
		p.Must("cp ACME-1 more")
		p.Exit(0)
		c.settles(first, "done", "succeeded", "succeeded").Has(M{"1.branch": "belay/ACME-1", "1.baseCommit": delivered, "1.delivery": "pushed"})
		wantChanges("belay/ACME-1", "A\tACME-1\nA\tmore")

		if refs := repository.Git("for-each-ref", "--format=%(refname:short)"); refs != "belay/ACME-1\nbelay/ACME-2\nmain" {
			t.Errorf("the repository's refs are %q", refs)
		}
		if after := state(); after != before {
			t.Errorf("the user's checkout changed from\n%s\nto\n%s", before, after)
		}
	})
}
