package provider

import (
	"runtime"

	"github.com/belay/belay/internal/proc"
)

// Writable lists the paths that a provider's own sandbox must leave open.
func (r *Run) Writable() []string {
	return append([]string{r.Workspace, r.Home, r.TempDir}, r.Agent.SandboxWrite...)
}

// CanSandboxItself reports whether the helper programs that the provider's own sandbox needs on Linux are installed. If
// one is missing, it records a status event saying that the agent is not confined.
func (r *Run) CanSandboxItself(program Program, linuxNeeds ...string) bool {
	for _, needed := range linuxNeeds {
		if _, err := proc.LookPath(needed, r.Path, r.Workspace); err != nil && runtime.GOOS == "linux" {
			r.Status("not confined: Belay has no sandbox on this machine, and %s's own needs %s; install that", program.Title, needed)
			return false
		}
	}
	return true
}
