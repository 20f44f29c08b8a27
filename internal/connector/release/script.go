package release

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/belay/belay/internal/bundle"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/source"
)

// scriptKinds maps a script's extension to its runtime.
var scriptKinds = map[string]string{".py": Python, ".js": Node, ".mjs": Node, ".cjs": Node, ".ts": Node, ".mts": Node, ".cts": Node}

// projectFiles are the files that mark the top of a project, for each runtime.
var projectFiles = map[string][]string{Node: {npmProjectFile}, Python: {pythonProjectFile, requirementsFile}}

// notOfAScript are the names in a project's folder that are installed anew, or that hold other programs' keys.
var notOfAScript = []string{ManifestFile, SignatureFile, "node_modules", "mcp.json", "claude_desktop_config.json"}

// localProgram is code on this machine that has no manifest, for which Belay writes one.
type localProgram struct {
	root, kind string
	// start is the path of a file in root or, for Python, the name of a module or a program.
	start string
	// whole takes all of a project's files. Otherwise the folder may hold anything, and only its code is taken. alone takes only start.
	whole, alone bool
}

// IsProgram reports whether a file can be installed as it is: a script of Node.js or Python, or a native executable.
func IsProgram(path string) bool {
	return isFile(path) && (scriptKinds[filepath.Ext(path)] != "" || IsNative(path))
}

// findLocalProgram recognises a source that is a program, or a folder without a manifest for which bin says what to start.
func (h *Host) findLocalProgram(at, bin string) (p localProgram, found bool) {
	if resolved, err := filepath.EvalSymlinks(at); err == nil {
		at = resolved
	}
	if info, err := os.Stat(at); err == nil && info.IsDir() {
		p = localProgram{root: at, start: bin, kind: cmp.Or(scriptKinds[filepath.Ext(bin)], Python)}
		p.whole = isProject(at, p.kind)
		return p, bin != "" && !isFile(filepath.Join(at, ManifestFile)) && !h.tooWide(at)
	}
	p = localProgram{root: filepath.Dir(at), start: filepath.Base(at), kind: cmp.Or(scriptKinds[filepath.Ext(at)], Binary)}
	p.alone = p.kind == Binary || h.tooWide(p.root)
	for dir := p.root; !p.alone && !h.tooWide(dir); dir = filepath.Dir(dir) {
		if isProject(dir, p.kind) {
			p.root, p.start, p.whole = dir, strings.TrimPrefix(at, dir+"/"), true
			break
		}
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			break
		}
	}
	return p, IsProgram(at)
}

// DescribeCopy says what an install of a local program copies. It returns "" for any other source.
func (h *Host) DescribeCopy(at, bin string) string {
	if !filepath.IsAbs(at) {
		return ""
	}
	switch p, found := h.findLocalProgram(at, bin); {
	case !found:
		return ""
	case p.alone:
		return "only " + filepath.Join(p.root, p.start)
	case p.whole:
		return "the project " + p.root + ", without what git ignores, except the code that it needs"
	default:
		return "the code in " + p.root + ", without what git ignores, unless it needs that"
	}
}

// tooWide reports whether a folder holds the user's home or Belay's, and so is no program's own.
func (h *Host) tooWide(dir string) bool {
	return dir == "/" || proc.Within(resolve(h.pathOf("~")), dir) || proc.Within(resolve(h.Home), dir)
}

func isProject(dir, kind string) bool {
	return slices.ContainsFunc(projectFiles[kind], func(name string) bool { return isFile(filepath.Join(dir, name)) })
}

// open lists the program's files, with a manifest among them. The caller closes the tree.
func (p localProgram) open(ctx context.Context, with []string) (*source.Tree, []source.File, error) {
	written, err := p.describe(with)
	if err != nil {
		return nil, nil, err
	}
	tree, err := source.OpenLocal(ctx, p.root, "")
	if err != nil {
		return nil, nil, err
	}
	listing, err := p.list(ctx, tree)
	if err == nil {
		err = checkListing(listing)
	}
	if err != nil {
		_ = tree.Close()
		return nil, nil, err
	}
	for _, input := range written {
		listing.Files = append(listing.Files, source.File{Input: input, RealPath: input.Path})
	}
	return tree, listing.Files, nil
}

