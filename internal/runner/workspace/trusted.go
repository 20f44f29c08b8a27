package workspace

import (
	"context"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/belay/belay/internal/git"
	"github.com/belay/belay/internal/wire"
)

// baseBranchTips returns the tip of the project's base branch, and that of its upstream if the mirror has fetched it.
// The issue's own target is not to be trusted in that way, since an agent can make an issue whose target is its own branch.
func (r *Repository) baseBranchTips(ctx context.Context) []string {
	if r.baseBranch == "" {
		r.baseBranch = r.mirror.findTarget(ctx, wire.Issue{}, r.spec.Project)
	}
	return distinct(r.mirror.refs[sourceRefs+r.baseBranch], r.mirror.refs[upstreamRefs+r.baseBranch])
}

// IsBaseTree reports whether the project's base branch has this tree now. People have accepted that tree, but not those of
// its earlier commits, since they review a branch as a whole.
func (r *Repository) IsBaseTree(ctx context.Context, tree string) bool {
	return tree != "" && slices.ContainsFunc(r.baseBranchTips(ctx), func(tip string) bool { return r.Tree(ctx, tip) == tree })
}

// TrustedCommit returns head if it is the tip of a branch that only people write to. Otherwise it returns such a tip that
// is near it, or "". An earlier commit of such a branch may be an agent's that nobody has seen.
func (r *Repository) TrustedCommit(ctx context.Context, head string) string {
	baseTips := r.baseBranchTips(ctx)
	trusted := slices.Clone(baseTips)
	for ref, tip := range r.mirror.refs {
		// A run pushes only to its issue's branch.
		if name, isBranch := strings.CutPrefix(ref, sourceRefs); isBranch && name != "HEAD" && !isIssueBranch(name) {
			trusted = append(trusted, tip)
		}
	}
	for _, commit := range distinct(append([]string{head, r.branch.base, r.branch.target}, baseTips...)...) {
		if slices.Contains(trusted, commit) {
			return commit
		}
	}
	return ""
}

// FileOnBaseBranch returns a small file of the project's base branch, or "" if there is none.
func (r *Repository) FileOnBaseBranch(ctx context.Context, name string) string {
	const maxBytes = 64 << 10
	tips := r.baseBranchTips(ctx)
	if len(tips) == 0 {
		return ""
	}
	text, _ := firstBytes(maxBytes, func(to io.Writer) error { return r.mirror.Stream(ctx, nil, to, "cat-file", "blob", tips[0]+":"+name) })
	return string(text)
}

// BaseFileNames returns the names, without their folders, of the files in the commit that the branch started from.
func (r *Repository) BaseFileNames(ctx context.Context) (map[string]bool, error) {
	names := map[string]bool{}
	if r.branch.base == "" {
		return names, nil
	}
	listing, err := r.mirror.Output(ctx, "ls-tree", "-r", "-z", "--name-only", r.branch.base)
	for _, file := range git.Split(listing) {
		names[path.Base(file)] = true
	}
	return names, err
}

// Tree returns the id of a commit's tree, or "" if the mirror lacks the commit.
func (r *Repository) Tree(ctx context.Context, commit string) string {
	return r.mirror.Tree(ctx, commit)
}
