package workspace

import (
	"context"
	"fmt"
	"strings"
)

// resolveBase turns a branch, tag or commit of the source into a commit that the mirror has.
func (m *mirror) resolveBase(ctx context.Context, base string) (string, error) {
	commit, err := m.lookUp(ctx, base)
	switch {
	case err != nil:
		return "", err
	case commit == "" && base == "HEAD":
		return "", m.noCommit()
	case commit == "":
		return "", m.unknownBase(base)
	case m.commitAt(ctx, commit) != "":
		return commit, nil
	}
	// No branch or tag reaches it, as with a detached HEAD. Only a fetch into a ref records a shallow history.
	if err := m.fetch(ctx, m.source.location, "+"+commit+":refs/belay/fetched"); err != nil || m.commitAt(ctx, commit) == "" {
		return "", m.unknownBase(base)
	}
	return commit, nil
}

// lookUp returns the commit that base names in the source, or nothing.
func (m *mirror) lookUp(ctx context.Context, base string) (string, error) {
	switch {
	case strings.HasPrefix(base, "-"):
		return "", nil
	case isCommitID(base) && m.commitAt(ctx, base) == base:
		return base, nil // the source may have lost it since
	case m.source.isPath:
		// An unknown name is an exit status with no output.
		commit, _ := outputOf(hostGit(ctx, "-C", m.source.location, "rev-parse", "--quiet", "--verify", base+"^{commit}"))
		if !isCommitID(commit) {
			return "", ctx.Err()
		}
		return commit, nil
	case base == "HEAD":
		listing, err := m.transfer(ctx, nil, "ls-remote", "--", m.source.location, "HEAD")
		if err != nil {
			return "", m.unreachable(err)
		}
		if commit, rest, _ := strings.Cut(listing, "\t"); strings.HasPrefix(rest, "HEAD\n") {
			return commit, nil
		}
		return "", nil
	}
	for _, name := range []string{sourceRefs + strings.TrimPrefix(base, "refs/heads/"), base} {
		if commit := m.commitAt(ctx, name); commit != "" {
			return commit, nil
		}
	}
	if isCommitID(base) {
		return base, nil
	}
	return "", ctx.Err()
}

// commitAt returns the commit that name leads to in the mirror, or nothing.
func (m *mirror) commitAt(ctx context.Context, name string) string {
	commit, err := m.git(ctx, "rev-parse", "--quiet", "--verify", name+"^{commit}")
	if err != nil || !isCommitID(commit) {
		return ""
	}
	return commit
}

func (m *mirror) noCommit() error {
	return fmt.Errorf("%s has no commit at HEAD to start from; make a first commit, or name a base branch", m.source)
}

func (m *mirror) unknownBase(base string) error {
	return fmt.Errorf("%s has no branch, tag or commit %q; correct the issue's baseRef or the project's baseBranch", m.source, base)
}
