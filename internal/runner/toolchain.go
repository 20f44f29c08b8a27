package runner

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/belay/belay/internal/proc"
)

var (
	// toolchainMarks are files whose presence shows that the parent of a bin folder is a single installation, all of
	// which can be made readable. They cover Go, Node, a Python environment, conda, a JDK, Rust, Homebrew, and version
	// managers such as pyenv.
	toolchainMarks = []string{"pkg/tool", "include/node", "pyvenv.cfg", "conda-meta", "lib/jvm.cfg", "lib/rustlib", "Cellar", "shims"}
	// libraryFolders are the only siblings of any other bin folder that are made readable. The parent may be ~/.local,
	// ~/.cargo or a project, which also hold credentials.
	libraryFolders = []string{"lib", "lib64", "libexec", "include"}
)

// toolCacheTTL limits how long the cache can be stale. Its key covers only the PATH folders' modification times, so it
// misses a change further along a chain of symlinks.
const toolCacheTTL = time.Minute

// toolCache remembers the last PATH that was searched, since following every link on it takes
// longer than all the rest of a run's start.
type toolCache struct {
	mu           sync.Mutex
	key          string
	at           time.Time
	found, links []string
}

// addFolders calls t.addFolder for each folder of a PATH, or reuses the cached result if no folder has changed.
func (c *toolCache) addFolders(t *toolFinder, folders []string) {
	key := fmt.Sprintf("%q", t.private)
	for _, folder := range folders {
		if info, err := os.Stat(folder); err == nil {
			key += fmt.Sprintf(" %q %d", folder, info.ModTime().UnixNano())
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if key != c.key || time.Since(c.at) > toolCacheTTL {
		for _, folder := range folders {
			t.addFolder(folder)
		}
		c.key, c.at, c.found, c.links = key, time.Now(), t.found, t.links
	}
	t.found, t.links = slices.Clone(c.found), slices.Clone(c.links)
}

// toolFinder collects what the programs on a PATH need to read in order to run.
type toolFinder struct {
	// system lists the paths that every sandbox can read already.
	system []string
	// private lists folders, such as the user's home, that must never be made readable in full. Neither may their ancestors.
	private []string
	found   []string
	// links are the symlinks by which the programs in found are reached.
	links []string
}

// addFolder adds a folder on the PATH and the installations of its programs. folder must have its symlinks resolved.
func (t *toolFinder) addFolder(folder string) {
	t.allow(folder)
	t.addInstallation(folder)
	entries, _ := os.ReadDir(folder) // a folder that cannot be listed adds no programs
	for _, entry := range entries {
		if entry.Type()&os.ModeSymlink != 0 || t.isPrivate(folder) {
			t.addProgram(filepath.Join(folder, entry.Name()))
		}
	}
}

// addProgram adds a program and its installation. path may be a symlink into the installation.
func (t *toolFinder) addProgram(path string) {
	program, err := filepath.EvalSymlinks(path)
	if err == nil && !t.inSystem(program) && proc.IsProgram(program) {
		if program != path {
			t.links = append(t.links, path)
		}
		t.allow(program)
		t.addInstallation(filepath.Dir(program))
	}
}

// addInstallation adds the rest of the installation that a folder of programs belongs to.
func (t *toolFinder) addInstallation(folder string) {
	// An npm package loads its dependencies from anywhere in the outermost node_modules.
	if above, _, found := strings.Cut(folder+"/", "/node_modules/"); found {
		t.allow(above + "/node_modules")
		return
	}
	if !slices.Contains([]string{"bin", "sbin", "shims"}, filepath.Base(folder)) {
		return
	}
	root := filepath.Dir(folder)
	if t.isPrivate(root) {
		return
	}
	t.allow(folder)
	hasMark := func(mark string) bool { return exists(filepath.Join(root, mark)) }
	if filepath.Base(root) != ".local" && slices.ContainsFunc(toolchainMarks, hasMark) {
		t.allow(root)
		// A Python environment's interpreter is a link to the installation that it was made from.
		if exists(filepath.Join(root, "pyvenv.cfg")) && !slices.Contains(t.found, filepath.Join(root, "pyvenv.cfg")) {
			t.allow(filepath.Join(root, "pyvenv.cfg"))
			t.addProgram(filepath.Join(folder, "python"))
		}
		return
	}
	for _, name := range libraryFolders {
		for _, library := range proc.RealPaths(filepath.Join(root, name)) {
			t.allow(library)
		}
	}
}

func (t *toolFinder) allow(path string) {
	if !t.isPrivate(path) && !t.inSystem(path) && !slices.Contains(t.found, path) {
		t.found = append(t.found, path)
	}
}

func (t *toolFinder) isPrivate(folder string) bool {
	return slices.ContainsFunc(t.private, func(private string) bool { return proc.Within(private, folder) })
}

// inSystem reports whether path is already readable as a system path. That is false inside a private folder, which the
// sandbox denies even if it lies under a system path.
func (t *toolFinder) inSystem(path string) bool {
	within := func(folder string) bool { return folder != "/" && proc.Within(path, folder) }
	return slices.ContainsFunc(t.system, within) && !slices.ContainsFunc(t.private, within)
}

// rustupHome returns the folder of Rust toolchains if rustup is on the path, or "". Without RUSTUP_HOME, cargo would
// look for the toolchains in the run's HOME.
func rustupHome(path []string) string {
	if !slices.ContainsFunc(path, func(folder string) bool { return proc.IsProgram(filepath.Join(folder, "rustup")) }) {
		return ""
	}
	if home := cmp.Or(os.Getenv("RUSTUP_HOME"), filepath.Join(hostHome(), ".rustup")); exists(filepath.Join(home, "toolchains")) {
		return home
	}
	return ""
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
