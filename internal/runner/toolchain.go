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
	// toolchainMarks show that the folder above a bin folder is one installation, to be opened whole:
	// Go, Node, a Python environment, conda, a JDK, Rust, Homebrew, and version managers such as pyenv.
	toolchainMarks = []string{"pkg/tool", "include/node", "pyvenv.cfg", "conda-meta", "lib/jvm.cfg", "lib/rustlib", "Cellar", "shims"}
	// libraryFolders are all that is opened beside any other bin folder. The folder above may be
	// ~/.local, ~/.cargo or a project, which also hold credentials.
	libraryFolders = []string{"lib", "lib64", "libexec", "include"}
)

// toolMemory bounds how long a link that was changed further down its chain goes unnoticed.
const toolMemory = time.Minute

// toolCache remembers the last PATH that was searched, since following every link on it takes
// longer than all the rest of a run's start.
type toolCache struct {
	mu    sync.Mutex
	key   string
	at    time.Time
	found []string
}

// addFolders is addFolder for each folder of a PATH, unless none has changed since the last time.
func (c *toolCache) addFolders(t *toolFinder, folders []string) {
	key := fmt.Sprintf("%q", t.private)
	for _, folder := range folders {
		if info, err := os.Stat(folder); err == nil {
			key += fmt.Sprintf(" %q %d", folder, info.ModTime().UnixNano())
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if key != c.key || time.Since(c.at) > toolMemory {
		for _, folder := range folders {
			t.addFolder(folder)
		}
		c.key, c.at, c.found = key, time.Now(), t.found
	}
	t.found = slices.Clone(c.found)
}

// toolFinder collects what the programs on a PATH need to read in order to run.
type toolFinder struct {
	// system is open anyway.
	system []string
	// private folders, and those above them, are never opened whole.
	private []string
	found   []string
}

// addFolder takes a folder on the PATH, given by its real path.
func (t *toolFinder) addFolder(folder string) {
	t.open(folder)
	t.addInstallation(folder)
	entries, _ := os.ReadDir(folder) // what cannot be listed has no programs to offer
	for _, entry := range entries {
		if entry.Type()&os.ModeSymlink != 0 || t.isPrivate(folder) {
			t.addProgram(filepath.Join(folder, entry.Name()))
		}
	}
}

// addProgram takes a program, which may be a link into its installation.
func (t *toolFinder) addProgram(path string) {
	program, err := filepath.EvalSymlinks(path)
	if err == nil && !t.inSystem(program) && proc.IsProgram(program) {
		t.open(program)
		t.addInstallation(filepath.Dir(program))
	}
}

// addInstallation opens the rest of the installation that a folder of programs belongs to.
func (t *toolFinder) addInstallation(folder string) {
	// An npm package loads its dependencies from anywhere in the outermost node_modules.
	if above, _, found := strings.Cut(folder+"/", "/node_modules/"); found {
		t.open(above + "/node_modules")
		return
	}
	if !slices.Contains([]string{"bin", "sbin", "shims"}, filepath.Base(folder)) {
		return
	}
	root := filepath.Dir(folder)
	if t.isPrivate(root) {
		return
	}
	t.open(folder)
	if filepath.Base(root) != ".local" && slices.ContainsFunc(toolchainMarks, func(mark string) bool {
		return exists(filepath.Join(root, mark))
	}) {
		t.open(root)
		// A Python environment's interpreter is a link to the installation that it was made from.
		if exists(filepath.Join(root, "pyvenv.cfg")) && !slices.Contains(t.found, filepath.Join(root, "pyvenv.cfg")) {
			t.open(filepath.Join(root, "pyvenv.cfg"))
			t.addProgram(filepath.Join(folder, "python"))
		}
		return
	}
	for _, name := range libraryFolders {
		for _, library := range proc.RealPaths(filepath.Join(root, name)) {
			t.open(library)
		}
	}
}

func (t *toolFinder) open(path string) {
	if !t.isPrivate(path) && !t.inSystem(path) && !slices.Contains(t.found, path) {
		t.found = append(t.found, path)
	}
}

func (t *toolFinder) isPrivate(folder string) bool {
	return slices.ContainsFunc(t.private, func(private string) bool { return proc.Within(private, folder) })
}

// inSystem is false inside a private folder, since that is cut out even where it lies under a system path.
func (t *toolFinder) inSystem(path string) bool {
	within := func(folder string) bool { return folder != "/" && proc.Within(path, folder) }
	return slices.ContainsFunc(t.system, within) && !slices.ContainsFunc(t.private, within)
}

// rustupHome is the folder of Rust toolchains, if rustup is on the path. Its cargo would look for them in the run's HOME.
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
