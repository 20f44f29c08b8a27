package release

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/source"
)

// wordPattern matches a part of a file's name, in any script.
const wordPattern = `[\pL\pM\pN_-]+`

var (
	// buildFolders usually hold built code, which git ignores and a script needs.
	buildFolders = []string{"dist", "build", "out"}
	// dependencyFiles say what is installed, so they are taken even if git ignores them.
	dependencyFiles = []string{npmProjectFile, lockFile, pythonProjectFile, requirementsFile, "uv.lock"}
	compiledCode    = []string{".wasm", ".node", ".so"}

	importLine = regexp.MustCompile(`(?m)^.*\b(import|require|from)\b.*$`)
	moduleWord = regexp.MustCompile(wordPattern)
)

// withoutIgnored drops the files that git ignores, which is where people keep keys, except for the code that the program needs.
func (p localProgram) withoutIgnored(ctx context.Context, files []source.File) ([]source.File, error) {
	ignored, err := p.ignoredByGit(ctx, files)
	if err != nil || len(ignored) == 0 {
		return files, err
	}
	needed := p.neededCode(files, ignored)
	return slices.DeleteFunc(files, func(file source.File) bool {
		return ignored[file.RealPath] && !needed[file.Path] && !slices.Contains(dependencyFiles, path.Base(file.Path))
	}), nil
}

// neededCode returns the program's start, the built code, and the code that these import, judged by the words of their imports.
func (p localProgram) neededCode(files []source.File, ignored map[string]bool) map[string]bool {
	startsAtFile := scriptKinds[path.Ext(p.start)] != ""
	var queue []string
	byName := map[string][]string{}
	for _, file := range files {
		if scriptKinds[path.Ext(file.Path)] != p.kind && !slices.Contains(compiledCode, path.Ext(file.Path)) {
			continue
		}
		folders := strings.Split(path.Dir(file.Path), "/")
		isBuilt := slices.ContainsFunc(folders, func(name string) bool { return slices.Contains(buildFolders, name) })
		if file.Path == p.start || isBuilt || !startsAtFile && !ignored[file.RealPath] {
			queue = append(queue, file.Path)
		}
		name, _, _ := strings.Cut(path.Base(file.Path), ".")
		if name == "index" || name == "__init__" || name == "__main__" {
			byName[folders[len(folders)-1]] = append(byName[folders[len(folders)-1]], file.Path)
		}
		name = strings.TrimSuffix(path.Base(file.Path), path.Ext(file.Path))
		byName[name] = append(byName[name], file.Path)
	}
	follow := func(text string) {
		for _, word := range importedNames(text) {
			queue = append(queue, byName[word]...)
			delete(byName, word)
		}
	}
	if !startsAtFile {
		follow(p.start)
	}
	needed := map[string]bool{}
	for ; len(queue) > 0; queue = queue[1:] {
		if at := queue[0]; !needed[at] {
			needed[at] = true
			text, _ := readSmall(filepath.Join(p.root, at)) // a larger file is a bundle, which holds what it imports
			follow(strings.Join(importLine.FindAllString(string(text), -1), "\n"))
		}
	}
	return needed
}

var dottedWord = regexp.MustCompile(wordPattern + `(\.` + wordPattern + `)+`)

// importedNames returns the names of files, without extension, that a text may mean. Such a name may hold dots, as config.local does.
func importedNames(text string) []string {
	names := moduleWord.FindAllString(text, -1)
	for _, word := range dottedWord.FindAllString(text, -1) {
		names = append(names, word, strings.TrimSuffix(word, path.Ext(word)))
	}
	return names
}

// ignoredByGit returns the real paths of the files that git ignores. Each file is judged by the nearest repository around it.
func (p localProgram) ignoredByGit(ctx context.Context, files []source.File) (map[string]bool, error) {
	tops, byTop := map[string]string{}, map[string][]string{}
	for _, file := range files {
		at := filepath.Join(p.root, file.RealPath)
		top := repositoryOf(filepath.Dir(at), tops)
		byTop[top] = append(byTop[top], at)
	}
	ignored := map[string]bool{}
	for top, paths := range byTop {
		found, err := p.checkIgnore(ctx, top, paths)
		if err != nil {
			return nil, fault.New(fault.Invalid, "cannot tell which files of %s git ignores: %w; make `git status` work there, "+
				"or install it from a folder with a %s", p.root, err, ManifestFile)
		}
		for _, at := range found {
			ignored[strings.TrimPrefix(at, p.root+"/")] = true
		}
	}
	return ignored, nil
}

// repositoryOf returns the top of the repository that holds dir, or "". known caches the answers.
func repositoryOf(dir string, known map[string]string) string {
	top, found := known[dir]
	if found {
		return top
	}
	if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
		top = dir
	} else if dir != filepath.Dir(dir) {
		top = repositoryOf(filepath.Dir(dir), known)
	}
	known[dir] = top
	return top
}

// checkIgnore returns those of the absolute paths that git ignores. With no top, it asks an empty repository, so that the project's
// .gitignore files still count.
func (p localProgram) checkIgnore(ctx context.Context, top string, paths []string) ([]string, error) {
	gitDir := filepath.Join(top, ".git")
	if top == "" {
		empty, err := os.MkdirTemp("", "belay-ignore-")
		if err != nil {
			return nil, err
		}
		defer os.RemoveAll(empty)
		if _, err := runGit(ctx, empty, "", "init", "--quiet", "--bare", "--template="); err != nil {
			return nil, err
		}
		top, gitDir = p.root, empty
	}
	output, err := runGit(ctx, top, strings.Join(paths, "\x00"), "--git-dir", gitDir, "--work-tree", top, "check-ignore", "--stdin", "-z")
	if exit, failed := errors.AsType[*exec.ExitError](err); failed && exit.ExitCode() == 1 {
		return nil, nil // none is ignored
	}
	return strings.FieldsFunc(output, func(c rune) bool { return c == 0 }), err
}

// runGit runs git without the one program that a repository's own settings could make these commands start.
func runGit(ctx context.Context, dir, input string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "git", append([]string{"-c", "core.fsmonitor=false"}, args...)...)
	cmd.Dir, cmd.Stdin, cmd.Stderr = dir, strings.NewReader(input), &stderr
	cmd.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return strings.HasPrefix(entry, "GIT_") && !strings.HasPrefix(entry, "GIT_CONFIG_")
	})
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%w: %.200s", err, bytes.TrimSpace(stderr.Bytes()))
	}
	return string(output), nil
}
