package workspace

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/belay/belay/internal/runner/workspace/merge"
	"github.com/belay/belay/internal/wire"
)

// upstreamLimit is the timeout for fetching a base branch from the source's own remote. The run continues if that fetch fails.
const upstreamLimit = time.Minute

// branch is what the mirror knows of an issue's branch. The fields after the two names are commit ids.
type branch struct {
	name, targetName string
	// base is the commit that the branch started from. target is the tip of the target branch, or empty if that does not exist.
	base, target string
	// local is the branch's tip in the mirror. remote is its tip in the source, or empty if the source has no such branch.
	local, remote string
	// published is the last tip of the branch in the source that the clone has merged or pushed.
	published string
	// merged is a tip of the branch that is known to be merged into the target.
	merged string
}

// refs returns the refs that record the branch in the mirror, with their values.
func (b branch) refs() map[string]string {
	return map[string]string{localRefs + b.name: b.local, baseRefs + b.name: b.base, publishedRefs + b.name: b.published}
}

// knownBranch reads the mirror's record of an issue's branch, and changes nothing. The name is empty if there is no branch yet.
func (m *mirror) knownBranch(ctx context.Context, issue wire.Issue, project wire.Project) branch {
	// Fall back on the name in the mirror, in case a run chose one but was killed before it reported it.
	b := branch{name: cmp.Or(issue.Branch, strings.TrimPrefix(m.refs[issueRefs+issue.ID], localRefs))}
	b.targetName = m.findTarget(ctx, issue, project)
	if b.targetName != b.name { // a branch that is its own target would always count as merged
		b.target = m.refs[sourceRefs+b.targetName]
	}
	b.local, b.remote, b.published = m.refs[localRefs+b.name], m.refs[sourceRefs+b.name], m.refs[publishedRefs+b.name]
	b.base = cmp.Or(issue.BaseCommit, m.refs[baseRefs+b.name])
	return b
}

// mergeOf describes the branch for package merge. Head is the last delivered tip, even if the branch was since deleted.
func (b branch) mergeOf(issue wire.Issue) merge.Branch {
	return merge.Branch{
		Identifier: issue.Identifier, Title: issue.Title, Base: b.base, Head: cmp.Or(b.remote, issue.HeadCommit, b.published),
		TargetBranch: b.targetName, Target: b.target,
	}
}

// branchFor finds the issue's branch, or names and starts one. The mirror must be locked and up to date.
func (m *mirror) branchFor(ctx context.Context, spec Spec) (b branch, err error) {
	issue := spec.Issue
	b = m.knownBranch(ctx, issue, spec.Project)
	if b.name == "" {
		b.name = freeName(issue.Identifier, m.refs)
		if err := m.Run(ctx, "check-ref-format", localRefs+b.name); err != nil {
			return b, fmt.Errorf("%q cannot name a git branch; change the company's issue prefix", b.name)
		}
	}
	if found := merge.Find(ctx, m.mergingRepo(), b.mergeOf(issue), issue.Merge); found != nil {
		b.merged = found.Head
	}
	switch {
	case spec.Adopt:
		if b.local, err = m.resolveBase(ctx, issue.HeadCommit); err != nil {
			return b, err
		}
		b.published = b.remote
	case b.local != "":
		if b.remote == "" && issue.Merge != nil && m.Contains(ctx, b.target, b.local) {
			b.merged = b.local // no run since the merge has added anything
		}
		// Two runners may each have started the branch, if the first was cut off. With nothing delivered, this one's start counts.
		if own := m.refs[baseRefs+b.name]; own != "" && own != b.base && b.remote == "" && issue.HeadCommit == "" {
			b.base = own
		}
	case b.remote != "":
		b.local, b.published = b.remote, b.remote
	case b.merged == "" && issue.HeadCommit != "" && m.Commit(ctx, issue.HeadCommit) != "":
		b.local = issue.HeadCommit // the branch was deleted after a merge, and the merge was then undone
	case b.target != "" && (issue.Merge != nil || b.merged != ""):
		b.local, b.base = b.target, b.target // the branch was merged and deleted, so start again from the target
	default:
		if b.local, err = m.startingPoint(ctx, spec, b); err != nil {
			return b, err
		}
	}
	b.base = cmp.Or(b.base, b.local)
	err = m.setRefs(ctx, b.refs())
	if err == nil && m.refs[issueRefs+issue.ID] != localRefs+b.name {
		err = m.Run(ctx, "symbolic-ref", issueRefs+issue.ID, localRefs+b.name)
	}
	if err != nil {
		return b, fmt.Errorf("start the branch %s: %w", b.name, err)
	}
	return b, nil
}

func (m *mirror) startingPoint(ctx context.Context, spec Spec, b branch) (string, error) {
	issue := spec.Issue
	if b.base != "" {
		return m.resolveBase(ctx, b.base)
	}
	if issue.Parent != nil {
		if commit := m.workOf(ctx, *issue.Parent); commit != "" {
			return commit, nil
		}
	}
	start := cmp.Or(issue.BaseRef, issue.TargetBranch, spec.Project.BaseBranch, b.targetName, "HEAD")
	if issue.BaseRef != "" || m.firstBranch(start) == "" {
		return m.resolveBase(ctx, start)
	}
	tip, err := m.freshTip(ctx, m.firstBranch(start))
	if err != nil {
		spec.notify(err.Error())
	}
	return tip, ctx.Err()
}

// workOf returns the commit that contains a related issue's delivered work, or "" if that no longer exists.
func (m *mirror) workOf(ctx context.Context, related wire.Related) string {
	if related.MergedAs != "" && m.Commit(ctx, related.MergedAs) != "" {
		return related.MergedAs
	}
	return m.refs[sourceRefs+related.Branch]
}

// isIssueBranch reports whether the name is of the kind that freeName gives.
func isIssueBranch(name string) bool {
	return strings.HasPrefix(name, "belay/") || strings.HasPrefix(name, "belay-")
}

// freeName picks a name that neither the source nor another issue uses, in any letter case.
func freeName(identifier string, refs map[string]string) string {
	prefix := "belay/"
	if refs[sourceRefs+"belay"] != "" {
		prefix = "belay-" // git cannot hold both a branch and branches below it
	}
	taken := map[string]bool{}
	for ref := range refs {
		for _, namespace := range []string{sourceRefs, localRefs} {
			if rest, found := strings.CutPrefix(strings.ToLower(ref), namespace+prefix); found {
				first, _, _ := strings.Cut(rest, "/")
				taken[first] = true
			}
		}
	}
	name := identifier
	for suffix := 2; taken[strings.ToLower(name)]; suffix++ {
		name = fmt.Sprintf("%s-%d", identifier, suffix)
	}
	return prefix + name
}
