package workspace

import (
	"context"
	"encoding/base64"
	"fmt"
	"strings"

	"github.com/belay/belay/internal/git"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/wire"
)

// forgeRefs is followed by a digest of a forge's URL and of the refs that were fetched from it.
const forgeRefs = "refs/belay/forge/"

// AskForge returns how git reaches an issue's repository on its forge.
type AskForge func(context.Context) (wire.ForgeAccess, error)

// signIn gets a fresh credential for the forge, if the issue has one.
func (m *mirror) signIn(ctx context.Context, ask AskForge) error {
	if ask == nil {
		return nil
	}
	access, err := ask(ctx)
	if err == nil {
		m.forge = access
	}
	return err
}

// sourceIsForge reports whether the project's repository is the forge's own, and so is reached with the forge's credential.
func (m *mirror) sourceIsForge() bool { return m.forge.URL != "" && !m.source.isPath() }

// sourceAccess returns where git reaches the source, and the mirror with the settings for that.
func (m *mirror) sourceAccess() (git.Repo, string) {
	if m.sourceIsForge() {
		return m.withSourcesAccess(m.Repo), m.forge.URL
	}
	return m.Repo, m.source.location
}

// forgeSettings make git use the forge's credential for its URLs, and nothing of the runner's user: no helper, no header, and no
// rewrite to SSH. Git would send the header wherever a redirect leads, so it follows none.
func (m *mirror) forgeSettings() (settings [][2]string) {
	header := "Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte(m.forge.Username+":"+m.forge.Password))
	for _, url := range distinct(m.forge.URL, m.forge.PushURL) {
		settings = append(settings, [][2]string{
			{"url." + url + ".insteadOf", url},
			{"url." + url + ".pushInsteadOf", url},
			{"credential." + url + ".helper", ""},
			{"http." + url + ".extraHeader", ""},
			{"http." + url + ".extraHeader", header},
			{"http." + url + ".followRedirects", "false"},
		}...)
	}
	return settings
}

// forgeBranches returns the tip of each branch at one of the forge's URLs, by name.
func (m *mirror) forgeBranches(ctx context.Context, url string) (map[string]string, error) {
	listing, err := transfer(ctx, m.withSourcesAccess(m.Repo), nil, "ls-remote", "--heads", "--", url)
	if err != nil {
		return nil, forgeFailure("read", url, err)
	}
	tips := map[string]string{}
	for line := range strings.Lines(listing) {
		if id, name, found := strings.Cut(strings.TrimSpace(line), "\t"+localRefs); found {
			tips[name] = id
		}
	}
	return tips, nil
}

// fetchForgeRef returns the commit of a ref at the forge, which it fetches unless it was last seen at tip. The mirror must be locked.
func (m *mirror) fetchForgeRef(ctx context.Context, url, ref, tip string) (string, error) {
	kept := forgeRefs + git.Short(manifest.Digest([]byte(url+" "+ref)))
	if tip != "" && m.refs[kept] == tip {
		return tip, nil
	}
	if err := fetch(ctx, m.withSourcesAccess(m.Repo), url, "+"+ref+":"+kept); err != nil {
		return "", forgeFailure("fetch", url, err)
	}
	m.refs[kept] = m.Commit(ctx, kept)
	return m.refs[kept], nil
}

// fetchForgeBranch is fetchForgeRef for one of the listed branches. It returns "" if there is no such branch.
func (m *mirror) fetchForgeBranch(ctx context.Context, url string, tips map[string]string, name string) (string, error) {
	if tips[name] == "" {
		return "", nil
	}
	return m.fetchForgeRef(ctx, url, localRefs+name, tips[name])
}

func forgeFailure(verb, url string, err error) error {
	// With no helper and no terminal, this is how git reports a 401.
	if text := err.Error(); strings.Contains(text, "could not read Username") || strings.Contains(text, "Authentication failed") {
		return fmt.Errorf("%s %s: the forge does not accept the credential; give a new one with `belay forge login`", verb, url)
	}
	return fmt.Errorf("%s %s: %w", verb, url, err)
}

// followFork shows the issues' branches as the fork has them, if they are delivered there. The mirror must be locked.
func (m *mirror) followFork(ctx context.Context, issue wire.Issue) error {
	if !m.sourceIsForge() || m.forge.PushURL == m.forge.URL {
		return nil
	}
	forked, err := m.fetchForgeBranches(ctx, m.forge.PushURL, "belay")
	delete(m.refs, sourceRefs+issue.Branch)
	for name, tip := range forked {
		m.refs[sourceRefs+name] = tip
	}
	return err
}

