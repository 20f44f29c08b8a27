package release

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/proc"
)

const (
	npmPrefix = "npm:"
	lockFile  = "package-lock.json"
	// npmProjectName is the name of the project that Belay has npm install into.
	npmProjectName = "belay-connector"
	installTimeout = 15 * time.Minute
)

// npmFlags are added to each npm command that npmTree runs. They override only the user's npm settings that would prevent
// installing into the package's folder with a lock file. They also disable git, since npm runs the scripts of a git
// dependency even with --ignore-scripts.
var npmFlags = []string{
	"--global=false", "--location=project", "--workspaces=false", "--dry-run=false",
	"--save=true", "--package-lock=true", "--package-lock-only=false",
	"--lockfile-version=3", "--install-strategy=hoisted", "--git=/usr/bin/false",
	"--no-audit", "--no-fund", "--no-update-notifier", "--loglevel=error", "--color=false",
}

// npmTree is a package with its dependencies in a folder of their own or, without a version, a project's dependencies.
type npmTree struct {
	host               *Host
	dir, name, version string
}

// newNPMTree prepares a folder for a package at an exact version.
func (h *Host) newNPMTree(dir, spec string) (t npmTree, err error) {
	t = npmTree{host: h, dir: dir}
	if t.name, t.version, err = splitNPMSpec(spec); err != nil {
		return t, err
	}
	if err := os.Mkdir(dir, 0o700); err != nil {
		return t, err
	}
	project := fmt.Sprintf(`{"name":%q,"private":true,"dependencies":{%q:%q}}`, npmProjectName, t.name, t.version)
	return t, os.WriteFile(filepath.Join(dir, npmProjectFile), []byte(project), 0o600)
}

// command runs npm. If stdout is nil, its output only serves an error's message.
func (t npmTree) command(ctx context.Context, env []string, stdout io.Writer, args ...string) error {
	program, err := proc.LookPath("npm", t.host.getenv("PATH"), "")
	if err != nil {
		return fault.New(fault.ConnectorRuntime, "npm is not on the server's PATH; install Node.js, and start Belay again")
	}
	ctx, cancel := context.WithTimeout(ctx, installTimeout)
	defer cancel()
	said := &proc.Tail{Limit: 1500}
	err = proc.Run(ctx, proc.Spec{
		Argv: slices.Concat([]string{program}, args, npmFlags, []string{"--prefix", t.dir}),
		Env:  append(t.host.toolEnv(), env...), Dir: t.dir, Stdout: cmp.Or(stdout, io.Writer(said)), Stderr: said,
	})
	if err != nil {
		return fault.New(fault.ConnectorRuntime,
			"npm could not install %s (%w), so nothing was changed; check the name, the version and npm's settings. It said: %s",
			strings.TrimSuffix(t.name+"@"+t.version, "@"), cmp.Or(ctx.Err(), err), strings.TrimSpace(said.String()))
	}
	return nil
}

// run runs a command of npm that changes the tree.
func (t npmTree) run(ctx context.Context, env []string, args ...string) error {
	if err := t.command(ctx, env, nil, args...); err != nil {
		return err
	}
	modules := filepath.Join(t.dir, "node_modules")
	// Remove npm's hidden lock file, which differs between npm versions and would change the tree's digest.
	if err := os.Remove(filepath.Join(modules, ".package-lock.json")); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.MkdirAll(modules, 0o700)
}

// lockedNPM is a package's entry in a lock file.
type lockedNPM struct {
	Version, Integrity string
	InBundle           bool
}

// stage installs a part from its lock in locks, or else as npm resolves it, and stores the lock. npm checks each download against
// the integrity hash in the lock.
func (t npmTree) stage(ctx context.Context, part *Part, locks Locks) (packages map[string]lockedNPM, err error) {
	given, known := locks[part.Package]
	lock := []byte(given)
	if !known {
		if err := t.run(ctx, nil, "install", "--ignore-scripts", "--include=dev"); err != nil {
			return nil, err
		}
		lock, _ = os.ReadFile(filepath.Join(t.dir, lockFile)) // checkLock reports a missing one
	}
	if packages, err = t.checkLock(lock); err != nil {
		return nil, err
	}
	if known {
		if err := t.restore(ctx, lock); err != nil {
			return nil, err
		}
	}
	part.Blob, err = t.host.Content.AddBytes(ctx, lock)
	return packages, err
}

