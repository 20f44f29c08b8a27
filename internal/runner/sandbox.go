package runner

import (
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/wire"
)

// devicePaths are the devices that every program may use. With namespaces, a tree also gets terminals of its own.
var devicePaths = []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"}

// SandboxPolicy is what the operator asks of the sandbox.
type SandboxPolicy struct {
	proc.Policy
	// Required refuses a machine that cannot enforce every part.
	Required bool
}

// Report says what this machine enforces under the policy.
func (p SandboxPolicy) Report() wire.Sandbox {
	enforced := p.Enforced()
	report := wire.Sandbox{
		Level: wire.LevelLandlock, Limits: wire.LimitsByWatchdog,
		Files: enforced.Files, UnixSockets: enforced.UnixSockets, Signals: enforced.Signals, Ports: enforced.Ports || enforced.Namespaces,
	}
	switch {
	case !enforced.Files:
		return wire.Sandbox{Level: wire.LevelNone}
	case enforced.Namespaces:
		report.Level = wire.LevelNamespaces
	}
	if proc.UsesCgroups() {
		report.Limits = wire.LimitsByCgroup
	}
	return report
}

// Check fails if the sandbox is required and a part of it would be missing.
func (p SandboxPolicy) Check() error {
	if gaps := p.Report().Gaps(); p.Required && gaps != "" {
		return fault.New(fault.Conflict,
			"the sandbox is required, but this machine cannot confine %s; see `belay doctor`, or drop --require-sandbox", gaps)
	}
	return nil
}

// baseSandbox returns a sandbox that allows the system's files and the tools on PATH, but no network and no run's folders.
func (r *run) baseSandbox() proc.Sandbox {
	private := proc.RealPaths(hostHome(), os.TempDir(), "/tmp", "/var/tmp")
	tools := toolFinder{system: proc.RealPaths(proc.SystemPaths...), private: private}
	// Include the runner's own PATH, because git is looked up there.
	r.hub.toolCache.addFolders(&tools, r.outsideBelayHome(append(r.toolPath(), filepath.SplitList(os.Getenv("PATH"))...)))
	if command := r.start.Agent.Command; len(command) > 0 && filepath.IsAbs(command[0]) {
		tools.addProgram(command[0])
	}
	read := slices.Concat(proc.SystemPaths, tools.found, []string{rustupHome(r.toolPath())})
	for _, name := range caVariables {
		read = append(read, filepath.SplitList(os.Getenv(name))...)
	}
	sandbox := proc.Sandbox{
		Policy: r.hub.config.Sandbox.Policy,
		Read:   r.outsideBelayHome(read),
		Write:  r.outsideBelayHome(devicePaths),
		Closed: append(private, r.hub.config.Home),
		Links:  slices.Concat(read, tools.links, r.start.Agent.SandboxRead, r.start.Agent.SandboxWrite, []string{hostHome()}),
	}
	if !sandbox.Enforced().Namespaces {
		// Python's multiprocessing and browsers need this folder, and there is only the machine's.
		sandbox.Write = append(sandbox.Write, r.outsideBelayHome([]string{"/dev/shm"})...)
	}
	return sandbox
}

// sandboxFor extends the base sandbox with the working folder dir, the folders in f, the run's bundles, the borrowed
// git object folders (read-only), the paths in the agent's settings and the run's network.
func (r *run) sandboxFor(f folders, dir string, borrowed []string) proc.Sandbox {
	read := slices.Concat(
		[]string{r.hub.executable, f.bin, f.skills},
		slices.Collect(maps.Values(r.bundles.dirs)),
		borrowed,
		r.access.standing.paths(),
		r.outsideBelayHome(r.start.Agent.SandboxRead),
	)
	write := append([]string{dir, f.cache.Dir}, r.outsideBelayHome(r.start.Agent.SandboxWrite)...)
	if r.usesHostHome() {
		write = append(write, r.outsideBelayHome([]string{f.home})...)
	} else {
		write = append(write, f.home)
	}
	sandbox := r.system.With(read, write)
	sandbox.Temp, sandbox.Overlay = f.temp, f.cache.Overlay
	sandbox.Loopback, sandbox.HostNetwork = &r.network.loopback, r.networkMode() == enum.NetworkOpen
	return *sandbox
}

// outsideBelayHome resolves symlinks in paths and drops those inside BELAY_HOME, so that no setting or symlink can expose it.
func (r *run) outsideBelayHome(paths []string) []string {
	inside := func(path string) bool { return proc.Within(filepath.Clean(path), r.hub.config.Home) }
	// Filter before resolving too: a symlink inside BELAY_HOME may have been made by an agent, and must not be followed.
	paths = slices.DeleteFunc(slices.Clone(paths), inside)
	return slices.DeleteFunc(proc.RealPaths(paths...), inside)
}
