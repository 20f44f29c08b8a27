package clone

import (
	"slices"

	"github.com/belay/belay/internal/git"
)

// unstageIncluded takes the included files out of the index, where `git add -f` may have put them. One that a commit has
// already stays, since the runner holds that commit back.
func (c *clone) unstageIncluded() {
	if len(c.Included) == 0 || c.err != nil {
		return
	}
	added, _ := c.repo.Output(c.ctx, "diff-index", "--cached", "--name-only", "-z", "--diff-filter=A", "HEAD") // HEAD may be unborn
	if staged := slices.DeleteFunc(git.Split(added), func(path string) bool { return !c.isIncluded(path) }); len(staged) > 0 {
		c.input(git.Join(staged), "update-index", "--force-remove", "-z", "--stdin")
	}
}

func (c *clone) isIncluded(path string) bool {
	_, found := slices.BinarySearch(c.Included, path)
	return found
}
