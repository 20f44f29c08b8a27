package clone

// prepare makes the clone ready for a run.
func (c *clone) prepare() {
	c.configure()
	tidy := true
	if !c.Fresh {
		c.finishSetup(true)
		c.showRefs()
		tidy = c.settle()
		if tidy {
			c.undoSetupEdits()
		}
	}
	head := c.tip()
	allMerged := head == c.Merged || c.Merged != "" && c.Merged == c.Remote && head == c.Published
	if tidy && allMerged && c.try("reset", "--quiet", "--keep", c.Target) {
		head, c.Base, c.report.Restarted = c.Target, c.Target, true
	}
	c.report.Behind = !c.follow(head, tidy)
	for _, member := range c.Team {
		c.try("update-ref", "refs/heads/"+member.Branch, member.Commit)
		merged := c.repo.Contains(c.ctx, c.ref(), member.Commit) ||
			tidy && member.Merge && c.merge("Merge "+member.Branch+" into "+c.Branch, member.Commit)
		if !merged {
			c.report.Unmerged = append(c.report.Unmerged, member.Branch)
		}
	}
	c.updateSubmodules()
	c.export()
	c.markStart()
}

// follow takes in what people did to the branch in the repository, and reports whether it could.
func (c *clone) follow(head string, tidy bool) bool {
	switch {
	case c.Remote == "" || c.Remote == c.Published || c.Remote == head || c.report.Restarted:
		return true
	case head == c.Published:
		// Nothing here is undelivered, so the repository is right even if its history was rewritten.
		return tidy && c.try("reset", "--quiet", "--keep", c.Remote)
	}
	return c.repo.Contains(c.ctx, head, c.Remote) || tidy && c.merge("Merge the commits added to "+c.Branch, c.Remote)
}

// merge undoes a merge that has conflicts.
func (c *clone) merge(subject, commit string) bool {
	if c.try("merge", "--quiet", "--ff", "--no-edit", "--no-log", "--message", subject+"\n\n"+c.Trailers, commit) {
		return true
	}
	if exists(".git/MERGE_HEAD") {
		c.git("merge", "--abort")
	}
	return false
}

// tip is the branch's commit in the clone. The agent may have deleted the branch.
func (c *clone) tip() string {
	if tip := c.repo.Commit(c.ctx, c.ref()); tip != "" {
		return tip
	}
	return c.Kept
}
