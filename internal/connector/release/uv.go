package release

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/proc"
)

var (
	// pythonRequirement matches a requirement on a package of an index. It matches no URL, path or option.
	pythonRequirement = regexp.MustCompile(`^[A-Za-z0-9][\w.-]*(\[[\w., -]*\])? *([<>=!~][\w.*+!<>=~, -]*)?$`)
	// lockedPackage matches a line of a lock: a name, its version, perhaps a marker, and the hashes of its files.
	lockedPackage = regexp.MustCompile(`^([A-Za-z0-9][\w.-]*)==([\w.+!-]+)(?: ; [\w .,'"()<>=!~*+-]+?)?((?: --hash=\w+:[0-9a-f]+)+)$`)
	continuedLine = regexp.MustCompile(` *\\\n *`)
)

// wheelTree is a folder of Python packages, which uv installs for one interpreter. It takes only wheels, so no package's code runs.
type wheelTree struct {
	host   *Host
	dir    string
	python Profile
}

// run runs uv in a new folder that holds the given files, and returns what it wrote to the file "out".
func (t wheelTree) run(ctx context.Context, files map[string]string, args ...string) (string, error) {
	program, err := proc.LookPath("uv", t.host.getenv("PATH"), "")
	if err != nil {
		return "", fault.New(fault.ConnectorRuntime,
			"uv is not on the server's PATH, and Python packages need it; install uv, and start Belay again")
	}
	work, err := os.MkdirTemp(t.host.stagingDir(), "uv-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(work)
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(work, name), []byte(text), 0o600); err != nil {
			return "", err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, installTimeout)
	defer cancel()
	said := &proc.Tail{Limit: 1500}
	err = proc.Run(ctx, proc.Spec{
		Argv: slices.Concat([]string{program}, args, []string{"--python", t.python.Path, "--no-python-downloads", "--no-build", "--quiet"}),
		Env:  append(t.host.toolEnv(), "UV_COMPILE_BYTECODE=0", "NO_COLOR=1"), Dir: work, Stderr: said,
	})
	if err != nil {
		return "", fault.New(fault.ConnectorRuntime, "uv could not install the packages (%w), so nothing was changed; "+
			"check the names, uv's settings, and that each has a wheel for Python %s. It said: %s",
			cmp.Or(ctx.Err(), err), t.python.Version, strings.TrimSpace(said.String()))
	}
	out, err := os.ReadFile(filepath.Join(work, "out"))
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return string(out), err
}

// compile resolves requirements, with any further files and options of `uv pip compile`. It returns a line for each package.
func (t wheelTree) compile(ctx context.Context, requirements []string, more ...string) (string, error) {
	out, err := t.run(ctx, map[string]string{"in.txt": strings.Join(requirements, "\n")}, slices.Concat(
		[]string{"pip", "compile", "in.txt", "--output-file", "out", "--generate-hashes", "--no-header", "--no-annotate"}, more)...)
	return continuedLine.ReplaceAllString(out, " "), err
}

// resolve returns a lock that holds for every platform, so that a team can share it.
func (t wheelTree) resolve(ctx context.Context, requirements []string, files ...string) (string, error) {
	return t.compile(ctx, requirements, append(files, "--universal")...)
}

// newest returns the newest version that meets a requirement and fits the interpreter.
func (t wheelTree) newest(ctx context.Context, requirement string) (string, error) {
	out, err := t.compile(ctx, []string{requirement}, "--no-deps")
	if err != nil {
		return "", err
	}
	found := lockedPackage.FindStringSubmatch(strings.TrimSpace(out))
	if found == nil {
		return "", fault.New(fault.ConnectorRuntime, "uv named no version of %s; give an exact one, as in pypi:NAME@1.2.3", requirement)
	}
	return found[2], nil
}

// exported returns the requirements that a project's uv.lock pins.
func (t wheelTree) exported(ctx context.Context, project string) ([]string, error) {
	out, err := t.run(ctx, nil, "export", "--project", project, "--frozen", "--no-default-groups", "--no-emit-project", "--no-hashes",
		"--no-header", "--no-annotate", "--output-file", "out")
	return strings.Split(out, "\n"), err
}

// install installs exactly the packages of a lock. uv checks each download against the lock's hashes.
func (t wheelTree) install(ctx context.Context, lock string) error {
	for line := range strings.Lines(lock) {
		if line = strings.TrimSpace(line); line != "" && !lockedPackage.MatchString(line) {
			name, _, _ := strings.Cut(line, " ") // the rest may be a URL with a password
			return fault.New(fault.Invalid,
				"the dependency %.100q is not a package of an index with a hash, so it cannot be locked; publish it as a wheel", name)
		}
	}
	if err := os.MkdirAll(t.dir, 0o700); err != nil {
		return err
	}
	if _, err := t.run(ctx, map[string]string{"lock.txt": lock}, "pip", "install", "--requirements", "lock.txt", "--target", t.dir,
		"--require-hashes", "--no-deps", "--link-mode", "copy", "--no-installer-metadata"); err != nil {
		return err
	}
	return t.dropMachinePaths()
}

// dropMachinePaths makes the tree the same on every machine. uv writes the interpreter's path into each script in bin, which Belay
// does not start, and the hashes of those scripts into the packages' RECORD files.
func (t wheelTree) dropMachinePaths() error {
	if err := os.Remove(filepath.Join(t.dir, ".lock")); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	scripts, _ := fs.Glob(os.DirFS(t.dir), "bin/*") // the patterns are valid
	for _, script := range scripts {
		if path := filepath.Join(t.dir, script); !IsNative(path) {
			if err := os.RemoveAll(path); err != nil {
				return err
			}
		}
	}
	records, _ := fs.Glob(os.DirFS(t.dir), "*.dist-info/RECORD")
	for _, record := range records {
		path := filepath.Join(t.dir, record)
		text, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		kept := slices.DeleteFunc(slices.Sorted(strings.Lines(string(text))), func(line string) bool { return strings.HasPrefix(line, "bin/") })
		if err := os.WriteFile(path, []byte(strings.Join(kept, "")), 0o600); err != nil {
			return err
		}
	}
	return nil
}
