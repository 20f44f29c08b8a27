package clone

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/git"
	"github.com/belay/belay/internal/proc"
)

// ownFolder holds Belay's files in the clone.
const ownFolder = ".git/belay"

// Settings are the user's own git settings that decide what a commit holds.
type Settings struct {
	// Exclude joins the global ignore file and the repository's info/exclude.
	Exclude string
	// GlobalAttributes and InfoAttributes are the content of the global attributes file and of info/attributes. The
	// first has lower precedence than the committed .gitattributes files, and the second higher.
	GlobalAttributes, InfoAttributes string
	// Core has line-ending settings, such as autocrlf.
	Core map[string]string
	LFS  bool
}

func (c *clone) create() {
	if c.Sealed {
		c.fail(proc.RemoveTree(".git/objects/pack")) // the folder may hold a checkout of a newer commit
	}
	if c.SpareRules == "" {
		c.initialize()
	} else {
		c.initializeFromSpare()
	}
	c.git("reset", "--quiet", "--hard")
	c.report.Files = countFiles()
	c.syncRefs()
	c.updateSubmodules()
	if c.Sealed {
		c.seal()
	}
}

func (c *clone) initialize() {
	c.fail(initRepository(c, c.dir, c.Mirror, c.Kept, c.Branch))
	c.configure()
	c.git("update-ref", c.ref(), c.Kept)
}

// initRepository creates an empty repository that uses a mirror's objects through alternates. commit is only used to
// choose the hash function.
func initRepository(c *clone, dir, mirror, commit, branch string) error {
	err := git.Repo{Dir: dir}.Run(c.ctx, "init", "--quiet", "--template=",
		"--object-format="+git.ObjectFormat(commit), "--initial-branch="+branch)
	if err != nil {
		return err
	}
	return borrowObjects(dir, mirror)
}

func borrowObjects(dir, mirror string) error {
	for _, folder := range []string{"hooks", "info", "objects/info"} {
		if err := os.MkdirAll(filepath.Join(dir, ".git", folder), 0o755); err != nil {
			return err
		}
	}
	if shallow, err := os.ReadFile(filepath.Join(mirror, "shallow")); err == nil {
		if err := replaceFile(filepath.Join(dir, ".git/shallow"), string(shallow)); err != nil {
			return err
		}
	}
	return replaceFile(filepath.Join(dir, ".git/objects/info/alternates"), filepath.Join(mirror, "objects")+"\n")
}

// replaceFile writes a file in place of whatever is there.
func replaceFile(path, text string) error {
	if err := proc.RemoveTree(path); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(text), 0o644)
}

// repair fixes whatever would stop git from working in the clone: stale locks, a damaged .git or a damaged index. No
// other process is alive in the clone, so every lock is stale.
func (c *clone) repair() {
	if c.Fresh {
		return
	}
	info, err := os.Lstat(".git")
	sound := err == nil && info.IsDir()
	if sound {
		removeLocks()
		hasObjects := c.Sealed || borrowObjects(c.dir, c.Mirror) == nil
		sound = hasObjects && c.try("rev-list", "-n", "1", "--branches", c.Kept) && !c.wasReinitialized()
	}
	if !sound && c.Sealed {
		c.report = Report{Held: true, Problems: []string{"The clone's .git was removed or damaged, so the work could not be committed."}}
		return
	}
	if !sound {
		// Create a new .git at the mirror's tip. The working tree still has the work, which then shows as uncommitted changes.
		damaged := ".git-damaged-" + rand.Text()
		movedAside := os.Rename(".git", damaged) == nil
		c.initialize()
		if movedAside {
			c.fail(os.Rename(damaged, ".git/damaged"))
		}
	}
	if !exists(".git/index") || !c.try("ls-files") {
		c.fail(proc.RemoveTree(".git/index"))
		if !c.try("read-tree", "HEAD") {
			c.git("read-tree", c.Kept)
		}
	}
}

// wasReinitialized reports whether the agent has replaced the repository by one that shares no history with the branch.
func (c *clone) wasReinitialized() bool {
	return !exists(ownFolder) && c.repo.Commit(c.ctx, c.ref()) == "" && c.repo.MergeBase(c.ctx, "HEAD", c.Kept) == ""
}

func removeLocks() {
	_ = git.RemoveLocks(".git") // if a lock remains, the git command that it blocks reports it
}

// configure writes the user's settings and the commit identities to the clone's config, where they apply to both
// Belay's and the agent's git commands.
func (c *clone) configure() {
	c.writeExclude()
	c.fail(replaceFile(ownFolder+"/attributes", c.Settings.GlobalAttributes))
	c.fail(replaceFile(".git/info/attributes", c.Settings.InfoAttributes))
	own := filepath.Join(c.dir, ownFolder)
	core := map[string]string{"excludesFile": own + "/exclude", "attributesFile": own + "/attributes"}
	maps.Copy(core, c.Settings.Core)
	config := section("core", core) +
		section("user", map[string]string{"name": c.Author.Name, "email": c.Author.Email}) +
		section("committer", map[string]string{"name": c.Agent.Name, "email": c.Agent.Email}) +
		c.lfsConfig() + c.submoduleConfig("")
	c.fail(includeConfig(c.dir, config))
}

func (c *clone) lfsConfig() string {
	if !c.Settings.LFS {
		return section(`filter "lfs"`, map[string]string{"clean": "", "smudge": "", "process": "", "required": "false"})
	}
	// Git LFS finds the mirror's LFS objects through the alternates file. A file whose object is missing stays a pointer.
	storage := section("lfs", map[string]string{"skipDownloadErrors": "true", "storage": "lfs"})
	return storage + section(`filter "lfs"`, map[string]string{
		"clean": "git-lfs clean -- %f", "smudge": "git-lfs smudge -- %f", "process": "git-lfs filter-process", "required": "true",
	})
}

func includeConfig(dir, config string) error {
	const include = "\n[include]\n\tpath = belay/config\n"
	if err := replaceFile(filepath.Join(dir, ownFolder, "config"), config); err != nil {
		return err
	}
	path := filepath.Join(dir, ".git/config")
	existing, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) || bytes.Contains(existing, []byte(include)) {
		return err
	}
	return os.WriteFile(path, append(existing, include...), 0o644)
}

var configEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

func section(name string, values map[string]string) string {
	text := "[" + name + "]\n"
	for _, key := range slices.Sorted(maps.Keys(values)) {
		text += "\t" + key + ` = "` + configEscapes.Replace(values[key]) + "\"\n"
	}
	return text
}

// syncRefs copies the repository's branches and tags into the clone, so that the agent can compare against them.
func (c *clone) syncRefs() {
	shown, err := c.repo.Refs(c.ctx, "refs/remotes/origin/", "refs/tags/")
	c.fail(err)
	updates := maps.Clone(c.Refs)
	for name, id := range shown {
		switch wanted := c.Refs[name]; {
		case wanted == id:
			delete(updates, name)
		case wanted == "" && !strings.HasPrefix(name, "refs/tags/"):
			updates[name] = ""
		}
	}
	_ = c.repo.SetRefs(c.ctx, updates) // may clash with a ref that the agent made; the work does not depend on these
}
