package workspace

import (
	"context"
	"fmt"
	"strings"

	"github.com/belay/belay/internal/git"
	"github.com/belay/belay/internal/wire"
)

// findTarget returns the name of the branch that the issue's work will be merged into, or "" if there is no candidate.
func (m *mirror) findTarget(ctx context.Context, issue wire.Issue, project wire.Project) string {
	if issue.TargetBranch != "" {
		return issue.TargetBranch
	}
	if named := m.firstBranch(issue.BaseRef, project.BaseBranch); named != "" {
		return named
	}
	if !m.source.hasCheckout {
		// If this fails, the usual names are tried.
		listing, _ := m.listSource(ctx, []string{"--symref"}, "HEAD")
		head, _, _ := strings.Cut(strings.TrimPrefix(listing, "ref: "), "\t")
		return m.firstBranch(head, "main", "master")
	}
	// The branch that the user has checked out is only a weak hint, so it is tried last.
	repo := m.source.repo()
	remoteHead, _ := repo.Output(ctx, "symbolic-ref", "--quiet", "refs/remotes/origin/HEAD")
	usual := m.firstBranch(strings.TrimPrefix(remoteHead, sourceRefs), m.source.config["init.defaultbranch"], "main", "master", "trunk")
	if usual != "" {
		return usual
	}
	current, _ := repo.Output(ctx, "symbolic-ref", "--quiet", "HEAD")
	return m.firstBranch(current)
}

func (m *mirror) firstBranch(names ...string) string {
	for _, name := range names {
		if name = strings.TrimPrefix(name, "refs/heads/"); m.refs[sourceRefs+name] != "" {
			return name
		}
	}
	return ""
}

// freshTip returns a branch's tip in the source, or the tip of its upstream branch if that is strictly ahead. It
// fetches into the mirror and changes nothing in the source.
func (m *mirror) freshTip(ctx context.Context, branch string) (tip string, err error) {
	tip = m.refs[sourceRefs+branch]
	remote, upstream := m.source.config["branch."+branch+".remote"], m.source.config["branch."+branch+".merge"]
	url := m.source.remoteURL(remote)
	if !m.source.hasCheckout || m.source.isPartial() || m.forge.URL != "" || url == "" || upstream == "" {
		return tip, nil
	}
	ctx, cancel := context.WithTimeout(ctx, upstreamLimit)
	defer cancel()
	if err := fetch(ctx, m.withSourcesAccess(m.Repo), url, "+"+upstream+":"+upstreamRefs+branch); err != nil {
		return tip, fmt.Errorf("could not fetch %s from %s, so the work starts from your own copy of it: %w", branch, remote, err)
	}
	m.refs[upstreamRefs+branch] = m.Commit(ctx, upstreamRefs+branch)
	if m.Contains(ctx, m.refs[upstreamRefs+branch], tip) {
		return m.refs[upstreamRefs+branch], nil
	}
	return tip, nil
}

// withSourcesAccess returns repo with the source's URL, HTTP, credential, protocol and SSH settings, so that it can
// reach the same remotes as the source. The forge's own settings come last, and so hold for its URLs.
func (m *mirror) withSourcesAccess(repo git.Repo) git.Repo {
	var settings [][2]string
	for key, value := range m.source.config {
		if section, _, _ := strings.Cut(key, "."); section == "url" || section == "http" || section == "credential" ||
			section == "protocol" || key == "core.sshcommand" {
			settings = append(settings, [2]string{key, value})
		}
	}
	if m.forge.URL != "" {
		settings, repo = append(settings, m.forgeSettings()...), repo.WithEnv("GIT_ASKPASS=")
	}
	// Pass them in the environment, since other users can see a process's arguments.
	env := []string{fmt.Sprintf("GIT_CONFIG_COUNT=%d", len(settings))}
	for i, setting := range settings {
		env = append(env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", i, setting[0]), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", i, setting[1]))
	}
	return repo.WithEnv(env...)
}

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
	case m.Commit(ctx, commit) != "":
		return commit, nil
	case m.source.isPartial():
		err = m.copyCommits(ctx, commit)
	default:
		// No branch or tag reaches the commit, as with a detached HEAD. Fetch it into a ref, because only then does git
		// record a shallow history.
		repo, from := m.sourceAccess()
		err = fetch(ctx, repo, from, "+"+commit+":refs/belay/fetched")
	}
	if err != nil || m.Commit(ctx, commit) == "" {
		return "", m.unknownBase(base)
	}
	return commit, nil
}

// lookUp returns the commit that base names in the source, or "" if there is none.
func (m *mirror) lookUp(ctx context.Context, base string) (string, error) {
	switch {
	case strings.HasPrefix(base, "-"):
		return "", nil
	case git.IsID(base) && m.Commit(ctx, base) == base:
		return base, nil // a full commit id is used as it is, even if the source no longer has it
	case m.source.isPath():
		return m.source.repo().Commit(ctx, base), ctx.Err()
	case base == "HEAD":
		listing, err := m.listSource(ctx, nil, "HEAD")
		if err != nil {
			return "", m.unreachable(err)
		}
		if commit, rest, _ := strings.Cut(listing, "\t"); strings.HasPrefix(rest, "HEAD\n") {
			return commit, nil
		}
		return "", nil
	}
	for _, name := range []string{sourceRefs + strings.TrimPrefix(base, "refs/heads/"), base} {
		if commit := m.Commit(ctx, name); commit != "" {
			return commit, nil
		}
	}
	if git.IsID(base) {
		return base, nil
	}
	return "", ctx.Err()
}

func (m *mirror) noCommit() error {
	return fmt.Errorf("%s has no commit at HEAD to start from; make a first commit, or name a base branch", m.source)
}

func (m *mirror) unknownBase(base string) error {
	return fmt.Errorf("%s has no branch, tag or commit %q; correct the issue's baseRef or the project's baseBranch", m.source, base)
}
