package all

import (
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/runner/provider"
	"github.com/belay/belay/internal/runner/provider/acp"
	"github.com/belay/belay/internal/runner/provider/claude"
	"github.com/belay/belay/internal/runner/provider/codex"
	"github.com/belay/belay/internal/wire"
)

// InteractiveOf returns how a person resumes the agent's thread, or nil if its program has no such interface.
func InteractiveOf(agent wire.Agent) provider.Interactive {
	switch agent.Provider {
	case enum.ProviderClaude:
		return claude.Interactive
	case enum.ProviderCodex:
		return codex.Interactive
	case enum.ProviderACP:
		if acp.IsGemini(agent.Command) {
			return acp.Interactive
		}
	case enum.ProviderCommand:
	}
	return nil
}
