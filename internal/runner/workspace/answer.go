package workspace

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/git"
	"github.com/belay/belay/internal/runner/workspace/clone"
	"github.com/belay/belay/internal/testpath"
	"github.com/belay/belay/internal/wire"
)

// seal takes out of a step's request all that came after the branch's base. The base branch is shown as it was then.
func (r *Repository) seal(ctx context.Context, request *clone.Request) {
	b := r.branch
	request.Sealed, request.Target, request.Known, request.Refs = true, b.base, []string{b.base}, map[string]string{}
	if b.targetName != "" {
		request.Refs[sourceRefs+b.targetName] = b.base
	}
	// Builds often take their version from the tags. If these cannot be listed, the clone goes without.
	tags, _ := r.mirror.Output(ctx, "for-each-ref", "--merged", b.base, "--format=%(refname)", tagRefs)
	for name := range strings.FieldsSeq(tags) {
		if id := r.mirror.refs[name]; id != "" {
			request.Refs[name] = id
		}
	}
}

// LayTestsOver returns a commit on top of head whose tests are exactly the answer's. It also undoes head's changes to the files
// that the check runs, unless the answer changed them too.
func (r *Repository) LayTestsOver(ctx context.Context, head string, answer wire.Answer) (string, error) {
	m := r.mirror
	if err := r.fetchFilesOf(ctx, answer.Commit); err != nil {
		return "", err
	}
	answered, err := m.Changes(ctx, r.branch.base, answer.Commit)
	if err != nil {
		return "", err
	}
	scripts := slices.DeleteFunc(r.ChangedScripts(ctx, r.spec.Project.Check, head), func(script string) bool {
		return slices.ContainsFunc(answered, func(change git.Change) bool { return change.Path == script })
	})
	differences, err := m.Changes(ctx, head, answer.Commit)
	if err != nil {
		return "", err
	}
	var entries []string
	for _, change := range differences {
		if testpath.Patterns(answer.TestPaths).Match(change.Path) || slices.Contains(scripts, change.Path) {
			entries = append(entries, change.Mode+" "+change.ID+"\t"+change.Path) // a mode of zeros removes the path
		}
	}
	if len(entries) == 0 {
		return head, nil
	}
	return m.commitOnto(ctx, head, entries, r.spec.agent())
}

// commitOnto makes a commit on top of parent that changes the given index entries. No ref points to it.
func (m *mirror) commitOnto(ctx context.Context, parent string, entries []string, by git.Identity) (string, error) {
	dir, err := os.MkdirTemp(filepath.Dir(m.Dir), ".index-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	repo := m.WithEnv("GIT_INDEX_FILE=" + filepath.Join(dir, "index")).WithEnv(by.AsAuthor()...).WithEnv(by.AsCommitter()...)
	if err := repo.Run(ctx, "read-tree", parent); err != nil {
		return "", err
	}
	if _, err := repo.Input(ctx, git.Join(entries), "update-index", "-z", "--index-info"); err != nil {
		return "", err
	}
	tree, err := repo.Output(ctx, "write-tree")
	if err != nil {
		return "", err
	}
	return repo.Output(ctx, "commit-tree", "--no-gpg-sign", "-p", parent, "-m", "Lay the merged tests over the work", tree)
}

// fetchFilesOf makes sure that the mirror has a commit, and all that a checkout of it needs.
func (r *Repository) fetchFilesOf(ctx context.Context, commit string) error {
	return r.mirror.locked(ctx, func() error {
		if _, err := r.mirror.resolveBase(ctx, commit); err != nil {
			return fmt.Errorf("the commit %s is gone from %s", git.Short(commit), r.mirror.source)
		}
		_, err := r.fetchFiles(ctx, commit)
		return err
	})
}
