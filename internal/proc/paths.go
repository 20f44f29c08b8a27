package proc

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// maxLinks is the kernel's limit on the symlinks in one path.
const maxLinks = 40

// Within reports whether path is folder or lies below it. Both must be clean.
func Within(path, folder string) bool {
	return path == folder || strings.HasPrefix(path, strings.TrimSuffix(folder, "/")+"/")
}

// RealPaths resolves the symlinks in each path. It returns them sorted, without duplicates or paths that do not exist.
func RealPaths(paths ...string) []string {
	var resolved []string
	for _, path := range paths {
		if target, err := filepath.EvalSymlinks(path); err == nil && filepath.IsAbs(target) {
			resolved = append(resolved, target)
		}
	}
	slices.Sort(resolved)
	return slices.Compact(resolved)
}

// excludeClosed returns paths that cover everything under open except the closed paths. Landlock has no deny rules, so
// each ancestor of a closed path is replaced by its other entries, recursively. Entries that are symlinks are returned
// apart, because a rule for one would allow its target.
func excludeClosed(open, closed []string) (allowed, links []string) {
	for _, path := range open {
		if !slices.ContainsFunc(closed, func(c string) bool { return c != path && Within(c, path) }) {
			allowed = append(allowed, path)
			continue
		}
		entries, _ := os.ReadDir(path) // a folder that cannot be listed stays denied
		var rest []string
		for _, entry := range entries {
			switch child := filepath.Join(path, entry.Name()); {
			case entry.Type()&os.ModeSymlink != 0:
				links = append(links, child)
			case !slices.Contains(closed, child):
				rest = append(rest, child)
			}
		}
		below, linksBelow := excludeClosed(rest, closed)
		allowed, links = append(allowed, below...), append(links, linksBelow...)
	}
	return allowed, links
}

// withinAny reports whether path is one of the folders or lies below one.
func withinAny(path string, folders []string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return Within(path, folder) })
}

// symlinksIn returns every symlink that is followed to resolve the paths, by its real location, with its target.
func symlinksIn(paths []string) map[string]string {
	links := map[string]string{}
	for _, path := range paths {
		at, rest := "/", strings.Split(path, "/")
		for followed := 0; len(rest) > 0 && followed < maxLinks; {
			next := filepath.Join(at, rest[0])
			rest = rest[1:]
			target, err := os.Readlink(next)
			if err != nil {
				at = next
				continue
			}
			followed++
			links[next] = target
			if filepath.IsAbs(target) {
				at = "/"
			}
			rest = append(strings.Split(target, "/"), rest...)
		}
	}
	return links
}