// fetchForgeBranches fetches the branches whose names start with prefix, and returns their tips. The mirror must be locked.
func (m *mirror) fetchForgeBranches(ctx context.Context, url, prefix string) (map[string]string, error) {
	kept := forgeRefs + git.Short(manifest.Digest([]byte(url+" "+prefix+"*"))) + "/"
	if err := fetch(ctx, m.withSourcesAccess(m.Repo), url, "+"+localRefs+prefix+"*:"+kept+prefix+"*"); err != nil {
		return nil, forgeFailure("fetch", url, err)
	}
	refs, err := m.Refs(ctx, kept)
	tips := map[string]string{}
	for ref, tip := range refs {
		tips[strings.TrimPrefix(ref, kept)] = tip
	}
	return tips, err
}

// baseOnForge returns the forge's branch for a target: the pull request's base, the same name, or the one that the target tracks.
func (m *mirror) baseOnForge(view forgeView, target string) string {
	for _, name := range []string{m.forge.Base, target, strings.TrimPrefix(m.source.config["branch."+target+".merge"], localRefs)} {
		if view.upstream[name] != "" {
			return name
		}
	}
	return ""
}

// followForge shows a run the forge's target branch and pull request in place of a checkout's copies, which may be older. It
// changes nothing in the checkout. The mirror must be locked.
func (m *mirror) followForge(ctx context.Context, spec Spec) error {
	if review := m.forge.Review; review != nil {
		if _, err := m.fetchForgeRef(ctx, m.forge.URL, review.Ref, review.Commit); err != nil {
			return err
		}
		if m.Commit(ctx, review.Commit) == "" {
			return fmt.Errorf("the pull request no longer has the commit %s; ask for the review again", git.Short(review.Commit))
		}
		m.refs[sourceRefs+wire.ReviewBranch] = review.Commit
	}
	if m.forge.URL == "" || !m.source.isPath() {
		return nil
	}
	view, err := m.readForge(ctx)
	if err != nil {
		return err
	}
	target := m.findTarget(ctx, spec.Issue, spec.Project)
	baseName := m.baseOnForge(view, target)
	base, err := m.fetchForgeBranch(ctx, m.forge.URL, view.upstream, baseName)
	if err != nil {
		return err
	}
	if own := m.refs[sourceRefs+target]; base != "" && base != own {
		// The checkout's copy is as trusted as before.
		m.refs[sourceRefs+target], m.aheadOfSource = base, true
		if own != "" {
			m.refs[upstreamRefs+target] = own
		}
	}
	if base != "" {
		m.refs[sourceRefs+baseName] = base
	}
	if view.own[m.forge.Branch] == m.forge.Pushed || spec.Issue.Branch == "" {
		return nil
	}
	tip, err := m.fetchForgeBranch(ctx, m.forge.PushURL, view.own, m.forge.Branch)
	if tip != "" {
		m.followPullRequest(ctx, spec.Issue.Branch, tip)
	}
	return err
}

// followPullRequest treats the commits that people have pushed to the pull request like those added to the branch in the source.
func (m *mirror) followPullRequest(ctx context.Context, name, tip string) {
	delivered, local, pushed := m.refs[sourceRefs+name], m.refs[localRefs+name], m.forge.Pushed
	bringsBack := func(commit string) bool { return m.Contains(ctx, commit, pushed) && !m.Contains(ctx, tip, pushed) }
	switch {
	case m.Contains(ctx, delivered, tip) && !bringsBack(delivered):
		return
	case delivered == "" || delivered == pushed || m.Contains(ctx, tip, delivered):
	case !m.Contains(ctx, local, delivered):
		return // the source has new commits too, and they come first
	case !m.Contains(ctx, local, tip) || bringsBack(local):
		m.refs[publishedRefs+name] = pushed // the forge lacks delivered work, so the clone must merge and not start from tip
	}
	m.refs[sourceRefs+name], m.hiddenTip, m.aheadOfSource = tip, &delivered, true
}

// forgeView has the tips of the branches of a forge's repository, and of the one that the issue's branch goes to.
type forgeView struct{ upstream, own map[string]string }

func (m *mirror) readForge(ctx context.Context) (view forgeView, err error) {
	view.upstream, err = m.forgeBranches(ctx, m.forge.URL)
	view.own = view.upstream
	if err == nil && m.forge.PushURL != m.forge.URL {
		view.own, err = m.forgeBranches(ctx, m.forge.PushURL)
	}
	return view, err
}
