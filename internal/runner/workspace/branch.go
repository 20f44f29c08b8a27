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

// upstreamLimit bounds the fetch of a base branch from the source's own remote, without which work can go on.
const upstreamLimit = time.Minute

// branch is what the mirror knows of an issue's branch. The fields after the two names are commit ids.
type branch struct {
	name, targetName string
	// base is where it started, and target the tip of the branch that it is meant for, if that is there.
	base, target string
	// kept is the tip in the mirror, and remote the tip in the source, if the branch is there.
	kept, remote string
	// published is the last tip in the source that the clone has taken in or pushed.
	published string
	// merged is a tip whose work the target has.
	merged string
}

// refs are those by which the mirror remembers it.
func (b branch) refs() map[string]string {
	return map[string]string{keptRefs + b.name: b.kept, baseRefs + b.name: b.base, publishedRefs + b.name: b.published}
}

// knownBranch reads what the mirror has of an issue's branch, and changes nothing. The name is empty if there is none yet.
func (m *mirror) knownBranch(ctx context.Context, issue wire.Issue, project wire.Project) branch {
	// The mirror remembers a name that a run chose and did not live to report.
	b := branch{name: cmp.Or(issue.Branch, strings.TrimPrefix(m.refs[issueRefs+issue.ID], keptRefs))}
	b.targetName = m.findTarget(ctx, issue, project)
	if b.targetName != b.name { // or its work would count as merged
		b.target = m.refs[sourceRefs+b.targetName]
	}
	b.kept, b.remote, b.published = m.refs[keptRefs+b.name], m.refs[sourceRefs+b.name], m.refs[publishedRefs+b.name]
	b.base = cmp.Or(issue.BaseCommit, m.refs[baseRefs+b.name])
	return b
}

// mergeOf is the branch's work as a merge sees it. The head is the last that was delivered, even if the branch is gone.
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
		if err := m.Run(ctx, "check-ref-format", keptRefs+b.name); err != nil {
			return b, fmt.Errorf("%q cannot name a git branch; change the company's issue prefix", b.name)
		}
	}
	if found := merge.Find(ctx, m.mergingRepo(), b.mergeOf(issue), issue.Merge); found != nil {
		b.merged = found.Head
	}
	switch {
	case b.kept != "":
		if b.remote == "" && issue.Merge != nil && m.Contains(ctx, b.target, b.kept) {
			b.merged = b.kept // no run since the merge has added anything
		}
	case b.remote != "":
		b.kept, b.published = b.remote, b.remote
	case b.merged == "" && issue.HeadCommit != "" && m.Commit(ctx, issue.HeadCommit) != "":
		b.kept = issue.HeadCommit // its branch was freed, and then its merge was undone
	case b.target != "" && (issue.Merge != nil || b.merged != ""):
		b.kept, b.base = b.target, b.target // its merged branch was freed
	default:
		if b.kept, err = m.startingPoint(ctx, spec, b); err != nil {
			return b, err
		}
	}
	b.base = cmp.Or(b.base, b.kept)
	err = m.setRefs(ctx, b.refs())
	if err == nil && m.refs[issueRefs+issue.ID] != keptRefs+b.name {
		err = m.Run(ctx, "symbolic-ref", issueRefs+issue.ID, keptRefs+b.name)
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
		spec.remark(err.Error())
	}
	return tip, ctx.Err()
}

// workOf is the commit that has a related issue's delivered work, or nothing if that is gone.
func (m *mirror) workOf(ctx context.Context, related wire.Related) string {
	if related.MergedAs != "" && m.Commit(ctx, related.MergedAs) != "" {
		return related.MergedAs
	}
	return m.refs[sourceRefs+related.Branch]
}

// freeName picks a name that neither the source nor another issue uses, in any letter case.
func freeName(identifier string, refs map[string]string) string {
	prefix := "belay/"
	if refs[sourceRefs+"belay"] != "" {
		prefix = "belay-" // git cannot hold both a branch and branches below it
	}
	taken := map[string]bool{}
	for ref := range refs {
		for _, namespace := range []string{sourceRefs, keptRefs} {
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
