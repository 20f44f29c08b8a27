package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/belay/belay/internal/git"
	"github.com/belay/belay/internal/runner/workspace/merge"
	"github.com/belay/belay/internal/textfile"
	"github.com/belay/belay/internal/wire"
)

// Publish pushes a delivered commit to the forge. It replaces only commits that agents made, and is safe to repeat.
func (r *Repository) Publish(ctx context.Context, job wire.PublishJob) (out wire.Published, err error) {
	m := r.mirror
	if m.Commit(ctx, job.Head) == "" {
		return out, fmt.Errorf("%s no longer has the work; `belay issue deliver %s` restores it", m.source, r.spec.Issue.Identifier)
	}
	var view forgeView
	var base, tip string
	err = r.onForge(ctx, func(read forgeView) (err error) {
		view, out.Base = read, cmp.Or(m.baseOnForge(read, r.branch.targetName), job.DefaultBase)
		if base, err = m.fetchForgeBranch(ctx, m.forge.URL, view.upstream, out.Base); err != nil {
			return err
		}
		out.Branch = cmp.Or(m.forge.Branch, r.nameOnForge(ctx, view, base, job.Head))
		tip, err = m.fetchForgeBranch(ctx, m.forge.PushURL, view.own, out.Branch)
		return err
	})
	if err != nil {
		return out, err
	}
	out.Template = m.pullTemplate(ctx, base)
	public := slices.Concat(slices.Collect(maps.Values(view.upstream)), slices.Collect(maps.Values(view.own)))
	switch {
	case base == "":
		return out, fmt.Errorf("%s has no branch %s to open a pull request for; push one", m.forge.URL, out.Base)
	case tip == "" && job.Opened:
		return out, fmt.Errorf("the branch %s was deleted on the forge; restore it there, or close the pull request", out.Branch)
	case m.Contains(ctx, tip, job.Head):
		return out, nil
	case tip != "" && !m.onlyAgents(ctx, tip, job.Head, base) && tip != m.forge.Pushed:
		out.Foreign = tip
		return out, nil
	case tip != "" && m.Contains(ctx, job.Head, m.forge.Pushed) && !m.Contains(ctx, tip, m.forge.Pushed):
		out.Foreign = tip // a person has removed commits that this push would put back
		return out, nil
	}
	if err := r.refusePrivate(ctx, job.Head, public); err != nil {
		return out, err
	}
	return out, r.pushToForge(ctx, out.Branch, job.Head, tip, public)
}

// onForge calls do with the forge's branches, while the mirror is locked.
func (r *Repository) onForge(ctx context.Context, do func(forgeView) error) error {
	m := r.mirror
	if err := m.signIn(ctx, r.spec.Forge); err != nil {
		return err
	}
	if m.forge.URL == "" {
		return errors.New("the repository is on no forge that Belay knows; see `belay forge add --help`")
	}
	view, err := m.readForge(ctx)
	if err != nil {
		return err
	}
	return m.locked(ctx, func() error { return do(view) })
}

// nameOnForge is the issue's own name for its branch, or the first with a number after it that is not someone else's. Each
// teammate's Belay counts its issues from 1.
func (r *Repository) nameOnForge(ctx context.Context, view forgeView, base, head string) string {
	m, own := r.mirror, r.branch.name
	if view.own["belay"] != "" {
		own = strings.Replace(own, "/", "-", 1) // git cannot hold both a branch and branches below it
	}
	for name, suffix := own, 2; ; name, suffix = fmt.Sprintf("%s-%d", own, suffix), suffix+1 {
		tip := view.own[name]
		if tip == "" || !m.Contains(ctx, base, tip) && (m.Contains(ctx, head, tip) || m.Contains(ctx, tip, head)) {
			return name
		}
	}
}

// refusePrivate fails if head has commits of the user's own, which the forge does not have on any branch.
func (r *Repository) refusePrivate(ctx context.Context, head string, public []string) error {
	m := r.mirror
	private, err := r.privateCommit(ctx, head, public)
	if private != "" {
		// They may be under a tip that the mirror has yet to see.
		err = m.locked(ctx, func() error {
			for _, url := range distinct(m.forge.URL, m.forge.PushURL) {
				if _, err := m.fetchForgeBranches(ctx, url, ""); err != nil {
					return err
				}
			}
			return nil
		})
		if err == nil {
			private, err = r.privateCommit(ctx, head, public)
		}
	}
	if private == "" || err != nil {
		return err
	}
	holders, _ := m.Output(ctx, "for-each-ref", "--contains", private, "--format=%(refname:lstrip=3)", sourceRefs)
	names := slices.DeleteFunc(strings.Fields(holders), isIssueBranch)
	return fmt.Errorf("the work has commits of yours that the forge does not have, such as %s, and the pull request would publish them; "+
		"push %s first", git.Short(private), append(names, "them")[0])
}

