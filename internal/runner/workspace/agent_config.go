package workspace

import (
	"context"
	"fmt"
	"io"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/belay/belay/internal/git"
	"github.com/belay/belay/internal/manifest"
)

const (
	symlinkMode = "120000"
	// maxImportDepth is how deep the programs follow imports.
	maxImportDepth = 5
)

var (
	// agentFiles and agentFolders are what agent programs load, in any folder of a repository.
	agentFiles = []string{
		"AGENTS.md", "AGENTS.override.md", "CLAUDE.md", "CLAUDE.local.md", "GEMINI.md", "QWEN.md", "copilot-instructions.md",
		".mcp.json", "opencode.json", "opencode.jsonc",
	}
	agentFolders = []string{".agents", ".claude", ".codex", ".gemini", ".opencode", ".qwen"}

	importedPath = regexp.MustCompile(`(?:^|\s)@([^\s,;:)]*[^\s,;:).])`)
)

// treeEntry is a file of a commit.
type treeEntry struct{ mode, id string }

// AgentConfigDigest returns a digest of what BaseCommit has for agents, with the files that those import or link to. It is
// empty if there is nothing.
func (w *Workspace) AgentConfigDigest(ctx context.Context) (string, error) {
	if w.Repository == nil {
		return "", nil
	}
	return agentConfigDigest(ctx, w.mirror.Repo, w.BaseCommit)
}

func agentConfigDigest(ctx context.Context, repo git.Repo, commit string) (string, error) {
	listing, err := repo.Output(ctx, "ls-tree", "-r", "-z", commit)
	if err != nil {
		return "", fmt.Errorf("list the repository's files for agents: %w", err)
	}
	tree, found := map[string]treeEntry{}, map[string]bool{}
	var fresh []string
	for _, line := range git.Split(listing) {
		header, name, _ := strings.Cut(line, "\t") // MODE TYPE ID
		mode, _, _ := strings.Cut(header, " ")
		tree[name] = treeEntry{mode, header[strings.LastIndex(header, " ")+1:]}
		if isAgentConfig(name) {
			fresh, found[name] = append(fresh, name), true
		}
	}
	for depth := 0; len(fresh) > 0 && depth < maxImportDepth; depth++ {
		referred, err := referredTo(ctx, repo, tree, fresh)
		if err != nil {
			return "", fmt.Errorf("read the repository's files for agents: %w", err)
		}
		fresh = nil
		for _, name := range referred {
			if !found[name] {
				fresh, found[name] = append(fresh, name), true
			}
		}
	}
	if len(found) == 0 {
		return "", nil
	}
	var all []byte
	for _, name := range slices.Sorted(maps.Keys(found)) {
		all = fmt.Appendf(all, "%s %s %s\x00", tree[name].mode, tree[name].id, name)
	}
	return manifest.Digest(all), nil
}

func isAgentConfig(name string) bool {
	for part := range strings.SplitSeq(name, "/") {
		if slices.Contains(agentFolders, part) {
			return true
		}
	}
	return slices.Contains(agentFiles, path.Base(name))
}

// referredTo returns the files that the given Markdown files import, and those that the given symlinks lead to.
func referredTo(ctx context.Context, repo git.Repo, tree map[string]treeEntry, names []string) (referred []string, err error) {
	namesOf := map[string][]string{}
	for _, name := range names {
		if entry := tree[name]; entry.mode == symlinkMode || path.Ext(name) == ".md" && strings.HasPrefix(entry.mode, "100") {
			namesOf[entry.id] = append(namesOf[entry.id], name)
		}
	}
	if len(namesOf) == 0 {
		return nil, nil
	}
	err = repo.ReadObjects(ctx, slices.Collect(maps.Keys(namesOf)), func(object git.Object, content io.Reader) error {
		text, err := io.ReadAll(io.LimitReader(content, maxGuidanceBytes))
		for _, name := range namesOf[object.ID] {
			referred = append(referred, referredBy(tree, name, string(text))...)
		}
		return err
	})
	return referred, err
}

// referredBy returns the files that one symlink or Markdown file refers to, given its content.
func referredBy(tree map[string]treeEntry, name, text string) (referred []string) {
	if tree[name].mode == symlinkMode {
		return filesAt(tree, path.Join(path.Dir(name), text))
	}
	for _, match := range importedPath.FindAllStringSubmatch(text, -1) {
		if target := path.Join(path.Dir(name), match[1]); tree[target].id != "" {
			referred = append(referred, target)
		}
	}
	return referred
}

// filesAt returns the file of that name, or all those below the folder of that name.
func filesAt(tree map[string]treeEntry, target string) (names []string) {
	if tree[target].id != "" {
		return []string{target}
	}
	for name := range tree {
		if strings.HasPrefix(name, target+"/") {
			names = append(names, name)
		}
	}
	return names
}
