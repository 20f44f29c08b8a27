package release

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/Masterminds/semver/v3"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/proc"
)

// The kinds of runtime.
const (
	Node   = "node"
	Python = "python"
	Binary = "binary"
)

const (
	platform     = runtime.GOOS + "-" + runtime.GOARCH
	probeTimeout = 30 * time.Second
)

// Requirement is the runtime that a release needs.
type Requirement struct {
	Kind string `json:"kind" yaml:"kind" enum:"node,python,binary"`
	// ABI is a list of tags joined by hyphens. A runtime is compatible if its own ABI includes every tag.
	ABI     string `json:"abi,omitempty" yaml:"abi,omitempty"`
	Version string `json:"version,omitempty" yaml:"version,omitempty" doc:"A range, such as >=20"`
}

// Profile describes an interpreter, as Probe found it. The profile for native binaries has only a kind and an ABI.
type Profile struct {
	Kind    string `json:"kind" enum:"node,python,binary"`
	Path    string `json:"path"`
	SHA256  string `json:"sha256"`
	Size    int64  `json:"size"`
	ABI     string `json:"abi"`
	Version string `json:"version"`
	// Prefixes are the interpreter's installation prefixes, which contain its libraries.
	Prefixes []string `json:"prefixes"`
}

// Runtime is an interpreter's profile, with the name under which the operator has accepted it.
type Runtime struct {
	Name string
	Profile
}

// BinaryRuntime is the runtime for native binaries of this machine's platform.
func BinaryRuntime() Runtime { return Runtime{Binary, Profile{Kind: Binary, ABI: platform}} }

func (q Requirement) String() string {
	return strings.Join(strings.Fields(q.Kind+" "+q.Version+" "+q.ABI), " ")
}

func (q Requirement) check() error {
	if q.Kind != Node && q.Kind != Python && q.Kind != Binary {
		return fmt.Errorf("the runtime %q is not supported; use node, python or binary", q.Kind)
	}
	if q.Version == "" {
		return nil
	}
	if _, err := semver.NewConstraint(q.Version); err != nil || q.Kind == Binary {
		return fmt.Errorf("%q is not a range of versions of %s; write one such as >=20, or none for a binary", q.Version, q.Kind)
	}
	return nil
}

// Fits returns nil if the profile meets the requirement, and otherwise an error that says why not.
func (q Requirement) Fits(p Profile) error {
	if err := q.check(); err != nil {
		return err
	}
	fits := q.Kind == p.Kind
	for word := range strings.SplitSeq(q.ABI, "-") {
		fits = fits && (word == "" || slices.Contains(strings.Split(p.ABI, "-"), word))
	}
	if fits && q.Version != "" {
		wanted, _ := semver.NewConstraint(q.Version) // checked above
		version, err := semver.NewVersion(p.Version)
		fits = err == nil && wanted.Check(version)
	}
	if !fits {
		return fmt.Errorf("it needs %s, and the runtime is %s", q, Requirement{p.Kind, p.ABI, p.Version})
	}
	return nil
}

// probes holds, for each kind of runtime, the arguments that make the interpreter print its own path and version. Asking the
// interpreter finds the real executable behind a version manager's shim.
var probes = map[string][]string{
	Node: {"-p", `JSON.stringify({path: process.execPath, version: process.versions.node, abi: "node" + process.versions.modules,
		prefixes: [require("path").resolve(process.execPath, "../..")]})`},
	Python: {"-I", "-c", `import json, sys
print(json.dumps({"path": sys.executable, "version": "%d.%d.%d" % sys.version_info[:3],
  "abi": sys.implementation.cache_tag.replace("cpython-", "cp") + sys.abiflags, "prefixes": sorted({sys.prefix, sys.base_prefix})}))`},
}

// Probe runs the interpreter at path and returns its Profile. If path is empty, it uses the interpreter on the operator's PATH.
func (h *Host) Probe(ctx context.Context, kind, path string) (Profile, error) {
	switch {
	case probes[kind] == nil:
		return Profile{}, fault.New(fault.Invalid, "a runtime's kind is node or python")
	case path == "":
		path = map[string]string{Node: "node", Python: "python3"}[kind]
	case !filepath.IsAbs(path):
		return Profile{}, fault.New(fault.Invalid, "an interpreter's path must be absolute")
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	out, p := proc.Tail{Limit: 16 << 10}, Profile{Kind: kind}
	err := proc.Run(ctx, proc.Spec{Argv: append([]string{path}, probes[kind]...), Env: h.toolEnv(), Dir: "/", Stdout: &out})
	if err == nil {
		err = json.Unmarshal([]byte(out.String()), &p)
	}
	var file *os.File
	if err == nil {
		file, p.SHA256, p.Size, err = new(hasher).open(p.Path, 0)
	}
	if err != nil {
		return Profile{}, fault.New(fault.ConnectorRuntime,
			"%s does not work as %s: %w; install it, or name another with `belay connector runtime add`", path, kind, err)
	}
	defer file.Close()
	if len(h.outsideHome([]string{p.Path})) == 0 {
		return Profile{}, fault.New(fault.Invalid, "%s is inside BELAY_HOME, which connectors cannot read; keep it elsewhere", p.Path)
	}
	p.ABI += "-" + platform
	return p, nil
}

// open opens the interpreter, and fails unless its digest is the one that the operator accepted.
func (r Runtime) open(h *hasher) (*os.File, error) {
	file, digest, size, err := h.open(r.Path, 0)
	if err == nil && digest == r.SHA256 && size == r.Size {
		return file, nil
	}
	what := "has changed"
	if err == nil {
		_ = file.Close()
	} else if isAltered(err) {
		what = "is gone or unreadable"
	} else {
		return nil, err
	}
	return nil, fmt.Errorf("the interpreter %s %s; if you expect that, run `belay connector runtime accept %s`", r.Path, what, r.Name)
}

// Verify fails if the interpreter's executable has changed since the operator accepted it.
func (r Runtime) Verify() error {
	file, err := r.open(new(hasher))
	if err != nil {
		return fault.New(fault.ConnectorRuntime, "%w", err)
	}
	return file.Close()
}

// readable returns the paths that the interpreter needs to read. It lists only certain entries of each prefix, since a
// prefix could be a user's whole home folder.
func (p Profile) readable() []string {
	paths := []string{p.Path}
	for _, prefix := range p.Prefixes {
		for _, name := range []string{"lib", "lib64", "ssl", "pyvenv.cfg"} {
			paths = append(paths, filepath.Join(prefix, name))
		}
	}
	return paths
}

// firstLine returns a file's first line, to look for a #! line.
func firstLine(file *os.File) string {
	head := make([]byte, 256)
	n, _ := file.ReadAt(head, 0) // a short file is no error here
	line, _, _ := bytes.Cut(head[:n], []byte("\n"))
	return string(line)
}
