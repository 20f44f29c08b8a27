//go:build integration && linux

package faults

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
)

// attributes are those of both repositories. The work that a killed runner kept is later merged with what the retry pushed.
// A scripted agent cannot resolve a conflict, so the files use git's union merge.
const attributes = "*.txt merge=union\n"

// hookArgument makes the test binary tell the campaign of a merge, and wait for its answer.
const hookArgument = "act-as-hook"

// checkCommand prints the tree of the files that it finds, and adds that to a list. So the campaign knows what was checked
// without taking Belay's word for it.
func (c *campaign) checkCommand() string {
	return fmt.Sprintf(`git add --all && tree=$(git write-tree) && echo $tree >>%q && echo $tree`, c.checkedTreesFile())
}

func (c *campaign) checkedTreesFile() string { return c.path("locks", "checked-trees") }

// makeRepository makes the bare repository that is on no forge. It logs each move of main, and holds back the answer to that push.
func (c *campaign) makeRepository(self string) string {
	bare, seed := c.path("wall.git"), c.path("wall")
	c.do("git", "init", "--quiet", "--initial-branch=main", seed)
	c.need(os.WriteFile(filepath.Join(seed, ".gitattributes"), []byte(attributes), 0o644))
	c.do("git", "-C", seed, "add", ".")
	c.do("git", "-C", seed, "-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "--quiet", "-m", "Begin")
	c.do("git", "clone", "--quiet", "--bare", seed, bare)
	c.do("git", "-C", bare, "config", "core.logAllRefUpdates", "true")
	c.do("git", "-C", bare, "config", "receive.autogc", "false") // the checks read commits that no branch has any more
	holder := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { c.holdForAFault("merge") }))
	c.t.Cleanup(holder.Close)
	hook := fmt.Sprintf("#!/bin/sh\nread -r _ _ ref\n[ $ref != refs/heads/main ] || exec %q %s %s\n", self, hookArgument, holder.URL)
	c.need(os.MkdirAll(filepath.Join(bare, "hooks"), 0o700))
	c.need(os.WriteFile(filepath.Join(bare, "hooks", "post-receive"), []byte(hook), 0o700))
	return bare
}