func (t npmTree) checkLock(lock []byte) (map[string]lockedNPM, error) {
	var locked struct{ Packages map[string]lockedNPM }
	if json.Unmarshal(lock, &locked) != nil || locked.Packages[path.Join("node_modules", t.name)].Version != t.version {
		return nil, fault.New(fault.ConnectorRuntime,
			"there is no usable lock for %s; use npm 9 or later, or if it is from belay.lock apply with --update", t.name)
	}
	for _, at := range slices.Sorted(maps.Keys(locked.Packages)) {
		inside := strings.HasPrefix(path.Clean(at), "node_modules/")
		if entry := locked.Packages[at]; at != "" && (!inside || entry.Integrity == "" && !entry.InBundle) {
			return nil, fault.New(fault.Invalid,
				"the dependency %q has no integrity hash, so it cannot be locked; install the connector from a folder that holds it", at)
		}
	}
	return locked.Packages, nil
}

// restore installs exactly the packages that the lock file lists.
func (t npmTree) restore(ctx context.Context, lock []byte) error {
	if err := os.WriteFile(filepath.Join(t.dir, lockFile), lock, 0o600); err != nil {
		return err
	}
	return t.run(ctx, nil, "ci", "--ignore-scripts", "--include=dev")
}

// runScripts runs the packages' install scripts. It puts the runtime's folder first on PATH, so that native addons are built
// for that runtime.
func (t npmTree) runScripts(ctx context.Context, node Profile) error {
	return t.run(ctx, []string{"PATH=" + filepath.Dir(node.Path) + ":" + t.host.getenv("PATH")}, "rebuild", "--ignore-scripts=false")
}

// npmPackage holds the fields of package.json that Belay uses. Bin and Engines are raw, since packages write them in several
// shapes.
type npmPackage struct {
	Description  string
	Bin, Engines json.RawMessage
}

func (t npmTree) read() (p npmPackage, err error) {
	data, err := readSmall(filepath.Join(t.dir, "node_modules", t.name, "package.json"))
	if err == nil {
		err = decodeJSON(data, &p)
	}
	if err != nil {
		return p, fault.New(fault.Invalid, "the package.json of %s cannot be read: %w", t.name, err)
	}
	return p, nil
}

// needs returns the Node.js version that the package requires. Like npm, it ignores a range that does not parse.
func (p npmPackage) needs() Requirement {
	var engines struct{ Node string }
	_ = json.Unmarshal(p.Engines, &engines)
	if needs := (Requirement{Kind: Node, Version: engines.Node}); needs.check() == nil {
		return needs
	}
	return Requirement{Kind: Node}
}

// setEntry sets the entry point to the package's executable named bin or, if bin is empty, to the executable that npx would run.
func (t npmTree) setEntry(entry *Entry, p npmPackage, bin string) error {
	bins, only := map[string]string{}, ""
	if json.Unmarshal(p.Bin, &only) == nil {
		bins[path.Base(t.name)] = only
	} else {
		_ = json.Unmarshal(p.Bin, &bins) // if "bin" is neither a string nor an object, bins stays empty
	}
	target := bins[cmp.Or(bin, path.Base(t.name))]
	if targets := slices.Compact(slices.Sorted(maps.Values(bins))); bin == "" && len(targets) == 1 {
		target = targets[0]
	}
	if len(bins) == 0 {
		return fault.New(fault.Invalid, "%s has no bin, so there is nothing to start; check that it is the server's package", t.name)
	} else if target == "" {
		return fault.New(fault.Invalid, "%s has the programs %q; choose one with --bin", t.name, slices.Sorted(maps.Keys(bins)))
	}
	entry.Part, entry.Path = filepath.Base(t.dir), path.Join("node_modules", t.name, target)
	at := filepath.Join(t.dir, entry.Path)
	if resolved, _ := filepath.EvalSymlinks(at); !filepath.IsLocal(target) || resolved != at {
		return badEntry(target)
	}
	file, _, _, err := new(hasher).open(at, 0)
	if err != nil {
		return badEntry(target)
	}
	defer file.Close()
	head := firstLine(file)
	entry.Direct = strings.ContainsRune(head, 0) || strings.HasPrefix(head, "#!") && !strings.Contains(head, "node")
	return nil
}
