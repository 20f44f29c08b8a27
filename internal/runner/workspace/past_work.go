package workspace

import (
	"context"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/git"
	"github.com/belay/belay/internal/stringx"
	"github.com/belay/belay/internal/testpath"
	"github.com/belay/belay/internal/wire"
)

// StartFromPastWork finds two commits that differ by a past task's work, and treats the first as the branch's base.
func (r *Repository) StartFromPastWork(ctx context.Context, job wire.VetJob) (base, answer string, err error) {
	m := r.mirror
	has := func(commit string) bool {
		_, err := m.resolveBase(ctx, commit)
		return commit != "" && err == nil
	}
	err = m.locked(ctx, func() error {
		if !has(job.Base) {
			return fmt.Errorf("its base commit %s is gone from %s", git.Short(job.Base), m.source)
		}
		base, answer = job.Base, job.Head
		if has(job.Head) && m.Contains(ctx, job.Head, base) {
			// A branch that has merged its target holds other people's work and tests too.
			merge, err := m.Output(ctx, "rev-list", "-n", "1", "--merges", "--first-parent", base+".."+job.Head)
			if merge == "" {
				return err
			}
			if job.Merged == job.Head {
				if taken := m.Commit(ctx, merge+"^2"); m.Contains(ctx, taken, base) {
					base = taken
				}
				return nil
			}
		}
		if !has(job.Merged) {
			return fmt.Errorf("its merged commit is gone from %s", m.source)
		}
		if answer = job.Merged; job.Merged != job.Head {
			base = m.Commit(ctx, job.Merged+"^")
		}
		return nil
	})
	if err != nil {
		return "", "", err
	}
	r.branch.name, r.branch.base, r.branch.local, r.spec.author = "belay/"+r.spec.Issue.Identifier, base, base, r.spec.agent()
	return base, answer, r.fetchFilesOf(ctx, answer)
}

const (
	// maxSearchedCommits is how far PastCommits goes back.
	maxSearchedCommits = 2000
	maxMessageBytes    = 64 << 10
)

// PastCommits lists the base branch's commits that changed both tests and code, newest first. It leaves out merges, whose messages
// describe no task.
func (r *Repository) PastCommits(ctx context.Context, job wire.CommitsJob) (found []wire.PastCommit, _ error) {
	m := r.mirror
	if r.branch.target == "" {
		return nil, fmt.Errorf("%s has no branch %q; correct the project's baseBranch", m.source, r.branch.targetName)
	}
	listing, err := m.Output(ctx, "rev-list", "--parents", "--min-parents=1", "--max-parents=1",
		fmt.Sprint("--max-count=", maxSearchedCommits), r.branch.target)
	if err != nil {
		return nil, err
	}
	for line := range strings.Lines(listing) {
		commit, parent, _ := strings.Cut(strings.TrimSpace(line), " ")
		changes, err := m.Changes(ctx, parent, commit)
		if err != nil {
			return nil, err
		}
		isTest := func(change git.Change) bool { return testpath.Patterns(job.TestPaths).Match(change.Path) }
		isCode := func(change git.Change) bool {
			return !isTest(change) && !slices.Contains(proseExtensions, path.Ext(change.Path))
		}
		if !slices.ContainsFunc(changes, isTest) || !slices.ContainsFunc(changes, isCode) {
			continue
		}
		message, err := m.Output(ctx, "rev-list", "-n", "1", "--no-commit-header", "--encoding=UTF-8", "--format=%B", commit)
		if err != nil {
			return nil, err
		}
		message = stringx.Clip(strings.TrimSpace(stringx.Storable(message)), maxMessageBytes)
		if found = append(found, wire.PastCommit{Commit: commit, Parent: parent, Message: message}); len(found) >= job.Limit {
			break
		}
	}
	if len(found) == 0 && exists(filepath.Join(m.Dir, "shallow")) {
		return nil, fmt.Errorf("%s is a shallow clone, whose commits give no task; run `git fetch --unshallow` there", m.source)
	}
	return found, nil
}

var proseExtensions = []string{".md", ".mdx", ".rst", ".adoc"}
