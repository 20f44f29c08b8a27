package clone

// prepare makes the clone ready for a run.
func (c *clone) prepare() {
	c.configure()
	clean := true
	if !c.Fresh {
		c.finishSetup(true)
		c.syncRefs()
		clean = c.commitWork()
		if clean {
			c.undoSetupEdits()
		}
	}
	head := c.tip()
	allMerged := head == c.Merged || c.Merged != "" && c.Merged == c.Remote && head == c.Published
	if clean && allMerged && c.try("reset", "--quiet", "--keep", c.Target) {
		head, c.Base, c.report.Restarted = c.Target, c.Target, true
	}
	c.report.Behind = !c.followRemote(head, clean)
	for _, member := range c.Team {
		c.try("update-ref", "refs/heads/"+member.Branch, member.Commit)
		merged := c.repo.Contains(c.ctx, c.ref(), member.Commit) ||
			clean && member.Merge && c.merge("Merge "+member.Branch+" into "+c.Branch, member.Commit)
		if !merged {
			c.report.Unmerged = append(c.report.Unmerged, member.Branch)
		}
	}
	c.updateSubmodules()
	c.export()
	c.markStart()
}

// followRemote brings in the commits that people pushed to the branch in the repository, and reports whether it succeeded.
func (c *clone) followRemote(head string, clean bool) bool {
	switch {
	case c.Remote == "" || c.Remote == c.Published || c.Remote == head || c.report.Restarted:
		return true
	case head == c.Published:
		// The clone has no unpushed commits, so reset to the repository's tip, even if its history was rewritten.
		return clean && c.try("reset", "--quiet", "--keep", c.Remote)
	}
	return c.repo.Contains(c.ctx, head, c.Remote) || clean && c.merge("Merge the commits added to "+c.Branch, c.Remote)
}

// merge merges commit into the branch and reports whether it succeeded. A merge with conflicts is aborted.
func (c *clone) merge(subject, commit string) bool {
	if c.try("merge", "--quiet", "--ff", "--no-edit", "--no-log", "--message", subject+"\n\n"+c.Trailers, commit) {
		return true
	}
	if exists(".git/MERGE_HEAD") {
		c.git("merge", "--abort")
	}
	return false
}

// tip returns the branch's tip in the clone, or the mirror's if the agent has deleted the branch.
func (c *clone) tip() string {
	if tip := c.repo.Commit(c.ctx, c.ref()); tip != "" {
		return tip
	}
	return c.Kept
}
