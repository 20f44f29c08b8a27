package mcpconfig

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/belay/belay/internal/connector/release"
)

var pythonPackage = regexp.MustCompile(`^([A-Za-z0-9][\w.-]*)(\[[\w.,-]+\])?(@[\w.+!-]+|[<>=!~][\w.*+!<>=~, -]+)?$`)

// uvOptions are the options that uvx, uv run and pipx run share.
func (p *planner) uvOptions() options {
	usesRuntime := func(version string) error { //nolint:unparam // other options' handlers can fail
		p.note("it asks for Python %s, and gets the connector's runtime; `belay connector runtime add` supplies another", version)
		return nil
	}
	with := func(list string) error {
		if !pythonPackage.MatchString(list) {
			return notAPackage(list, "a Python index")
		}
		p.With = append(p.With, strings.Replace(strings.TrimSuffix(list, "@latest"), "@", "==", 1))
		return nil
	}
	return options{
		ignored: []string{
			"-q", "--quiet", "-n", "--no-cache", "--refresh", "--isolated", "--frozen", "--locked", "--no-sync", "--no-dev", "--no-project",
			"--script", "--active", "--no-progress", "--native-tls", "-U", "--upgrade",
		},
		takes: map[string]func(string) error{
			"--with": with, "-w": with, "--python": usesRuntime, "-p": usesRuntime, "--env-file": p.readEnvFile,
			"--directory": func(dir string) error { //nolint:unparam // other options' handlers can fail
				p.dir = p.absolute(p.dir, dir)
				return nil
			},
		},
	}
}

// uvx follows the arguments of a launcher that downloads a Python package and runs it.
func (p *planner) uvx(args []string) error {
	var spec string
	known := p.uvOptions()
	known.takes["--from"] = func(value string) error { //nolint:unparam // other options' handlers can fail
		spec = value
		return nil
	}
	known.takes["--spec"] = known.takes["--from"]
	args, err := known.parse(args)
	if err != nil {
		return err
	}
	if spec == "" {
		spec = args[0]
	} else {
		p.Bin = args[0]
	}
	args = args[1:]
	if pythonName.MatchString(p.Bin) && len(args) > 1 && args[0] == "-m" {
		p.Bin, args = args[1], args[2:]
	}
	found := pythonPackage.FindStringSubmatch(spec)
	switch {
	case found == nil && p.Bin != "" && isDir(p.absolute(p.dir, spec)):
		return p.script(spec, args)
	case found == nil:
		return notAPackage(spec, "a Python index")
	case !p.bridge(found[1], args):
		p.Source, p.Args = "pypi:"+spec, slices.Clone(args)
	}
	return nil
}

// uvRun follows `uv run` and `poetry run`, which start something in a project.
func (p *planner) uvRun(args []string) error {
	var project string
	known := p.uvOptions()
	known.takes["--project"] = func(dir string) error { //nolint:unparam // other options' handlers can fail
		project = dir
		return nil
	}
	known.ignored = append(known.ignored, "-m", "--module") // a module is found by its name
	args, err := known.parse(args)
	if err != nil {
		return err
	}
	if args[0] != "run" {
		return errors.New("its command is not `uv run`, which Belay can follow; install it with `belay connector add`")
	}
	if args, err = known.parse(args[1:]); err != nil {
		return err
	}
	switch {
	case pythonName.MatchString(args[0]) && len(args) > 2 && args[1] == "-m":
		return p.inProject(p.absolute(p.dir, project), args[2], args[3:])
	case pythonName.MatchString(args[0]):
		return p.python("", args[1:])
	case strings.HasSuffix(args[0], ".py"):
		return p.script(args[0], args[1:])
	case len(args) > 2 && args[1] == "run" && (args[0] == "mcp" || args[0] == "fastmcp"):
		// These load a script by its path, which must be that of the pinned copy.
		file, object, _ := strings.Cut(args[2], ".py")
		script := p.absolute(p.dir, file+".py")
		if !exists(script) {
			return notHere(script)
		}
		root := projectOf(filepath.Dir(script))
		return p.inProject(root, args[0], slices.Concat([]string{"run", "${__dirname}" + strings.TrimPrefix(script, root) + object}, args[3:]))
	}
	return p.inProject(p.absolute(p.dir, project), args[0], args[1:])
}

// inProject plans a module or a program of the project that holds dir.
func (p *planner) inProject(dir, start string, args []string) error {
	if !release.HasModule(dir, start) {
		dir = projectOf(dir)
	}
	if isDir(dir) && len(p.With) == 0 && !release.HasModule(dir, start) && !exists(filepath.Join(dir, "pyproject.toml")) {
		return notHere(filepath.Join(dir, "pyproject.toml"))
	}
	p.Bin = start
	return p.script(dir, args)
}

// projectOf returns the nearest folder of dir's repository that has a pyproject.toml, or else dir.
func projectOf(dir string) string {
	for _, folder := range projectFolders(dir) {
		if exists(filepath.Join(folder, "pyproject.toml")) {
			return folder
		}
	}
	return dir
}

// python follows the arguments of an interpreter. If that belongs to a virtual environment, the connector gets the same packages.
func (p *planner) python(interpreter string, args []string) error {
	for len(args) > 0 && slices.Contains([]string{"-u", "-B", "-s", "-I", "-3"}, args[0]) {
		args = args[1:]
	}
	prefix := filepath.Dir(filepath.Dir(p.lookPath(interpreter)))
	if interpreter != "" && exists(filepath.Join(prefix, "pyvenv.cfg")) {
		p.With = pinnedPackages(prefix)
	}
	if len(args) < 2 || args[0] != "-m" {
		args, err := options{}.parse(args)
		if err != nil {
			return err
		}
		return p.script(args[0], args[1:])
	}
	module, args := args[1], args[2:]
	if module == "uv" || module == "pipx" {
		p.With = nil
		return p.follow(append([]string{module}, args...))
	}
	for _, dir := range append([]string{"", "src"}, filepath.SplitList(p.env["PYTHONPATH"])...) {
		if dir = p.absolute(p.dir, dir); release.HasModule(dir, module) {
			p.Bin = module
			return p.script(strings.TrimSuffix(dir, "/src"), args)
		}
	}
	top, _, _ := strings.Cut(module, ".")
	for _, at := range []string{prefix, filepath.Join(p.Home, ".local")} {
		if source := packageWith(at, "\n"+top+"/", "\n"+top+".py,"); source != "" {
			p.Source, p.Bin, p.With, p.Args = source, module, nil, slices.Clone(args)
			return nil
		}
	}
	// A module's name is not its package's, and a guess could install a stranger's package.
	return fmt.Errorf("the module %s is not on this machine; name its package in `belay connector add pypi:NAME --bin %[1]s`", module)
}
