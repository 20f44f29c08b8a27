package release

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/Masterminds/semver/v3"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/proc"
)

const (
	npmPrefix  = "npm:"
	lockFile   = "package-lock.json"
	npmTimeout = 15 * time.Minute
)

var npmSpec = regexp.MustCompile(`^((?:@[A-Za-z0-9][\w.-]*/)?[A-Za-z0-9][\w.-]*)@(.+)$`)

// npmFlags override only those of the user's npm settings that would prevent a locked install in the folder. They also
// disable git, since a dependency from git runs its scripts even with --ignore-scripts.
var npmFlags = []string{
	"--global=false", "--location=project", "--workspaces=false", "--dry-run=false",
	"--save=true", "--package-lock=true", "--package-lock-only=false",
	"--lockfile-version=3", "--install-strategy=hoisted", "--git=/usr/bin/false",
	"--no-audit", "--no-fund", "--no-update-notifier", "--loglevel=error", "--color=false",
}

// npmTree is a package with its dependencies, in a folder of their own.
type npmTree struct {
	host               *Host
	dir, name, version string
}

func (h *Host) newNPMTree(dir, spec string) (npmTree, error) {
	match := npmSpec.FindStringSubmatch(spec)
	if match != nil {
		if _, err := semver.StrictNewVersion(match[2]); err != nil {
			match = nil
		}
	}
	if match == nil {
		return npmTree{}, fault.New(fault.Invalid,
			"%.200q is not a package at an exact version; write NAME@1.2.3, with the version that `npm view NAME version` prints", spec)
	}
	t := npmTree{h, dir, match[1], match[2]}
	if err := os.Mkdir(dir, 0o700); err != nil {
		return t, err
	}
	project := fmt.Sprintf(`{"name":"belay-connector","private":true,"dependencies":{%q:%q}}`, t.name, t.version)
	return t, os.WriteFile(filepath.Join(dir, "package.json"), []byte(project), 0o600)
}

func (t npmTree) run(ctx context.Context, env []string, args ...string) error {
	program, err := proc.LookPath("npm", t.host.getenv("PATH"), "")
	if err != nil {
		return fault.New(fault.ConnectorRuntime, "npm is not on the server's PATH; install Node.js, and start Belay again")
	}
	ctx, cancel := context.WithTimeout(ctx, npmTimeout)
	defer cancel()
	out := &proc.Tail{Limit: 1500}
	err = proc.Run(ctx, proc.Spec{
		Argv: slices.Concat([]string{program}, args, npmFlags, []string{"--prefix", t.dir}),
		Env:  append(t.host.toolEnv(), env...), Dir: t.dir, Stdout: out, Stderr: out,
	})
	if err != nil {
		return fault.New(fault.ConnectorRuntime,
			"npm could not install %s@%s (%w), so nothing was changed; check the name, the version and npm's settings. It said: %s",
			t.name, t.version, cmp.Or(ctx.Err(), err), strings.TrimSpace(out.String()))
	}
	// Remove npm's hidden lock file, which differs between npm versions and would change the tree's digest.
	if err := os.Remove(filepath.Join(t.dir, "node_modules", ".package-lock.json")); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// resolve installs the package, and returns its lock file and the published package's digest. npm checks each download
// against the integrity hash that it records in the lock file.
func (t npmTree) resolve(ctx context.Context) (lock []byte, digest string, err error) {
	if err := t.run(ctx, nil, "install", "--ignore-scripts"); err != nil {
		return nil, "", err
	}
	var locked struct {
		Packages map[string]struct {
			Version, Integrity string
			InBundle           bool
		}
	}
	if lock, err = os.ReadFile(filepath.Join(t.dir, lockFile)); err == nil {
		err = json.Unmarshal(lock, &locked)
	}
	own := locked.Packages[path.Join("node_modules", t.name)]
	if err != nil || own.Version != t.version {
		return nil, "", fault.New(fault.ConnectorRuntime, "npm left no lock for %s@%s; use npm 9 or later", t.name, t.version)
	}
	for _, at := range slices.Sorted(maps.Keys(locked.Packages)) {
		if entry := locked.Packages[at]; at != "" && entry.Integrity == "" && !entry.InBundle {
			return nil, "", fault.New(fault.Invalid,
				"the dependency %q has no integrity hash, so it cannot be locked; install the connector from a folder instead", at)
		}
	}
	return lock, digestOf([]byte(npmPrefix + t.name + "@" + t.version + "\n" + own.Integrity)), nil
}

// restore installs exactly what a lock names.
func (t npmTree) restore(ctx context.Context, lock []byte) error {
	if err := os.WriteFile(filepath.Join(t.dir, lockFile), lock, 0o600); err != nil {
		return err
	}
	return t.run(ctx, nil, "ci", "--ignore-scripts")
}

// runScripts puts the runtime first on PATH, so that addons are built for it.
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

// setEntry points an entry at the named bin, or at the one that npx would run.
func (t npmTree) setEntry(entry *Entry, p npmPackage, bin string) error {
	bins, only := map[string]string{}, ""
	if json.Unmarshal(p.Bin, &only) == nil {
		bins[path.Base(t.name)] = only
	} else {
		_ = json.Unmarshal(p.Bin, &bins) // any other shape names no program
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
