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
	memoryFile = ownFolder + "/memory.json"
	// startMark is touched just before the agent starts, so that its time is on the file system's own clock.
	startMark = ownFolder + "/started"
)

// memory is what one step leaves for the next.
type memory struct {
	// BeforeSetup lists the uncommitted paths while a setup runs, and SettingUp says that one does.
	BeforeSetup []string
	SettingUp   bool
	// SetupFiles are the untracked paths that a setup made, which are ignored, and SetupFolders its empty folders.
	SetupFiles, SetupFolders []string
	// SetupBlobs maps each of those files to the blob that the setup left.
	SetupBlobs map[string]string
	// SetupEdits maps each tracked file that a setup changed to the blob that it left.
	SetupEdits map[string]string
	// Provisional is the tip, if Belay committed it without the hooks' consent, and BeforeProvisional the last commit before such ones.
	Provisional, BeforeProvisional string
	// BeforeHooks is the staged tree while commit hooks run.
	BeforeHooks string
	// HooksRefused keeps work that the hooks refused from being committed as an interrupted run's.
	HooksRefused bool
	// Rescued are the detached commits that were given a branch.
	Rescued []string
	// ReflogSize is how much of HEAD's log was written before this run.
	ReflogSize int
	LeftBehind []string
}

func (c *clone) loadMemory() {
	if text, err := os.ReadFile(memoryFile); err == nil && json.Unmarshal(text, &c.memory) != nil {
		c.memory = memory{}
	}
}

func (c *clone) saveMemory() {
	text, err := json.Marshal(c.memory)
	c.fail(err)
	c.fail(replaceFile(memoryFile+".new", string(text)))
	c.fail(os.Rename(memoryFile+".new", memoryFile))
}

func (c *clone) markStart() {
	reflog, _ := os.ReadFile(".git/logs/HEAD") // a new clone may have none
	c.memory.ReflogSize = len(reflog)
	c.fail(replaceFile(startMark, ""))
}

// untracked lists the paths that git neither tracks nor ignores, with a folder in place of all that it holds.
func (c *clone) untracked() []string {
	return git.Split(c.git("ls-files", "-z", "--others", "--exclude-standard", "--directory"))
}

func (c *clone) modified() []string { return git.Split(c.git("ls-files", "-z", "--modified")) }

func (c *clone) beginSetup() {
	c.memory.SettingUp, c.memory.BeforeSetup = true, append(c.untracked(), c.modified()...)
}

// finishSetup ignores the setup's new files, such as a node_modules that no rule covers. It notes the setup's edits
// of tracked files, or undoes them if it failed.
func (c *clone) finishSetup(failed bool) {
	if !c.memory.SettingUp {
		return
	}
	earlier := func(path string) bool { return slices.Contains(c.memory.BeforeSetup, path) }
	for _, made := range slices.DeleteFunc(c.untracked(), earlier) {
		c.ignoreSetupPath(made)
	}
	c.writeExclude()
	c.memory.SetupBlobs = c.hashFiles(c.memory.SetupFiles)
	if edited := slices.DeleteFunc(c.modified(), earlier); failed {
		c.input(git.Join(edited), "checkout-index", "--force", "-z", "--stdin")
	} else {
		c.memory.SetupEdits = c.hashFiles(edited)
	}
	c.memory.SettingUp, c.memory.BeforeSetup = c.err != nil, nil
	c.markStart()
}

// ignoreSetupPath ignores a small folder's files one by one, so that what the agent adds to it is still its work.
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
	c.memory.SetupFiles = slices.Compact(slices.Sorted(slices.Values(append(c.memory.SetupFiles, files...))))
	c.memory.SetupFolders = slices.Compact(slices.Sorted(slices.Values(append(c.memory.SetupFolders, folders...))))
}

// releaseSetupFiles stops ignoring those of a setup's files that the agent has changed, which makes them its work.
func (c *clone) releaseSetupFiles() {
	now := c.hashFiles(slices.Collect(maps.Keys(c.memory.SetupBlobs)))
	c.memory.SetupFiles = slices.DeleteFunc(c.memory.SetupFiles, func(path string) bool {
		return now[path] != "" && now[path] != c.memory.SetupBlobs[path]
	})
	c.writeExclude()
}

// undoSetupEdits puts back the tracked files that only the last setup has changed, so that they stop no merge.
func (c *clone) undoSetupEdits() {
	if len(c.memory.SetupEdits) == 0 {
		return
	}
	now := c.hashFiles(slices.Collect(maps.Keys(c.memory.SetupEdits)))
	unedited := slices.DeleteFunc(c.modified(), func(path string) bool { return now[path] == "" || now[path] != c.memory.SetupEdits[path] })
	c.input(git.Join(unedited), "checkout-index", "--force", "--index", "-z", "--stdin")
	c.memory.SetupEdits = nil
}

var patternEscapes = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, " ", `\ `, "\n", "?")

func (c *clone) writeExclude() {
	patterns := []string{c.Settings.Exclude}
	for _, made := range c.memory.SetupFiles {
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
	found := slices.DeleteFunc(c.memory.LeftBehind, func(name string) bool { return !exists(name) })
	for _, name := range git.Split(c.git("ls-files", "-z", "--others", "--ignored", "--exclude-standard")) {
		if info, err := os.Lstat(name); err == nil && !info.ModTime().Before(started.ModTime()) {
			found = append(found, name)
		}
	}
	c.memory.LeftBehind = summarizePaths(found)
	c.report.Paths = c.memory.LeftBehind
}

// summarizePaths shortens a long list by naming the fullest folder in place of its files, again and again.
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
