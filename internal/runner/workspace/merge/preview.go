// Package merge previews and performs the merge of an issue's branch. Both start from one Preview, so the tree that is
// shown and checked is the tree that is committed. The command line and the runner both use it.
package merge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/git"
	"github.com/belay/belay/internal/wire"
)

// Branch describes an issue's branch and its target.
type Branch struct {
	// Identifier and Title are the issue's, and RunIDs its runs.
	Identifier, Title string
	RunIDs            []string
	// Name is the branch's own, for conflict markers.
	Name string
	// Base is where the branch started, and Head its tip.
	Base, Head string
	// TargetBranch is a name, and Target its tip.
	TargetBranch, Target string
}

// Preview is a merge that has been computed but not committed.
type Preview struct {
	Branch
	// Tree has conflict markers in the files that Conflicts lists.
	Tree      string
	Conflicts []string

	repo git.Repo
}

// NewPreview merges in memory. It changes no ref, index or file.
func NewPreview(ctx context.Context, repo git.Repo, b Branch) (Preview, error) {
	p := Preview{Branch: b, repo: repo}
	var err error
	p.Tree, p.Conflicts, err = mergeTrees(ctx, repo, b.Target, b.Head)
	if len(p.Conflicts) > 0 {
		// Git labels conflict markers with its arguments. Only a tree that cannot be merged is made from names, since they can move.
		p.Tree, _, err = mergeTrees(ctx, repo, nameOf(ctx, repo, b.TargetBranch, b.Target), nameOf(ctx, repo, b.Name, b.Head))
	}
	if err != nil {
		return p, fault.New(fault.Conflict, "cannot merge %s into %s: %w", b.Identifier, b.TargetBranch, err)
	}
	return p, nil
}

// nameOf returns the branch's name if the repository has it at the commit, and else the commit's short id.
func nameOf(ctx context.Context, repo git.Repo, branch, commit string) string {
	for _, name := range []string{branch, "origin/" + branch, git.Short(commit)} {
		if name != "" && repo.Commit(ctx, name) == commit {
			return name
		}
	}
	return commit
}

// Git's exit statuses for a merge with conflicts, and for an unknown option.
const conflictStatus, usageStatus = 1, 129

func mergeTrees(ctx context.Context, repo git.Repo, target, head string) (tree string, conflicts []string, err error) {
	var output strings.Builder
	err = repo.Stream(ctx, nil, &output, "merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", target, head)
	fields := git.Split(output.String())
	switch {
	case git.ExitedWith(err, usageStatus):
		return "", nil, errors.New("this needs git 2.38 or later; upgrade git")
	case err != nil && !git.ExitedWith(err, conflictStatus):
		return "", nil, err
	case len(fields) == 0 || !git.IsID(fields[0]):
		return "", nil, cmp.Or(err, git.ErrUnreadable)
	case err != nil && len(fields) == 1:
		return fields[0], []string{"a folder that was renamed"}, nil // the one conflict that has no file
	}
	return fields[0], fields[1:], nil
}

// Conflicts returns the paths that keep head from being merged into target.
func Conflicts(ctx context.Context, repo git.Repo, target, head string) ([]string, error) {
	_, conflicts, err := mergeTrees(ctx, repo, target, head)
	return conflicts, err
}

// Refusal returns the reason why the merge cannot be made, or nil if it can.
func (p Preview) Refusal(ctx context.Context) error {
	switch {
	case len(p.Conflicts) > 0:
		return fault.New(fault.Conflict, "%s conflicts with %s in %s; "+
			"have the agent resolve that: belay do --issue %[1]s \"merge origin/%[2]s\"",
			p.Identifier, p.TargetBranch, strings.Join(p.Conflicts, ", "))
	case p.Tree == p.repo.Tree(ctx, p.Target):
		return fault.New(fault.Conflict, "%s would change nothing in %s", p.Identifier, p.TargetBranch)
	}
	return nil
}

// IsHeadsTree reports whether the merged tree equals the tree of the branch's tip. If so, the result of the branch's
// check applies to the merge too.
func (p Preview) IsHeadsTree(ctx context.Context) bool { return p.Tree == p.repo.Tree(ctx, p.Head) }

// diff returns the git arguments to diff the target against the merged tree. It uses the plumbing command diff-tree, so
// that the user's settings cannot hide a change or run a program.
func (p Preview) diff(options ...string) []string {
	return slices.Concat(
		[]string{"-c", "core.quotePath=false", "diff-tree", "-r", "--find-renames", "--ignore-submodules=none"},
		options, []string{p.Target, p.Tree})
}

// WriteDiff writes the diff between the target and the merged tree. format is a git option such as --patch or --stat.
func (p Preview) WriteDiff(ctx context.Context, to io.Writer, format string) error {
	// With full blob ids, git apply can apply a binary file's change in any repository that has the branch.
	return p.repo.Stream(ctx, nil, to, p.diff(format, "--full-index")...)
}

