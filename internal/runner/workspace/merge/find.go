package merge

import (
	"context"
	"slices"
	"strings"

	"github.com/belay/belay/internal/git"
	"github.com/belay/belay/internal/wire"
)

// maxCandidates limits how many of the target's commits are tested for being a squash of the branch. maxPaths limits
// how many changed paths are used to select them.
const (
	maxCandidates = 30
	maxPaths      = 100
)

// Find returns the merge that brought the branch's work into the target, whether by merge commit, fast-forward, squash
// or rebase. It returns nil if the target lacks any of the work. known is a previously recorded merge, or nil.
func Find(ctx context.Context, repo git.Repo, b Branch, known *wire.Merge) *wire.Merge {
	if known != nil && known.Head == b.Head && repo.Contains(ctx, b.Target, known.Commit) {
		return &wire.Merge{Head: known.Head, Commit: known.Commit, Into: known.Into}
	}
	if b.Head == "" || b.Target == "" || repo.Contains(ctx, b.Base, b.Head) {
		return nil
	}
	var commit string
	if repo.Contains(ctx, b.Target, b.Head) {
		commit = findMergeCommit(ctx, repo, b)
	} else {
		commit = findSquash(ctx, repo, b)
	}
	if commit == "" && known != nil && known.Head == b.Head {
		commit = findAmended(ctx, repo, b)
	}
	if commit == "" {
		return nil
	}
	return &wire.Merge{Head: b.Head, Commit: commit, Into: b.TargetBranch}
}

// findAmended finds a merge commit that a person has amended since, by the trailer of the run that made the branch's tip.
func findAmended(ctx context.Context, repo git.Repo, b Branch) string {
	message, _ := repo.Output(ctx, "rev-list", "-n", "1", "--format=%B", b.Head) // on an error, no merge is found
	trailer := runTrailer.FindString(message)
	if trailer == "" {
		return ""
	}
	found, _ := repo.Output(ctx, "rev-list", "-n", "1", "--fixed-strings", "--grep="+trailer, b.Target, "^"+b.Head)
	return found
}

// findMergeCommit returns the oldest commit in the target's first-parent history that contains the head.
func findMergeCommit(ctx context.Context, repo git.Repo, b Branch) string {
	// If these commands fail, the head itself is returned as the merge.
	line, _ := repo.Output(ctx, "rev-list", "--first-parent", "--reverse", b.Target, "^"+b.Head)
	descendants, _ := repo.Output(ctx, "rev-list", "--ancestry-path", b.Target, "^"+b.Head)
	for id := range strings.FieldsSeq(line) {
		if strings.Contains(descendants, id) {
			if repo.Commit(ctx, id+"^") == b.Head {
				break // a fast-forward
			}
			return id
		}
	}
	return b.Head
}

// findSquash returns the first commit of the target to which a merge of the branch would add nothing.
func findSquash(ctx context.Context, repo git.Repo, b Branch) string {
	fork := repo.MergeBase(ctx, b.Target, b.Head)
	if fork == "" || fork == b.Target {
		return ""
	}
	changes, _ := repo.Changes(ctx, fork, b.Head) // on an error, no squash is found
	if len(changes) == 0 {
		return ""
	}
	args := []string{"--literal-pathspecs", "rev-list", "--first-parent", "--reverse", b.Target, "^" + fork, "--"}
	for _, changed := range changes[:min(len(changes), maxPaths)] {
		args = append(args, changed.Path)
	}
	touching, _ := repo.Output(ctx, args...)
	candidates := strings.Fields(touching)
	if len(candidates) == 0 {
		return ""
	}
	// Disable custom merge drivers. One could discard the branch's side, which would look as if the target already had it.
	config, err := repo.Config(ctx)
	if err != nil {
		return ""
	}
	for key := range config {
		if strings.HasPrefix(key, "merge.") && strings.HasSuffix(key, ".driver") {
			repo = repo.WithConfig(key + "=false")
		}
	}
	for _, id := range slices.Compact(append(candidates[:min(len(candidates), maxCandidates)], b.Target)) {
		if tree, conflicts, err := mergeTrees(ctx, repo, id, b.Head); err == nil && len(conflicts) == 0 && tree == repo.Tree(ctx, id) {
			return id
		}
	}
	return ""
}
