package clone

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/text/unicode/norm"

	"github.com/belay/belay/internal/git"
	"github.com/belay/belay/internal/proc"
)

const (
	indexFile = ".git/index"
	// A spare may take one part in spareDiskShare of the free disk space.
	spareDiskShare = 10
)

// makeSpare checks out the files of Kept that depend on nothing but the commit and the checkoutRules. It leaves out
// submodules and filtered files, such as Git LFS's, whose content may be available at one time and not at another.
func (c *clone) makeSpare() {
	c.initialize()
	c.git("read-tree", c.Kept)
	attributes := c.indexAttributes()
	filtered := map[string]bool{}
	for fields := strings.Split(attributes, "\x00"); len(fields) >= 3; fields = fields[3:] {
		filtered[fields[0]] = filtered[fields[0]] || fields[1] == "filter"
	}
	var paths []string
	var bytes uint64
	for _, entry := range git.Split(c.git("ls-tree", "-r", "-z", "--long", c.Kept)) {
		header, name, _ := strings.Cut(entry, "\t") // MODE TYPE ID SIZE, where a submodule has no size
		if size, err := strconv.ParseUint(header[strings.LastIndex(header, " ")+1:], 10, 64); err == nil && !filtered[name] {
			const block = 4096
			paths, bytes = append(paths, name), bytes+size+block
		}
	}
	var disk syscall.Statfs_t
	c.fail(syscall.Statfs(".", &disk))
	if c.err != nil || bytes > disk.Bavail*uint64(disk.Bsize)/spareDiskShare || c.pathsCollide() {
		return
	}
	c.input(git.Join(paths), "checkout-index", "--force", "--index", "-z", "--stdin")
	// Git reads a file again if it is as new as the index, in case it was edited within that second. Nothing edits a spare.
	c.fail(os.Chtimes(indexFile, time.Time{}, time.Now().Add(time.Second)))
	c.report.Rules = c.checkoutRules(attributes)
}

// initializeFromSpare is initialize for a folder that holds a spare. Only the files and the index stay, and `git reset
// --hard` then writes each file that is missing, has been touched, or differs in Kept.
func (c *clone) initializeFromSpare() {
	entries, err := os.ReadDir(".git")
	c.fail(err)
	for _, entry := range entries {
		if name := ".git/" + entry.Name(); name != indexFile {
			c.fail(proc.RemoveTree(name))
		}
	}
	c.initialize()
	if c.checkoutRules(c.indexAttributes()) != c.SpareRules {
		c.fail(errors.New("git's settings have changed since the spare clone was made"))
	}
	if c.pathsCollide() {
		c.fail(errors.New("this file system takes some of the paths for the same"))
	}
	c.git("clean", "--quiet", "--force", "--force", "-d", "-x")
}

// indexAttributes lists the attributes of each path in the index, from every source, as `git check-attr -z` prints them.
func (c *clone) indexAttributes() string {
	return c.input(c.git("ls-files", "-z"), "check-attr", "--cached", "--all", "-z", "--stdin")
}

// checkoutRules returns a digest of all that decides how a blob becomes a file: git's version, its settings, the paths'
// attributes and the umask.
func (c *clone) checkoutRules(attributes string) string {
	config, err := c.repo.Config(c.ctx)
	c.fail(err)
	maps.DeleteFunc(config, func(key, _ string) bool {
		section, _, _ := strings.Cut(key, ".")
		// These name the people, the submodules and the clone's own folder.
		return section == "user" || section == "committer" || section == "submodule" ||
			key == "core.excludesfile" || key == "core.attributesfile"
	})
	umask := syscall.Umask(0)
	syscall.Umask(umask)
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %q %o %s", c.git("version"), config, umask, attributes)))
}

// pathsCollide reports whether the file system takes two paths of the index and of Kept for the same. The result of a checkout
// then depends on what was there before.
func (c *clone) pathsCollide() bool {
	return c.git("config", "--type=bool", "--default=false", "core.ignoreCase") == "true" &&
		differOnlyInCase(git.Split(c.git("ls-files", "-z")+c.git("ls-tree", "-r", "-z", "--name-only", c.Kept)))
}

// differOnlyInCase reports whether two of the paths, or of their folders, differ only in case or in Unicode normalization.
func differOnlyInCase(paths []string) bool {
	spellings := map[string]string{}
	for _, name := range paths {
		for ; name != "." && name != "/"; name = path.Dir(name) {
			folded := strings.ToLower(norm.NFC.String(name))
			if spelling, seen := spellings[folded]; seen && spelling != name {
				return true
			} else if seen {
				break
			}
			spellings[folded] = name
		}
	}
	return false
}

// countFiles reads the number of entries from the index's header. It returns 0 if it cannot.
func countFiles() int {
	index, err := os.Open(indexFile)
	if err != nil {
		return 0
	}
	defer index.Close()
	var header [12]byte // a signature, a version and the count
	if _, err := io.ReadFull(index, header[:]); err != nil {
		return 0
	}
	return int(binary.BigEndian.Uint32(header[8:]))
}