func (p localProgram) list(ctx context.Context, tree *source.Tree) (all source.Listing, err error) {
	if p.alone {
		return tree.List(ctx, p.start)
	}
	entries, err := os.ReadDir(p.root)
	if err != nil {
		return all, err
	}
	for _, entry := range entries {
		name := entry.Name()
		holdsStart := strings.HasPrefix(p.start+"/", name+"/")
		if source.IsIgnored(entry) || !holdsStart && (strings.HasPrefix(name, ".") || slices.Contains(notOfAScript, name) ||
			isFile(filepath.Join(p.root, name, "pyvenv.cfg"))) {
			continue
		}
		listing, err := tree.List(ctx, name)
		if err != nil {
			return all, err
		}
		for _, file := range listing.Files {
			if p.whole || scriptKinds[path.Ext(file.Path)] == p.kind {
				all.Files = append(all.Files, file)
			}
		}
		if p.whole {
			all.Flaws = append(all.Flaws, listing.Flaws...)
		}
	}
	all.Files, err = p.withoutIgnored(ctx, all.Files)
	return all, err
}

// describe returns the files that make the program a release: its manifest and, for a Python project, the record of its own version.
func (p localProgram) describe(with []string) (written []bundle.Input, err error) {
	m := manifest{Runtime: Requirement{Kind: p.kind}, MCP: &manifestEntry{Entry: p.start}, Dependencies: dependencies{With: with}}
	switch p.kind {
	case Python:
		written, err = p.describePython(&m)
	case Node:
		err = p.describeNode(&m)
	}
	if err != nil {
		return nil, err
	}
	m.Key = cmp.Or(keyOf(m.Key), keyOf(strings.TrimSuffix(path.Base(p.start), path.Ext(p.start))), "script")
	m.Version = cmp.Or(m.Version, "0")
	text, err := yaml.Marshal(m)
	return append(written, bundle.Text(ManifestFile, string(text))), err
}

func (p localProgram) describeNode(m *manifest) error {
	if strings.HasSuffix(p.start, "ts") {
		m.Dependencies.With = append(slices.Clone(m.Dependencies.With), "tsx@4")
		m.MCP.Flags = []string{"--import", "${__dirname}/../" + nodeModulesPart + "/tsx/dist/loader.mjs"}
	}
	if !p.whole {
		return nil
	}
	project, err := readNPMProject(filepath.Join(p.root, npmProjectFile))
	m.Key, m.Version = project.Name, project.Version
	if len(project.Dependencies)+len(project.Dev)+len(project.Optional) > 0 {
		m.Dependencies.File = npmProjectFile
	}
	return err
}

func (p localProgram) describePython(m *manifest) (written []bundle.Input, err error) {
	var project pythonProject
	if p.whole {
		if project, err = readPythonProject(p.root); err != nil {
			return nil, err
		}
	}
	m.Key, m.Version = project.Name, project.Version
	var script []byte
	switch {
	case strings.HasSuffix(p.start, ".py"):
		script, _ = readSmall(filepath.Join(p.root, p.start)) // a missing entry point is reported later
	case project.Scripts[p.start] == "" && (HasModule(p.root, p.start) || HasModule(filepath.Join(p.root, "src"), p.start)):
		m.MCP = &manifestEntry{Module: p.start, Env: map[string]string{"PYTHONPATH": "${__dirname}/src"}}
	default:
		m.MCP = &manifestEntry{Program: p.start}
	}
	switch {
	case strings.Contains("\n"+string(script), "\n# /// script"):
		m.Dependencies.File = p.start
	case project.Name != "":
		m.Dependencies.File = pythonProjectFile
	case p.whole && isFile(filepath.Join(p.root, requirementsFile)):
		m.Dependencies.File = requirementsFile
	}
	if project.Name == "" {
		return nil, nil
	}
	if !pythonRequirement.MatchString(project.Name) {
		return nil, fault.New(fault.Invalid, "%s: %.100q is not a package's name; mend it", pythonProjectFile, project.Name)
	}
	// The project is not built, and many ask importlib.metadata for their own version.
	info := strings.ReplaceAll(normalName(project.Name), "-", "_") + ".dist-info/METADATA"
	return []bundle.Input{
		bundle.Text(info, fmt.Sprintf("Metadata-Version: 2.1\nName: %s\nVersion: %s\n", project.Name, cmp.Or(project.Version, "0"))),
	}, nil
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// IsNative reports whether a file is an executable of Linux or macOS.
func IsNative(path string) bool {
	if !isFile(path) {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	head := firstLine(file)
	return slices.ContainsFunc([]string{"\x7fELF", "\xcf\xfa\xed\xfe", "\xca\xfe\xba\xbe"}, func(magic string) bool {
		return strings.HasPrefix(head, magic)
	})
}
