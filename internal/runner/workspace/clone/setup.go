package clone

import (
	"encoding/json"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/git"
)

const (
	stateFile = ownFolder + "/memory.json"
	// startMark is a file that is touched just before the agent starts. Its modification time gives the start time on
	// the file system's clock, for comparison with other files.
	startMark = ownFolder + "/started"
)

// savedState is the state that is carried from one step to the next, in a JSON file in the clone.
type savedState struct {
	// While a setup runs, SettingUp is set and BeforeSetup lists the paths that were uncommitted before it began.
	BeforeSetup []string
	SettingUp   bool
	// SetupFiles are the untracked paths that a setup created, which git is told to ignore. SetupFolders are the
	// folders that it created.
	SetupFiles, SetupFolders []string
	// SetupBlobs maps each of SetupFiles to its blob id after the setup.
	SetupBlobs map[string]string
	// SetupEdits maps each tracked file that a setup changed to its blob id after the setup.
	SetupEdits map[string]string
	// Provisional is the branch's tip if Belay committed it without the hooks' approval. BeforeProvisional is the last
	// commit before that series of provisional commits.
	Provisional, BeforeProvisional string
	// BeforeHooks is the staged tree while commit hooks run.
	BeforeHooks string
	// HooksRefused is set if the hooks rejected the work. It stops the next Prepare from committing that work as the
	// leftovers of an interrupted run.
	HooksRefused bool
	// Rescued are the detached commits that were given a branch.
	Rescued []string
	// ReflogSize is the size in bytes of HEAD's reflog when this run started.
	ReflogSize int
	LeftBehind []string
}

func (c *clone) loadState() {
	if text, err := os.ReadFile(stateFile); err == nil && json.Unmarshal(text, &c.saved) != nil {
		c.saved = savedState{}
	}
}

func (c *clone) saveState() {
	text, err := json.Marshal(c.saved)
	c.fail(err)
	c.fail(replaceFile(stateFile+".new", string(text)))
	c.fail(os.Rename(stateFile+".new", stateFile))
}

func (c *clone) markStart() {
	reflog, _ := os.ReadFile(".git/logs/HEAD") // a new clone may have no reflog
	c.saved.ReflogSize = len(reflog)
	c.fail(replaceFile(startMark, ""))
}

// untracked lists the paths that git neither tracks nor ignores. A folder with no tracked files is listed as one entry.
func (c *clone) untracked() []string {
	return git.Split(c.git("ls-files", "-z", "--others", "--exclude-standard", "--directory"))
}

func (c *clone) modified() []string { return git.Split(c.git("ls-files", "-z", "--modified")) }

func (c *clone) beginSetup() {
	c.saved.SettingUp = true
	c.saved.BeforeSetup = append(c.untracked(), c.modified()...)
}

// finishSetup makes git ignore the files that the setup created, such as a node_modules that no .gitignore covers. It
// records the setup's edits to tracked files, or reverts them if the setup failed.
func (c *clone) finishSetup(failed bool) {
	if !c.saved.SettingUp {
		return
	}
	earlier := func(path string) bool { return slices.Contains(c.saved.BeforeSetup, path) }
	for _, made := range slices.DeleteFunc(c.untracked(), earlier) {
		c.ignoreSetupPath(made)
	}
	c.writeExclude()
	c.saved.SetupBlobs = c.hashFiles(c.saved.SetupFiles)
	if edited := slices.DeleteFunc(c.modified(), earlier); failed {
		c.input(git.Join(edited), "checkout-index", "--force", "-z", "--stdin")
	} else {
		c.saved.SetupEdits = c.hashFiles(edited)
	}
	c.saved.SettingUp = c.err != nil
	c.saved.BeforeSetup = nil
	c.markStart()
}

// ignoreSetupPath ignores a path that the setup created. A small folder's files are ignored individually, so that files
// that the agent adds to it are still committed.
func (c *clone) ignoreSetupPath(made string) {
	const mostFiles = 200
	var files, folders []string
	_ = filepath.WalkDir(made, func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || len(files) > mostFiles || entry.Name() == ".git" || entry.Name() == "node_modules":
			files, folders = []string{made}, nil
			return fs.SkipAll
		case entry.IsDir():
			folders = append(folders, filepath.Clean(name))
		default:
			files = append(files, name)
		}
		return nil
	})
	c.saved.SetupFiles = slices.Compact(slices.Sorted(slices.Values(append(c.saved.SetupFiles, files...))))
	c.saved.SetupFolders = slices.Compact(slices.Sorted(slices.Values(append(c.saved.SetupFolders, folders...))))
}

// releaseSetupFiles stops ignoring the setup's files that the agent has since changed, so that they are committed as its work.
func (c *clone) releaseSetupFiles() {
	now := c.hashFiles(slices.Collect(maps.Keys(c.saved.SetupBlobs)))
	c.saved.SetupFiles = slices.DeleteFunc(c.saved.SetupFiles, func(path string) bool {
		return now[path] != "" && now[path] != c.saved.SetupBlobs[path]
	})
	c.writeExclude()
}

// undoSetupEdits reverts the tracked files that only the last setup has changed, so that they cannot block a merge.
func (c *clone) undoSetupEdits() {
	if len(c.saved.SetupEdits) == 0 {
		return
	}
	now := c.hashFiles(slices.Collect(maps.Keys(c.saved.SetupEdits)))
	unedited := slices.DeleteFunc(c.modified(), func(path string) bool { return now[path] == "" || now[path] != c.saved.SetupEdits[path] })
	c.input(git.Join(unedited), "checkout-index", "--force", "--index", "-z", "--stdin")
	c.saved.SetupEdits = nil
}

var patternEscapes = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, " ", `\ `, "\n", "?")

func (c *clone) writeExclude() {
	patterns := []string{c.Settings.Exclude}
	for _, made := range slices.Concat(c.saved.SetupFiles, c.Included) {
		patterns = append(patterns, "/"+patternEscapes.Replace(made))
	}
	c.fail(replaceFile(ownFolder+"/exclude", strings.Join(patterns, "\n")+"\n"))
}

// listLeftBehind finds the ignored files that were written since the agent started, and keeps those of earlier runs.
func (c *clone) listLeftBehind() {
	started, err := os.Stat(startMark)
	if err != nil {
		return
	}
	found := slices.DeleteFunc(c.saved.LeftBehind, func(name string) bool { return !exists(name) })
	for _, name := range git.Split(c.git("ls-files", "-z", "--others", "--ignored", "--exclude-standard")) {
		if info, err := os.Lstat(name); err == nil && !info.ModTime().Before(started.ModTime()) {
			found = append(found, name)
		}
	}
	c.saved.LeftBehind = summarizePaths(found)
	c.report.Paths = c.saved.LeftBehind
}

// summarizePaths shortens a list to at most 20 entries. It repeatedly replaces the paths in the top-level folder that
// has the most of them by that folder's name.
func summarizePaths(paths []string) []string {
	const most = 20
	for paths = slices.Compact(slices.Sorted(slices.Values(paths))); len(paths) > most; {
		counts, fullest := map[string]int{}, ""
		for _, name := range paths {
			if top, _, nested := strings.Cut(name, "/"); nested {
				counts[top]++
				if counts[top] > counts[fullest] {
					fullest = top
				}
			}
		}
		if counts[fullest] < 2 {
			return paths[:most]
		}
		for i, name := range paths {
			if strings.HasPrefix(name, fullest+"/") {
				paths[i] = fullest + "/"
			}
		}
		paths = slices.Compact(paths)
	}
	return paths
}
