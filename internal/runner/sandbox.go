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
	// MaxABI is proc.Sandbox's.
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

// baseSandbox opens the system and the tools, and nothing of any run.
func (r *run) baseSandbox() proc.Sandbox {
	private := proc.RealPaths(hostHome(), os.TempDir(), "/tmp", "/var/tmp")
	tools := toolFinder{system: proc.RealPaths(systemPaths...), private: private}
	// The runner's own PATH is where git is.
	r.conn.toolCache.addFolders(&tools, r.outsideBelayHome(append(r.toolPath(), filepath.SplitList(os.Getenv("PATH"))...)))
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
		Closed: append(private, r.conn.config.Home),
		MaxABI: r.conn.config.Sandbox.MaxABI,
	}
}

// sandboxFor opens a working folder, the places that go with it, and those that the agent's settings name.
func (r *run) sandboxFor(f folders, dir string, borrowed []string) proc.Sandbox {
	read := slices.Concat(
		[]string{r.conn.executable, f.bin, f.skills},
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

// outsideBelayHome resolves paths and drops those in BELAY_HOME, which no setting or link can open.
func (r *run) outsideBelayHome(paths []string) []string {
	inside := func(path string) bool { return proc.Within(filepath.Clean(path), r.conn.config.Home) }
	// A link that starts inside may be an agent's, so it is not followed out.
	paths = slices.DeleteFunc(slices.Clone(paths), inside)
	return slices.DeleteFunc(proc.RealPaths(paths...), inside)
}
