package clone

import (
	"os"
	"path/filepath"

	"github.com/belay/belay/internal/git"
)

// seal gives the clone and its submodules their own copies of the objects that their refs reach, and ends their borrowing.
func (c *clone) seal() {
	dirs := []string{c.dir}
	for _, module := range c.Submodules {
		dirs = append(dirs, filepath.Join(c.dir, module.dir()))
	}
	for _, dir := range dirs {
		if alternates := filepath.Join(dir, ".git/objects/info/alternates"); c.err == nil && exists(alternates) {
			// A partial clone's mirror lacks the files of old commits.
			_, err := openRepo(dir).Input(c.ctx, "", "pack-objects", "--quiet", "--all", "--window=0", "--delta-base-offset",
				"--missing=allow-any", ".git/objects/pack/pack")
			c.fail(err)
			c.fail(os.Remove(alternates))
		}
	}
}

// inMirror looks ids up in the mirror. A sealed clone cannot read that, and finds none.
func (c *clone) inMirror(ids []string) map[string]git.Object {
	if c.Sealed {
		return nil
	}
	objects, err := git.Bare(c.Mirror).Objects(c.ctx, ids)
	c.fail(err)
	return objects
}
