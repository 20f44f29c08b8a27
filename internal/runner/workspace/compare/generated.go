package compare

import (
	"context"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/git"
)

var lockfiles = []string{
	"package-lock.json", "npm-shrinkwrap.json", "yarn.lock", "pnpm-lock.yaml", "bun.lock", "bun.lockb", "deno.lock", "go.sum", "go.work.sum",
	"Cargo.lock", "Gemfile.lock", "composer.lock", "poetry.lock", "Pipfile.lock", "uv.lock", "pdm.lock", "pixi.lock", "flake.lock", "mix.lock",
	"pubspec.lock", "Podfile.lock", "Package.resolved", "packages.lock.json", "gradle.lockfile", "MODULE.bazel.lock", ".terraform.lock.hcl",
}

// isGenerated decides by the file's value of linguist-generated, and by its name if it has none.
func isGenerated(file, attribute string) bool {
	switch attribute {
	case "set", "true":
		return true
	case "unset", "false":
		return false
	}
	return slices.Contains(lockfiles, path.Base(file))
}

// generatedAttributes maps each file's path to its value of linguist-generated. It reads the target's attributes, so that a
// branch cannot have its own files folded.
func (c Comparison) generatedAttributes(ctx context.Context, files []file) (map[string]string, error) {
	var paths []string
	candidates := map[string]bool{".gitattributes": true}
	for _, f := range files {
		paths = append(paths, f.rawPath)
		for dir := path.Dir(f.rawPath); dir != "." && dir != "/"; dir = path.Dir(dir) {
			candidates[dir+"/.gitattributes"] = true
		}
	}
	var entries string
	for some := range slices.Chunk(slices.Sorted(maps.Keys(candidates)), 500) {
		found, err := c.repo.Output(ctx, append([]string{"--literal-pathspecs", "ls-tree", "-z", c.trees.Target, "--"}, some...)...)
		if err != nil {
			return nil, err
		}
		entries += found
	}
	if entries == "" || len(paths) == 0 {
		return nil, nil
	}
	// Before 2.40, git reads a commit's attributes only from an index.
	dir, err := os.MkdirTemp("", "belay-attributes-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	repo := c.repo.WithEnv("GIT_INDEX_FILE="+filepath.Join(dir, "index")).
		WithConfig("core.splitIndex=false", "core.fsmonitor=false", "core.sparseCheckout=false")
	if _, err := repo.Input(ctx, entries, "update-index", "-z", "--index-info"); err != nil {
		return nil, err
	}
	output, err := repo.Input(ctx, git.Join(paths), "check-attr", "--cached", "-z", "--stdin", "linguist-generated")
	values := map[string]string{}
	for fields := strings.Split(output, "\x00"); len(fields) >= 3; fields = fields[3:] {
		values[fields[0]] = fields[2]
	}
	return values, err
}
