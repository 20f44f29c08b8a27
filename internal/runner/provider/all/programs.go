package all

import (
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/runner/provider"
	"github.com/belay/belay/internal/runner/provider/acp"
	"github.com/belay/belay/internal/runner/provider/claude"
	"github.com/belay/belay/internal/runner/provider/codex"
	"github.com/belay/belay/internal/wire"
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

// ProgramOf finds the vendor's program that an agent runs. A command agent has none, nor has an ACP agent other than Gemini CLI.
func ProgramOf(agent wire.Agent) (provider.Program, bool) {
	if agent.Provider == enum.ProviderACP && !acp.IsGemini(agent.Command) {
		return provider.Program{}, false
	}
	return Program(agent.Provider)
}

// Login returns the path of the program's login file under belayHome, or "" if there is none.
func Login(program provider.Program, belayHome string) string {
	return program.FindLogin(provider.LoginDir(belayHome, program.Provider))
}
