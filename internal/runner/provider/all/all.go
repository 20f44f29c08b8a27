// Package all lists the providers that Belay is built with.
package all

import (
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/runner/provider"
	"github.com/belay/belay/internal/runner/provider/acp"
	"github.com/belay/belay/internal/runner/provider/claude"
	"github.com/belay/belay/internal/runner/provider/codex"
	"github.com/belay/belay/internal/runner/provider/command"
)

// Providers maps each provider's name to the function that starts it.
func Providers() map[enum.Provider]provider.Open {
	return map[enum.Provider]provider.Open{
		enum.ProviderCodex: codex.Open, enum.ProviderClaude: claude.Open, enum.ProviderACP: acp.Open, enum.ProviderCommand: command.Open,
	}
}
