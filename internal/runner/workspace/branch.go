package workspace

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/belay/belay/internal/wire"
)

// branch is what the mirror knows of an issue's branch. The fields after name are commit ids.
type branch struct {
	name string
	base string
	// kept is the tip in the mirror, and remote the tip in the source, if the branch is there.
	kept, remote string
	// published is the last tip in the source that the clone has taken in or pushed.
	published string
}

// branchFor finds the issue's branch, or names and starts one. The mirror must be locked and up to date.
func (m *mirror) branchFor(ctx context.Context, issue wire.Issue, refs map[string]string) (b branch, err error) {
	// The mirror remembers a name that a run chose and did not live to report.
	claimed := strings.TrimPrefix(refs[issueRefs+issue.ID], keptRefs)
	b = branch{name: cmp.Or(issue.Branch, claimed)}
	if b.name == "" {
		b.name = freeName(issue.Identifier, refs)
	}
	b.kept, b.remote, b.published = refs[keptRefs+b.name], refs[sourceRefs+b.name], refs[publishedRefs+b.name]
	b.base = cmp.Or(issue.BaseCommit, refs[baseRefs+b.name])
	if b.kept != "" && b.base != "" && b.name == claimed {
		return b, nil
	}

	if _, err := m.git(ctx, "check-ref-format", keptRefs+b.name); err != nil {
		return b, fmt.Errorf("%q cannot name a git branch; change the company's issue prefix", b.name)
	}
	b.kept = cmp.Or(b.kept, b.remote)
	if b.kept == "" && b.base == "" && issue.Parent != nil {
		b.kept = refs[sourceRefs+issue.Parent.Branch]
	}
	if b.kept == "" {
		if b.kept, err = m.resolveBase(ctx, cmp.Or(b.base, issue.BaseRef, "HEAD")); err != nil {
			return b, err
		}
	}
	if b.base == "" {
		b.base = b.kept
		if _, err := m.git(ctx, "update-ref", baseRefs+b.name, b.base); err != nil {
			return b, fmt.Errorf("start the branch %s: %w", b.name, err)
		}
	}
	if _, err = m.git(ctx, "update-ref", keptRefs+b.name, b.kept); err == nil {
		_, err = m.git(ctx, "symbolic-ref", issueRefs+issue.ID, keptRefs+b.name)
	}
	if err != nil {
		return b, fmt.Errorf("start the branch %s: %w", b.name, err)
	}
	return b, nil
}

// refs maps each ref to its commit, or to the ref that it points to.
func (m *mirror) refs(ctx context.Context) (map[string]string, error) {
	listing, err := m.git(ctx, "for-each-ref", "--format=%(refname) %(objectname) %(symref)", sourceRefs, keptRefs, "refs/belay/")
	if err != nil {
		return nil, fmt.Errorf("read the mirror %s: %w", m.dir, err)
	}
	refs := map[string]string{}
	for line := range strings.Lines(listing) {
		fields := strings.Split(strings.TrimRight(line, " \n"), " ")
		refs[fields[0]] = fields[len(fields)-1]
	}
	return refs, nil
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
