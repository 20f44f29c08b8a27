package proc

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// The Landlock ABI versions that first enforce each protection.
const (
	abiFiles       = 1
	abiSignals     = 6
	abiUnixSockets = 9
)

// SystemPaths hold the programs, libraries and settings that any program may need to read.
var SystemPaths = []string{
	"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc", "/opt", "/proc", "/sys",
	"/nix/store", "/gnu/store", "/snap", "/run/current-system", "/var/lib/ca-certificates", "/var/cache/fontconfig",
	// Often a link out of /etc.
	"/etc/resolv.conf",
}

// Sandbox lists the files and folders that a tree may use. Links in its paths are followed, and
// paths that do not exist are skipped. The network stays open unless LimitTCP is set.
type Sandbox struct {
	// Read can be read and executed.
	Read []string
	// Write can also be changed, and the Unix sockets in it can be reached.
	Write []string
	// Closed paths are denied even if they lie under a Read or Write path. A Read or Write path at or below a closed
	// path is still allowed. As a side effect, the ancestors of a closed path cannot be listed or get new entries.
	Closed []string
	// LimitTCP lets the tree connect to and bind only the TCP Ports, on any host. It needs Landlock ABI 4.
	LimitTCP bool
	Ports    []uint16
	// MaxABI, if positive, limits Landlock to the features of that ABI version. If it is negative, Landlock is not used.
	MaxABI int
}

// Enforcement says which of a sandbox's protections the kernel provides.
type Enforcement struct {
	// Files: only the listed paths can be read or written.
	Files bool
	// UnixSockets: sockets outside the writable paths cannot be reached.
	UnixSockets bool
	// Signals: processes outside the tree, its supervisor included, cannot be signalled.
	Signals bool
}

// Enforced reports what this machine enforces of the sandbox.
func (s Sandbox) Enforced() Enforcement {
	abi := s.abi()
	return Enforcement{Files: abi >= abiFiles, UnixSockets: abi >= abiUnixSockets, Signals: abi >= abiSignals}
}

// With returns a copy of the sandbox that also allows the given paths.
func (s Sandbox) With(read, write []string) *Sandbox {
	s.Read, s.Write = slices.Concat(s.Read, read), slices.Concat(s.Write, write)
	return &s
}

func (s Sandbox) abi() int {
	if s.MaxABI != 0 {
		return min(s.MaxABI, kernelABI())
	}
	return kernelABI()
}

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
// each ancestor of a closed path is replaced by its other entries, recursively.
func excludeClosed(open, closed []string) []string {
	var allowed []string
	for _, path := range open {
		if !slices.ContainsFunc(closed, func(c string) bool { return c != path && Within(c, path) }) {
			allowed = append(allowed, path)
			continue
		}
		entries, _ := os.ReadDir(path) // a folder that cannot be listed stays denied
		var rest []string
		for _, entry := range entries {
			// Skip symlinks: they need no rule, and a rule for one would allow its target.
			if child := filepath.Join(path, entry.Name()); entry.Type()&os.ModeSymlink == 0 && !slices.Contains(closed, child) {
				rest = append(rest, child)
			}
		}
		allowed = append(allowed, excludeClosed(rest, closed)...)
	}
	return allowed
}
