package workspace

import (
	"cmp"
	"context"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/belay/belay/internal/git"
	"github.com/belay/belay/internal/runner/workspace/clone"
	"github.com/belay/belay/internal/wire"
)

// Repository is an issue's branch in the runner's mirror, as just fetched.
type Repository struct {
	spec   Spec
	mirror *mirror
	branch branch
	// submodules are set by fetchFiles.
	submodules []clone.Submodule
	// baseBranch is the name of the project's base branch, once baseBranchTips has found it.
	baseBranch string
	// included is set for a workspace.
	included includedRecord
	// notified are the lines that notifyOnce has passed on.
	notified []string
}

// OpenRepository fetches the issue's repository, for work that needs no workspace.
func OpenRepository(ctx context.Context, spec Spec) (r *Repository, err error) {
	r = &Repository{spec: spec}
	if r.mirror, err = findMirror(ctx, spec.Home, spec.Issue.ID, spec.Project.Repository); err != nil {
		return nil, err
	}
	if err := r.mirror.open(ctx, spec, nil); err != nil {
		return nil, err
	}
	r.branch = r.mirror.knownBranch(ctx, spec.Issue, spec.Project)
	return r, nil
}

// Borrowed lists the mirror's folders that a checkout uses objects from, which the sandbox must allow it to read.
func (r *Repository) Borrowed() []string {
	if r == nil || r.spec.Sealed {
		return nil
	}
	borrowed := []string{filepath.Join(r.mirror.Dir, "objects"), filepath.Join(string(r.mirror.lfsStore()), "objects")}
	for _, module := range r.submodules {
		borrowed = append(borrowed, module.Mirror)
	}
	return borrowed
}

// top describes the top-level repository for fetching submodules and LFS objects. Its trusted commits are taken from
// the target branch, because the base may itself be an agent's work, as it is for a sub-issue.
func (r *Repository) top(ctx context.Context) superproject {
	m, b := r.mirror, r.branch
	top := superproject{
		repo: m.Repo, url: m.source.upstream(), config: m.source.config, gitDir: m.source.gitDir, checkout: m.source.location,
	}
	top.trusted = distinct(m.MergeBase(ctx, b.base, b.target), b.target)
	if len(top.trusted) == 0 && r.spec.Issue.Parent == nil {
		top.trusted = distinct(b.base)
	}
	return top
}

// distinct drops empty ids and repeats, and keeps the order.
func distinct(ids ...string) (kept []string) {
	for _, id := range ids {
		if id != "" && !slices.Contains(kept, id) {
			kept = append(kept, id)
		}
	}
	return kept
}

// fetchFiles fetches the submodules, LFS objects and missing blobs needed to check out the branch, or its merge with
// the target or with the other commits. The mirror must be locked.
func (r *Repository) fetchFiles(ctx context.Context, others ...string) (notes []string, err error) {
	m, b, top := r.mirror, r.branch, r.top(ctx)
	top.wanted = distinct(slices.Concat(top.trusted, []string{b.base, b.remote}, others)...)
	if err := m.fetchMissing(ctx, distinct(append([]string{b.local}, top.wanted...)...)); err != nil {
		return nil, err
	}
	var local lfsStore
	if m.source.isPath() {
		local = m.source.lfsStore()
	}
	r.submodules, notes = m.fetchSubmodules(ctx, top)
	top.url = cmp.Or(m.forge.URL, top.url)
	return append(notes, m.fetchLFS(ctx, top, local)...), ctx.Err()
}

// request builds a step's Request, with the fields that all steps share.
func (r *Repository) request(ctx context.Context, step clone.Step) clone.Request {
	m, b := r.mirror, r.branch
	request := clone.Request{
		Step: step, Mirror: m.Dir, Branch: b.name,
		Base: b.base, Target: b.target, Kept: b.local, Remote: b.remote, Published: b.published, Merged: b.merged,
		Known:    distinct(b.base, b.published),
		Settings: m.source.settings(), Submodules: r.submodules, Included: slices.Sorted(maps.Keys(r.included)),
		Author: r.spec.author, Agent: r.spec.agent(), Trailers: wire.Trailers(r.spec.RunID, r.spec.ContextDigest),
	}
	if request.Author != request.Agent {
		request.Trailers = "Co-authored-by: " + request.Agent.String() + "\n" + request.Trailers
	}
	if r.spec.Sealed {
		r.seal(ctx, &request)
		return request
	}
	request.Known = append(request.Known, m.sourceTips()...)
	request.Refs = maps.Clone(m.refs)
	maps.DeleteFunc(request.Refs, func(name, _ string) bool {
		return !strings.HasPrefix(name, sourceRefs) && !strings.HasPrefix(name, tagRefs)
	})
	if asOf := r.spec.Issue.AsOf; asOf != 0 && (step == clone.Create || step == clone.Prepare) {
		m.rewind(ctx, request.Refs, b.local, asOf/1000)
	}
	return request
}

// rewind sets refs back to their state at asOf (Unix seconds), when the replayed run originally started. Newer branches
// and tags would show the agent the original run's solution, and those of earlier replays.
func (m *mirror) rewind(ctx context.Context, refs map[string]string, start string, asOf int64) {
	listing, err := m.Output(ctx, "for-each-ref", "--no-merged", start, "--format=%(creatordate:unix) %(refname)", sourceRefs, tagRefs)
	if err != nil {
		clear(refs)
	}
	for line := range strings.Lines(listing) {
		date, name, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		if made, _ := strconv.ParseInt(date, 10, 64); made < asOf {
			continue
		}
		var was string
		if branch, found := strings.CutPrefix(name, sourceRefs); found {
			before := "--min-age=" + strconv.FormatInt(asOf-1, 10)
			was, _ = m.Output(ctx, "rev-list", "-n", "1", "--first-parent", before, name, "^"+start, "--")
			if !isIssueBranch(branch) {
				was = cmp.Or(was, m.MergeBase(ctx, start, name))
			}
		}
		refs[name] = was
		if was == "" {
			delete(refs, name)
		}
	}
}

// findAuthor returns the commits' author: the responsible person, else the user in the repository's git config, else the agent.
func (r *Repository) findAuthor(ctx context.Context) git.Identity {
	if person := r.spec.Author; person != nil {
		return git.NewIdentity(person.Name, cmp.Or(person.Email, "user@belay.invalid"), "Belay user")
	}
	repo := r.mirror.Repo
	if r.mirror.source.hasCheckout {
		repo = r.mirror.source.repo()
	}
	if user, found := repo.User(ctx); found {
		return user
	}
	return r.spec.agent()
}