// privateCommit returns a commit of head that a person made outside the issue's branch and that no public commit has, or "".
func (r *Repository) privateCommit(ctx context.Context, head string, public []string) (string, error) {
	m, users := r.mirror, []string{r.branch.base}
	for ref, tip := range m.refs {
		if name, isBranch := strings.CutPrefix(ref, sourceRefs); isBranch && !isIssueBranch(name) || strings.HasPrefix(ref, tagRefs) {
			users = append(users, tip)
		}
	}
	list := func(excluded []string) (string, error) {
		return m.Input(ctx, git.Revisions([]string{head}, excluded),
			"rev-list", "--no-commit-header", "--format=%H %ce", "--ignore-missing", "--stdin")
	}
	unpublished, err := list(public)
	if err != nil {
		return "", err
	}
	issuesOwn, err := list(slices.Concat(public, users))
	for line := range strings.Lines(unpublished) {
		if id, committer, _ := strings.Cut(strings.TrimSpace(line), " "); committer != wire.AgentEmail && !strings.Contains(issuesOwn, id) {
			return id, err
		}
	}
	return "", err
}

// pushToForge moves a branch from was, which is empty for a new one, to head.
func (r *Repository) pushToForge(ctx context.Context, name, head, was string, public []string) error {
	m, ref := r.mirror, localRefs+name
	if exists(string(m.lfsStore())) {
		listing, err := m.Input(ctx, git.Revisions([]string{head}, public),
			"rev-list", "--objects", "--no-object-names", "--ignore-missing", "--stdin")
		if err != nil {
			return err
		}
		oids, err := m.lfsObjectsIn(ctx, strings.Fields(listing))
		if err == nil {
			err = r.uploadLFS(ctx, nil, m.forge.PushURL, oids)
		}
		if err != nil {
			return fmt.Errorf("send the branch's Git LFS files: %w", err)
		}
	}
	report, err := transfer(ctx, m.withSourcesAccess(m.Repo), nil,
		"push", "--porcelain", "--force-with-lease="+ref+":"+was, "--", m.forge.PushURL, head+":"+ref)
	if refusal := refusalIn(report); refusal != "" {
		return fmt.Errorf("the forge refused the push to %s: %s; let the account push there", name, cmp.Or(remoteWords(err), refusal))
	} else if err != nil {
		return forgeFailure("push to", m.forge.PushURL, err)
	}
	return nil
}

// remoteWords returns what the other end printed during a push that failed.
func remoteWords(err error) string {
	var words []string
	if failure, failed := errors.AsType[*git.Error](err); failed {
		for line := range strings.Lines(failure.Stderr) {
			if said, found := strings.CutPrefix(line, "remote:"); found {
				words = append(words, strings.Fields(said)...)
			}
		}
	}
	return strings.Join(words, " ")
}

// Conflicts returns the paths that keep the pull request from being merged, as the forge has its two branches now.
func (r *Repository) Conflicts(ctx context.Context) (paths []string, err error) {
	m := r.mirror
	var base, head string
	err = r.onForge(ctx, func(view forgeView) (err error) {
		if base, err = m.fetchForgeBranch(ctx, m.forge.URL, view.upstream, m.forge.Base); err == nil {
			head, err = m.fetchForgeBranch(ctx, m.forge.PushURL, view.own, m.forge.Branch)
		}
		return err
	})
	if err != nil || base == "" || head == "" {
		return nil, err
	}
	return merge.Conflicts(ctx, m.Repo, base, head)
}

var (
	// templateFolders are where forges look for a template, in their order.
	templateFolders = []string{".forgejo", ".gitea", ".github", ".", "docs"}
	templateName    = regexp.MustCompile(`(?i)^pull_request_template(\.md|\.txt)?$`)
)

// pullTemplate returns a commit's template for pull requests, or "" if it has none that can be read.
func (m *mirror) pullTemplate(ctx context.Context, commit string) string {
	const maxBytes = 16 << 10
	args := []string{"ls-tree", "-z", "--format=%(objecttype) %(path)", commit, "--"}
	for _, folder := range templateFolders {
		args = append(args, folder+"/")
	}
	listing, _ := m.Output(ctx, args...)
	for _, folder := range templateFolders {
		for _, entry := range git.Split(listing) {
			if name, isFile := strings.CutPrefix(entry, "blob "); isFile && path.Dir(name) == folder && templateName.MatchString(path.Base(name)) {
				content, _ := firstBytes(maxBytes, func(to io.Writer) error { return m.Stream(ctx, nil, to, "cat-file", "blob", commit+":"+name) })
				text, _ := textfile.Decode(name, content)
				return text
			}
		}
	}
	return ""
}
