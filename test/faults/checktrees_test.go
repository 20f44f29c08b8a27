//go:build integration && linux

package faults

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// git runs git in one of the two repositories, outside the machines, whose disks may be full.
func (c *campaign) git(repository string, args ...string) (string, error) {
	return output(c.command(&c.desk, nil, "git", append([]string{"-C", repository}, args...)...))
}

// refresh brings the campaign's copy of the forge's repository up to date. It keeps the commits of branches that are gone.
func (c *campaign) refresh(repository string) {
	if repository != c.company.forgeCopy {
		return
	}
	c.fetching.Lock()
	defer c.fetching.Unlock()
	c.need(c.poll(patience, func() error { // a branch may move or go during the fetch
		remote := c.forge.repo.DirectRemote(c.forge.person)
		_, err := c.git(repository, "-c", "gc.auto=0", "fetch", "--quiet", remote, "+refs/heads/*:refs/heads/*")
		return err
	}))
}

// checkTree compares the files that a done issue's check saw with those of its branch, and notes the branch's tip for later checks.
func (c *campaign) checkTree(on shownIssue, repository string) {
	c.refresh(repository)
	tip, err := c.git(repository, "rev-parse", "--verify", "refs/heads/"+on.Branch)
	if err != nil {
		c.violated("checked tree", "%s is done, and has no branch: %v", on.Identifier, err)
		return
	}
	tree, err := c.git(repository, "rev-parse", tip+"^{tree}")
	c.need(err)
	c.update(func() { c.task(on.Identifier).tip = tip })
	if on.HeadCommit != tip || on.CheckResult.Commit != tip || on.CheckResult.Status != "passed" {
		c.violated("checked tree", "%s is at %s, and Belay shows %+v", on.Branch, tip, on)
	}
	type run struct {
		ID, Status string
		Check      struct{ Commit, Output string }
	}
	var checked []string
	for _, r := range get[[]run](c, "/api/companies/"+c.company.id+"/runs?limit=500&issueId="+on.ID) {
		if r.Status == "succeeded" && r.Check.Commit == on.CheckResult.Commit {
			checked = append(checked, strings.TrimSpace(get[run](c, "/api/runs/"+r.ID).Check.Output))
		}
	}
	if len(checked) == 0 || slices.ContainsFunc(checked, func(seen string) bool { return seen != tree }) {
		c.violated("checked tree", "%s has the tree %s, and its check saw %q", on.Branch, tree, checked)
	}
}

// checkUnmergedTrees checks the done issues that still have their branches, now that no runner can push any more.
func (c *campaign) checkUnmergedTrees() {
	for project, repository := range c.company.repositories() {
		for _, on := range get[[]shownIssue](c, "/api/companies/"+c.company.id+"/issues?limit=500&status=done&projectId="+project) {
			if on.Merged == nil {
				c.checkTree(on, repository)
			}
		}
	}
}

// checkMerges checks that main moved once for each merged issue, to a tree that was checked, and holds all the work that was merged.
func (c *campaign) checkMerges(b database) {
	list, err := os.ReadFile(c.checkedTreesFile())
	c.need(err)
	trees, err := c.git(c.company.repository, "log", "--walk-reflogs", "--format=%T", "main")
	c.need(err)
	for tree := range strings.FieldsSeq(trees) {
		if !strings.Contains(string(list), tree) {
			c.violated("checked tree", "main was moved to the tree %s, which no check saw", tree)
		}
	}
	for project, repository := range c.company.repositories() {
		c.refresh(repository)
		merged := rows[string](b, `SELECT identifier FROM issues WHERE merged <> '' AND project_id = '`+project+`'`)
		if moves := len(strings.Fields(trees)); repository == c.company.repository && moves != len(merged) {
			c.violated("once", "main moved %d times for the merges of %q", moves, merged)
		}
		for _, identifier := range merged {
			want, _ := c.git(repository, "show", c.task(identifier).tip+":"+trailFile(identifier))
			if got, err := c.git(repository, "show", "main:"+trailFile(identifier)); got != want || err != nil {
				c.violated("acknowledged", "%s is merged, and main has %q of its %q (%v)", identifier, got, want, err)
			}
		}
	}
}

// checkCollection checks that a merged issue's workspace and branch are freed, unless they hold work that is nowhere else.
// checkBranches finds what was freed too early.
func (c *campaign) checkCollection() {
	type item struct{ Issue, Name, Reason string }
	reasons := map[string]string{}
	for _, runner := range decode[[]struct{ Items []item }](c, c.insist(order{Path: "/api/gc", Body: "{}"}).Body) {
		for _, kept := range runner.Items {
			reasons[kept.Name] = kept.Reason
		}
	}
	for _, on := range get[[]shownIssue](c, "/api/companies/"+c.company.id+"/issues?limit=500&status=done") {
		if on.Merged == nil {
			continue
		}
		var kept bool
		for _, m := range c.machines() {
			folder := m.path("workspaces", on.ID)
			if left, _ := filepath.Glob(folder + "/*"); len(left) == 0 {
				continue
			}
			kept = true
			if reason := reasons[folder]; !strings.Contains(reason, "only copy") && !strings.Contains(reason, "does not have all its work") {
				c.violated("nothing left", "%s is merged, and %s is kept: %q", on.Identifier, folder, reason)
			}
		}
		if _, err := c.git(c.company.repository, "rev-parse", "--verify", "refs/heads/"+on.Branch); err == nil && !kept {
			c.violated("nothing left", "%s is merged, and its branch is kept: %q", on.Identifier, reasons[on.Branch])
		}
	}
}
