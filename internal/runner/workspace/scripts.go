package workspace

import (
	"context"
	"encoding/json"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
)

var shellWord = regexp.MustCompile(`[^\s;&|()<>'"=` + "`" + `]+`)

// runnerFiles maps each task runner to the files that define its tasks.
var runnerFiles = map[string][]string{
	"make": {"Makefile", "makefile", "GNUmakefile"}, "just": {"justfile", "Justfile", ".justfile"},
	"task": {"Taskfile.yml", "Taskfile.yaml"}, "rake": {"Rakefile"}, "tox": {"tox.ini"}, "nox": {"noxfile.py"},
}

var (
	packageRunners = []string{"npm", "pnpm", "yarn", "bun"}
	// interpreters take a script as their argument.
	interpreters = []string{"sh", "bash", "zsh", "dash", ".", "source", "node", "tsx", "bun", "python", "python3", "ruby", "perl", "php"}
)

// ChangedScripts lists the files that the check runs by name, and that the branch changes.
func (r *Repository) ChangedScripts(ctx context.Context, check, head string) (changed []string) {
	m := r.mirror
	fork := m.ForkPoint(ctx, r.branch.base, r.branch.target, head)
	changes, _ := m.Changes(ctx, fork, head) // on an error, no script is reported
	if len(changes) == 0 {
		return nil
	}
	var paths []string
	for _, change := range changes {
		paths = append(paths, change.Path)
	}
	scriptsAt := func(commit, file string) map[string]string {
		var manifest struct{ Scripts map[string]string }
		text, _ := m.Output(ctx, "cat-file", "blob", commit+":"+file)
		_ = json.Unmarshal([]byte(text), &manifest) // a file that cannot be read has none
		return manifest.Scripts
	}
	words := shellWord.FindAllString(check, -1)
	if slices.ContainsFunc(words, func(word string) bool { return slices.Contains(packageRunners, word) }) {
		for _, file := range paths {
			if path.Base(file) == "package.json" && !maps.Equal(scriptsAt(fork, file), scriptsAt(head, file)) {
				changed = append(changed, file)
			}
		}
		scripts := scriptsAt(head, "package.json")
		for _, word := range words {
			check += "\n" + scripts[word]
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(append(changed, scriptsNamedIn(check, paths)...))))
}

var commandEnd = regexp.MustCompile(`[;&|\n(]+`)

// scriptsNamedIn returns those of paths that a shell command executes. A file that is only an argument, as to grep,
// does not count.
func scriptsNamedIn(command string, paths []string) (named []string) {
	for _, simple := range commandEnd.Split(command, -1) {
		var run []string
		runsNext := true
		for _, word := range strings.Fields(strings.NewReplacer(`"`, "", "'", "").Replace(simple)) {
			if strings.HasPrefix(word, "-") || strings.Contains(word, "=") {
				continue
			}
			if runsNext || path.Ext(word) == ".sh" {
				run = append(run, path.Clean(word))
			}
			run = append(run, runnerFiles[word]...)
			runsNext = slices.Contains(interpreters, path.Base(word))
		}
		for _, file := range paths {
			// After a cd, the command's path is relative to another folder, so match it as a suffix.
			if slices.ContainsFunc(run, func(name string) bool {
				return file == name || strings.Contains(command, "cd ") && strings.HasSuffix(file, "/"+name)
			}) {
				named = append(named, file)
			}
		}
	}
	return named
}