// Outline describes the merge, without its files.
func (p Preview) Outline(ctx context.Context) (wire.Changes, error) {
	changes := NoChanges(p.Branch)
	changes.Tree, changes.Conflicts = p.Tree, append(changes.Conflicts, p.Conflicts...)
	commits, err := p.commits(ctx)
	if err != nil {
		return changes, err
	}
	for _, c := range commits {
		changes.Commits = append(changes.Commits, wire.ChangedCommit{Commit: c.id, Subject: c.subject(), Author: c.author.Name, Own: c.own})
	}
	return changes, nil
}

// Changes describes the merge, without its patch.
func (p Preview) Changes(ctx context.Context) (wire.Changes, error) {
	changes, err := p.Outline(ctx)
	if err != nil {
		return changes, err
	}
	counts, err := p.repo.Output(ctx, p.diff("--numstat", "-z")...)
	if err != nil {
		return changes, err
	}
	files, err := parseNumstat(counts)
	changes.Files = append(changes.Files, files...)
	return changes, err
}

// parseNumstat reads the output of diff-tree --numstat -z.
func parseNumstat(counts string) (files []wire.ChangedFile, err error) {
	if counts != "" && !strings.HasSuffix(counts, "\x00") {
		return nil, git.ErrUnreadable
	}
	for fields := git.Split(counts); len(fields) > 0; fields = fields[1:] {
		// Lines added, lines removed and the path. A rename's two paths follow as fields of their own.
		parts := strings.SplitN(fields[0], "\t", 3)
		if len(parts) < 3 || parts[2] == "" && len(fields) < 3 {
			return nil, git.ErrUnreadable
		}
		file := wire.ChangedFile{Path: parts[2], Binary: parts[0] == "-"}
		file.LinesAdded, _ = strconv.Atoi(parts[0])
		file.LinesRemoved, _ = strconv.Atoi(parts[1])
		if file.Path == "" {
			file.OldPath, file.Path, fields = fields[1], fields[2], fields[2:]
		}
		files = append(files, file)
	}
	return files, nil
}

// NoChanges returns the Changes of a branch that has nothing to merge.
func NoChanges(b Branch) wire.Changes {
	return wire.Changes{
		TargetBranch: b.TargetBranch, TargetCommit: b.Target, HeadCommit: b.Head,
		Commits: []wire.ChangedCommit{}, Files: []wire.ChangedFile{}, Conflicts: []string{},
	}
}

// commit is a commit that the merge would add to the target.
type commit struct {
	id, message  string
	author       git.Identity
	own, isMerge bool
}

func (c commit) subject() string {
	subject, _, _ := strings.Cut(c.message, "\n")
	return subject
}

// commits lists the commits that the merge would add, oldest first. A commit is the issue's own if its trailer names
// one of the runs, or if it has no trailer and an agent committed it after the branch's base.
func (p Preview) commits(ctx context.Context) ([]commit, error) {
	const format = "--format=%x00%P%n%an%n%ae%n%ce%n%(trailers:key=" + wire.RunTrailer + ",valueonly,unfold,separator=%x20)%n%B%x00"
	listing, err := p.repo.Output(ctx, "rev-list", "--reverse", "--topo-order", "--encoding=UTF-8", format, p.Head, "^"+p.Target)
	if err != nil {
		return nil, fmt.Errorf("list the commits of %s: %w", p.Identifier, err)
	}
	sinceBase, err := p.repo.Input(ctx, git.Revisions([]string{p.Head}, []string{p.Target, p.Base}),
		"rev-list", "--ignore-missing", "--stdin")
	if err != nil {
		return nil, fmt.Errorf("list the commits of %s: %w", p.Identifier, err)
	}
	return parseCommits(listing, sinceBase, p.RunIDs)
}

// parseCommits reads the listing that commits asks for. sinceBase has the ids of the commits after the branch's base.
func parseCommits(listing, sinceBase string, runIDs []string) (commits []commit, err error) {
	for fields := strings.Split(listing, "\x00"); len(fields) > 1; fields = fields[2:] {
		id, f := strings.TrimPrefix(strings.TrimSpace(fields[0]), "commit "), strings.SplitN(fields[1], "\n", 6)
		if len(fields) < 3 || len(f) < 6 {
			return nil, git.ErrUnreadable
		}
		runs := strings.Fields(f[4])
		own := slices.ContainsFunc(runs, func(run string) bool { return slices.Contains(runIDs, run) }) ||
			len(runs) == 0 && f[3] == wire.AgentEmail && strings.Contains(sinceBase, id)
		commits = append(commits, commit{
			id: id, message: strings.TrimSpace(f[5]), author: git.Identity{Name: f[1], Email: f[2]},
			own: own, isMerge: strings.Contains(f[0], " "),
		})
	}
	return commits, nil
}
