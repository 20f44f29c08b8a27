package merge

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/git"
)

// Commit returns the commit that the target should move to: a merge commit, a squash, or the head itself for a
// fast-forward. It follows the repository's merge.ff and commit.gpgSign settings, and moves no ref. fallback is the
// identity to use if git has no user configured.
func (p Preview) Commit(ctx context.Context, squash bool, fallback git.Identity) (string, error) {
	config, err := p.repo.Config(ctx)
	if err != nil {
		return "", err
	}
	forward, policy := p.repo.Contains(ctx, p.Head, p.Target), config["merge.ff"]
	switch {
	case squash:
	case forward && (policy == "" || config.Bool("merge.ff")):
		return p.Head, nil
	case policy == "only":
		return "", fault.New(fault.Conflict, "the branch %s has moved on, and git's merge.ff allows only a fast-forward; "+
			"squash, or have the agent rebase: belay do --issue %s \"rebase onto origin/%[1]s\"", p.TargetBranch, p.Identifier)
	}
	commits, err := p.commits(ctx)
	if err != nil {
		return "", err
	}
	own := slices.DeleteFunc(slices.Clone(commits), func(c commit) bool { return !c.own })

	repo := p.repo
	if _, found := repo.User(ctx); !found {
		repo = repo.WithEnv(fallback.AsAuthor()...).WithEnv(fallback.AsCommitter()...)
	}
	args := []string{"commit-tree", p.Tree, "-p", p.Target, "-p", p.Head}
	message := fmt.Sprintf("Merge %s: %s\n\n%s", p.Identifier, p.Title, strings.Join(runTrailers(own), "\n"))
	if squash {
		parent := p.Target
		if repo.Contains(ctx, p.Base, p.Target) && repo.Contains(ctx, p.Head, p.Base) {
			// The branch started from commits that the target lacks. They are other people's, so keep them and squash on top.
			parent = p.Base
		}
		args = []string{"commit-tree", p.Tree, "-p", parent}
		message = p.squashMessage(own)
		if len(own) > 0 {
			repo = repo.WithEnv(own[0].author.AsAuthor()...)
		}
	}
	if config.Bool("commit.gpgsign") {
		args = append(args, "-S")
	}
	id, err := repo.Input(ctx, strings.TrimSpace(message)+"\n", args...)
	if err != nil {
		return "", fault.New(fault.Conflict, "git could not make the commit: %s", git.Explain(err))
	}
	return id, nil
}

var (
	runTrailer      = regexp.MustCompile(`(?m)^Belay-(Run|Context): .*$`)
	coAuthorTrailer = regexp.MustCompile(`(?mi)^Co-authored-by: .*$`)
)

// runTrailers returns the Belay-Run and Belay-Context trailers of the newest commit that has them.
func runTrailers(commits []commit) []string {
	for _, c := range slices.Backward(commits) {
		if found := runTrailer.FindAllString(c.message, -1); len(found) > 0 {
			return found[max(len(found)-2, 0):]
		}
	}
	return nil
}

// squashMessage returns the message for a squash. A single commit keeps its message; several are listed under the
// issue's title.
func (p Preview) squashMessage(own []commit) string {
	work := slices.DeleteFunc(slices.Clone(own), func(c commit) bool { return c.isMerge })
	if len(work) == 1 {
		return work[0].message
	}
	paragraphs := []string{p.Identifier + ": " + p.Title}
	var coAuthors []string
	for _, c := range work {
		text := runTrailer.ReplaceAllString(coAuthorTrailer.ReplaceAllString(c.message, ""), "")
		paragraphs = append(paragraphs, "* "+strings.TrimSpace(text))
		coAuthors = append(coAuthors, coAuthorTrailer.FindAllString(c.message, -1)...)
		if c.author != own[0].author {
			coAuthors = append(coAuthors, "Co-authored-by: "+c.author.String())
		}
	}
	slices.Sort(coAuthors)
	return strings.Join(append(paragraphs, strings.Join(append(slices.Compact(coAuthors), runTrailers(own)...), "\n")), "\n\n")
}

// Draft makes an unsigned commit of the merged tree, for a check to run on.
func (p Preview) Draft(ctx context.Context, by git.Identity) (string, error) {
	return p.repo.WithEnv(by.AsAuthor()...).WithEnv(by.AsCommitter()...).
		Input(ctx, "Merge "+p.Identifier+"\n", "commit-tree", "--no-gpg-sign", p.Tree, "-p", p.Target, "-p", p.Head)
}
