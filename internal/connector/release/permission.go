package release

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/proc"
)

// The names of permissions.
const (
	filesRead  = "files.read"
	filesWrite = "files.write"
	network    = "network"
	realHome   = "home"
	runNetwork = "run"
)

// devices are the device files that a connector may use. The machine's terminals and shared memory are left out, since
// an agent could reach a connector through them.
var devices = []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"}

// Holds reports whether permissions includes the permission called name, with or without a ":SCOPE" suffix.
func Holds(permissions []string, name string) bool {
	return slices.ContainsFunc(permissions, func(held string) bool { return held == name || strings.HasPrefix(held, name+":") })
}

// CheckPermissions refuses permissions that are malformed, or that the sandbox cannot grant.
func (h *Host) CheckPermissions(permissions []string) error {
	for _, permission := range permissions {
		switch name, scope, scoped := strings.Cut(permission, ":"); {
		case name == filesRead || name == filesWrite:
			path := h.pathOf(scope)
			if !filepath.IsAbs(path) {
				return fault.New(fault.Invalid, "the permission %q needs a path that starts with / or ~/, as in %s:/srv/notes", permission, name)
			}
			if slices.ContainsFunc(append(proc.RealPaths(path), path), h.inHome) {
				return fault.New(fault.Invalid, "the permission %q is inside BELAY_HOME, which stays closed; name another folder", permission)
			}
		case name == network && scoped:
			if portOf(scope) == 0 {
				return fault.New(fault.Invalid, "the permission %q needs a port from 1 to 65535, as in network:443", permission)
			}
		case permission == runNetwork && Holds(permissions, network):
			return fault.New(fault.Invalid, "the permission run gives a connector its run's network, so it cannot also have network")
		case permission != network && permission != realHome && permission != runNetwork:
			return fault.New(fault.Invalid, "%q is not a permission; use files.read:PATH, files.write:PATH, network, network:PORT, run or home",
				permission)
		}
	}
	return nil
}

// Targets maps each file permission to the real path that it resolved to when it was granted.
type Targets map[string]string

// Targets resolves each file permission to its real path. A permission that is already in known keeps its earlier target.
func (h *Host) Targets(permissions []string, known Targets) Targets {
	targets := Targets{}
	for _, permission := range permissions {
		if name, scope, _ := strings.Cut(permission, ":"); name == filesRead || name == filesWrite {
			targets[permission] = cmp.Or(known[permission], resolve(h.pathOf(scope)))
		}
	}
	return targets
}

// checkTargets fails if a granted path resolves differently now, since an agent may have replaced part of it with a link.
func (h *Host) checkTargets(given Targets) error {
	for permission, now := range h.Targets(slices.Collect(maps.Keys(given)), nil) {
		if now != given[permission] {
			return fmt.Errorf("its permission %s led to %s and now leads to %s", permission, given[permission], now)
		}
	}
	return nil
}

// resolve resolves the symbolic links in the part of path that exists, and appends the rest unchanged.
func resolve(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(resolve(parent), filepath.Base(path))
	}
	return path
}

func portOf(scope string) uint16 {
	port, err := strconv.ParseUint(scope, 10, 16)
	if err != nil {
		return 0
	}
	return uint16(port)
}

func (h *Host) pathOf(scope string) string {
	if rest, found := strings.CutPrefix(scope+"/", "~/"); found {
		return filepath.Join(h.getenv("HOME"), rest)
	}
	return filepath.Clean(scope)
}

func (h *Host) inHome(path string) bool {
	return slices.ContainsFunc(append(proc.RealPaths(h.Home), h.Home), func(home string) bool { return proc.Within(path, home) })
}

// outsideHome resolves paths and drops those inside BELAY_HOME, which a connector may never open.
func (h *Host) outsideHome(paths []string) []string {
	return slices.DeleteFunc(proc.RealPaths(slices.DeleteFunc(paths, h.inHome)...), h.inHome)
}

// sandbox returns a connector's sandbox: the system's files, its runtime, and what its permissions grant.
func (h *Host) sandbox(permissions []string, profile Profile) proc.Sandbox {
	box := proc.Sandbox{Closed: []string{h.Home}, Policy: h.Policy}
	box.HostNetwork = Holds(permissions, network) && !Holds(permissions, runNetwork)
	read, write := slices.Concat(proc.SystemPaths, profile.readable()), slices.Clone(devices)
	for _, permission := range permissions {
		switch name, scope, scoped := strings.Cut(permission, ":"); {
		case name == filesRead:
			read = append(read, h.pathOf(scope))
		case name == filesWrite:
			write = append(write, h.pathOf(scope))
		case name == realHome:
			write = append(write, h.pathOf("~"))
		case name == network && scoped && !slices.Contains(permissions, network):
			box.Ports = append(box.Ports, portOf(scope))
		}
	}
	box.Links = slices.Concat(read, write)
	box.Read, box.Write = h.outsideHome(read), h.outsideHome(write)
	return box
}
