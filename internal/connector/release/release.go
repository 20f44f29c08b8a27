// Package release installs connectors, and verifies their files before each launch.
//
// A release is defined by its Release record, which the caller stores, and the blobs that it names. The files on a Host can
// be rebuilt from those. A Host's folder holds, for each connector:
//
//	ID/releases/RELEASE/PART/               a tree
//	ID/releases/RELEASE/PART.receipt.json   its digest, and that of each file
//	ID/releases/RELEASE/copy.json           the parts as they were built here, if another host installed it
//	ID/state/CONNECTION/shared/             state, or owners/OWNER/SINCE/ for a person's or an agent's
package release

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/belay/belay/internal/blob"
	"github.com/belay/belay/internal/connector"
	"github.com/belay/belay/internal/proc"
)

// Host is the machine that connectors are installed on.
type Host struct {
	// Home is BELAY_HOME, which connectors may not access. Dir is the folder inside Home where connectors are installed.
	Home, Dir string
	// ID identifies this BELAY_HOME among those of the servers that share the database.
	ID      string
	Content *blob.Content
	// Env is the operator's environment, for npm, for uv and for finding interpreters. No connector gets it.
	Env []string
	// Policy says how connectors' sandboxes are enforced.
	proc.Policy

	copying sync.Mutex
}

// Release is an installed version of a connector.
type Release struct {
	// ID is the name of the release's folder. A repair builds into a folder with a new ID, so files never change under a
	// running process.
	ID string `json:"id"`
	// HostID is the ID of the Host that built the release. Any other Host builds its own copy on first use.
	HostID string `json:"hostId,omitempty"`
	Source string `json:"source"`
	// Bin is the program to start and With are further packages, if the operator chose any.
	Bin  string   `json:"bin,omitempty"`
	With []string `json:"with,omitempty"`
	// Digest identifies the release's content. It is the value that a signature signs.
	Digest   string `json:"digest"`
	SignedBy string `json:"signedBy,omitempty"`
	// Scripts is true if its packages' install scripts were run.
	Scripts bool `json:"scripts,omitempty"`

	Key         string              `json:"key"`
	Version     string              `json:"version"`
	Description string              `json:"description,omitempty"`
	Needs       Requirement         `json:"needs"`
	MCP         *Entry              `json:"mcp,omitempty"`
	CLI         *Entry              `json:"cli,omitempty"`
	Commands    []connector.Command `json:"commands,omitempty"`
	Permissions []string            `json:"permissions,omitempty"`
	Settings    []Setting           `json:"settings,omitempty"`
	Parts       []Part              `json:"parts"`
}

// Same reports whether r and other were built from the same files and locks, with the same options and runtime
// requirement.
func (r Release) Same(other Release) bool {
	return r.Bin == other.Bin && r.Scripts == other.Scripts && r.Needs == other.Needs &&
		slices.EqualFunc(r.Parts, other.Parts, func(a, b Part) bool { return a.Blob == b.Blob })
}

// The parts of a release.
const (
	mainPart = "main"
	cliPart  = "cli"
	// These two hold the dependencies of a main part that came from files.
	nodeModulesPart = "node_modules"
	wheelsPart      = "site-packages"
)

// Part is one folder tree of a release: the main part, its dependencies, or a separate npm package for the CLI.
type Part struct {
	Name string `json:"name"`
	// Tree is the digest of the whole tree. Receipt is the digest of the receipt file, which lists each file's digest.
	Tree    string `json:"tree"`
	Receipt string `json:"receipt"`
	// Blob is the digest of the stored blob from which the tree can be rebuilt: a lock if Package is set, or else an archive
	// of the files. Package says what was asked of the registry.
	Blob    string `json:"blob"`
	Package string `json:"package,omitempty"`
}

// Entry is an entry point.
type Entry struct {
	Part string `json:"part"`
	Path string `json:"path"`
	// Direct is true if the file is executed directly, with no interpreter.
	Direct bool `json:"direct,omitempty"`
	// Module, if set, is the Python module or MODULE:FUNCTION that is started in place of the file.
	Module string `json:"module,omitempty"`
	// Flags go to the interpreter.
	Flags []string          `json:"flags,omitempty"`
	Args  []string          `json:"args,omitempty"`
	Env   map[string]string `json:"env,omitempty"`
}

var idPattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,190}$`)

const idRule = "up to 191 ASCII letters, digits, dots, underscores and hyphens that start with a letter or digit"

// keyOf derives a connector's key from a package's name, by replacing the characters that a key may not contain.
func keyOf(name string) string {
	key := regexp.MustCompile(`[^A-Za-z0-9._-]+`).ReplaceAllString(name, "-")
	key = strings.TrimLeft(key, "._-")
	return key[:min(len(key), 191)]
}

func (h *Host) releaseDir(connectorID, releaseID string) string {
	return filepath.Join(h.Dir, connectorID, "releases", releaseID)
}

func (h *Host) stagingDir() string { return filepath.Join(h.Dir, ".staging") }

func (h *Host) getenv(name string) (value string) {
	for _, entry := range h.Env {
		if rest, found := strings.CutPrefix(entry, name+"="); found {
			value = rest
		}
	}
	return value
}

// toolEnv returns the operator's environment without the BELAY_* variables, which may hold keys.
func (h *Host) toolEnv() []string {
	return slices.DeleteFunc(slices.Clone(h.Env), func(entry string) bool { return strings.HasPrefix(entry, "BELAY_") })
}

// Discard removes a release that was never put to use.
func (h *Host) Discard(connectorID string, r Release) {
	dir := h.releaseDir(connectorID, r.ID)
	// Errors are ignored, since Sweep removes any leftovers. The parent folders are removed only if they are empty.
	_ = proc.RemoveTree(dir)
	_ = os.Remove(filepath.Dir(dir))
	_ = os.Remove(filepath.Join(h.Dir, connectorID))
}

// Remove removes a connector's releases and its state.
func (h *Host) Remove(connectorID string) error {
	return proc.RemoveTree(filepath.Join(h.Dir, connectorID))
}

// Sweep removes the leftovers of interrupted installs, and every release whose id is not in kept. Call it only while no
// connector is being installed or is running.
func (h *Host) Sweep(kept map[string]bool) error {
	err := proc.RemoveTree(h.stagingDir())
	found, _ := fs.Glob(os.DirFS(h.Dir), "*/releases/*") // the pattern is valid
	for _, dir := range found {
		if !kept[filepath.Base(dir)] {
			err = errors.Join(err, proc.RemoveTree(filepath.Join(h.Dir, dir)))
		}
	}
	return err
}
