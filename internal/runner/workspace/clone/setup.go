package clone

import (
	"encoding/json"
	"os"
	"path"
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
	// SetupFiles are the untracked paths that a setup made. They are ignored.
	SetupFiles []string
	// BeforeHooks is the staged tree while commit hooks run.
	BeforeHooks string
	// HooksRefused keeps work that the hooks refused from being committed as an interrupted run's.
	HooksRefused bool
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

// finishSetup ignores the setup's new files, such as a node_modules that no rule covers. It undoes a failed setup's edits.
func (c *clone) finishSetup(failed bool) {
	if !c.memory.SettingUp {
		return
	}
	earlier := func(path string) bool { return slices.Contains(c.memory.BeforeSetup, path) }
	c.memory.SetupFiles = append(c.memory.SetupFiles, slices.DeleteFunc(c.untracked(), earlier)...)
	c.writeExclude()
	if failed {
		c.input(git.Join(slices.DeleteFunc(c.modified(), earlier)), "checkout-index", "--force", "-z", "--stdin")
	}
	c.memory.SettingUp, c.memory.BeforeSetup = c.err != nil, nil
	c.markStart()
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
				paths[i] = path.Clean(fullest) + "/"
			}
		}
		paths = slices.Compact(paths)
	}
	return paths
}
