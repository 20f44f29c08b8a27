package runner

import (
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/wire"
)

var (
	systemPaths = proc.SystemPaths
	devicePaths = []string{
		"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty", "/dev/ptmx", "/dev/pts", "/dev/shm",
	}
)

// SandboxPolicy is what the operator asks of the sandbox.
type SandboxPolicy struct {
	// Required refuses a machine that cannot enforce every part.
	Required bool
	// MaxABI is passed on as proc.Sandbox.MaxABI.
	MaxABI int
}

// Enforced says what this machine enforces under the policy.
func (p SandboxPolicy) Enforced() wire.Sandbox {
	return wire.Sandbox(proc.Sandbox{MaxABI: p.MaxABI}.Enforced())
}

// Check fails if the sandbox is required and a part of it would be missing.
func (p SandboxPolicy) Check() error {
	if gaps := p.Enforced().Gaps(); p.Required && gaps != "" {
		return fault.New(fault.Conflict,
			"the sandbox is required, but this machine cannot confine %s; use Linux with Landlock ABI 9 or later, or drop --require-sandbox", gaps)
	}
	return nil
}

// baseSandbox returns a sandbox that allows the system's files and the tools on PATH, but none of any run's folders.
func (r *run) baseSandbox() proc.Sandbox {
	private := proc.RealPaths(hostHome(), os.TempDir(), "/tmp", "/var/tmp")
	tools := toolFinder{system: proc.RealPaths(systemPaths...), private: private}
	// Include the runner's own PATH, because git is looked up there.
	r.hub.toolCache.addFolders(&tools, r.outsideBelayHome(append(r.toolPath(), filepath.SplitList(os.Getenv("PATH"))...)))
	if command := r.start.Agent.Command; len(command) > 0 && filepath.IsAbs(command[0]) {
		tools.addProgram(command[0])
	}
	read := slices.Concat(systemPaths, tools.found, []string{rustupHome(r.toolPath())})
	for _, name := range caVariables {
		read = append(read, filepath.SplitList(os.Getenv(name))...)
	}
	return proc.Sandbox{
		Read:   r.outsideBelayHome(read),
		Write:  r.outsideBelayHome(devicePaths),
		Closed: append(private, r.hub.config.Home),
		MaxABI: r.hub.config.Sandbox.MaxABI,
	}
}

// sandboxFor extends the base sandbox with the working folder dir, the folders in f, the run's bundles, the borrowed
// git object folders (read-only) and the paths in the agent's settings.
func (r *run) sandboxFor(f folders, dir string, borrowed []string) proc.Sandbox {
	read := slices.Concat(
		[]string{r.hub.executable, f.bin, f.skills},
		slices.Collect(maps.Values(r.bundles.dirs)),
		borrowed,
		r.outsideBelayHome(r.start.Agent.SandboxRead),
	)
	write := append([]string{dir, f.temp, f.cache}, r.outsideBelayHome(r.start.Agent.SandboxWrite)...)
	if r.usesHostHome() {
		write = append(write, r.outsideBelayHome([]string{f.home})...)
	} else {
		write = append(write, f.home)
	}
	return *r.system.With(read, write)
}

// outsideBelayHome resolves symlinks in paths and drops those inside BELAY_HOME, so that no setting or symlink can expose it.
func (r *run) outsideBelayHome(paths []string) []string {
	inside := func(path string) bool { return proc.Within(filepath.Clean(path), r.hub.config.Home) }
	// Filter before resolving too: a symlink inside BELAY_HOME may have been made by an agent, and must not be followed.
	paths = slices.DeleteFunc(slices.Clone(paths), inside)
	return slices.DeleteFunc(proc.RealPaths(paths...), inside)
}
