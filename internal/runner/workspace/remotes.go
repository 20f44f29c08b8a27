package workspace

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/belay/belay/internal/git"
	"github.com/belay/belay/internal/wire"
)

// Remotes returns the URLs of a repository's remotes, with the one that a pull request should go to first: the one chosen with
// `gh repo set-default`, else the one that the branch tracks, else origin.
func Remotes(ctx context.Context, job wire.RemotesJob) (urls []string, err error) {
	s, err := findSource(ctx, job.Repository)
	if err != nil || !s.isPath() {
		return nil, err
	}
	var chosen, others []string
	for _, key := range slices.Sorted(maps.Keys(s.config)) {
		rest, isRemote := strings.CutPrefix(key, "remote.")
		if name, found := strings.CutSuffix(rest, ".gh-resolved"); isRemote && found {
			chosen = append(chosen, name)
		} else if name, found := strings.CutSuffix(rest, ".url"); isRemote && found {
			others = append(others, name)
		}
	}
	for _, name := range distinct(slices.Concat(chosen, []string{s.config["branch."+job.Branch+".remote"], "origin"}, others)...) {
		if written := s.config["remote."+name+".url"]; written != "" {
			rewritten, _ := s.repo().Output(ctx, "remote", "get-url", "--", name) // with url.*.insteadOf applied
			urls = append(urls, git.WithoutCredentials(written), git.WithoutCredentials(rewritten))
		}
	}
	return distinct(urls...), nil
}
