package all

import (
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/runner/provider"
	"github.com/belay/belay/internal/runner/provider/acp"
	"github.com/belay/belay/internal/runner/provider/claude"
	"github.com/belay/belay/internal/runner/provider/codex"
)

// Programs lists the vendors' agent programs, in the order in which one is chosen for a first task.
func Programs() []provider.Program {
	return []provider.Program{codex.Program(), claude.Program(), acp.Program()}
}

// Program finds a provider's program. The command provider has none.
func Program(name enum.Provider) (provider.Program, bool) {
	for _, program := range Programs() {
		if program.Provider == name {
			return program, true
		}
	}
	return provider.Program{}, false
}

// Login returns the path of the program's login file under belayHome, or "" if there is none.
func Login(program provider.Program, belayHome string) string {
	return program.FindLogin(provider.LoginDir(belayHome, program.Provider))
}
