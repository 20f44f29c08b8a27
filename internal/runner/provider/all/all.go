// Package all lists the providers that Belay is built with.
package all

import (
	"github.com/belay/belay/internal/runner/provider"
	"github.com/belay/belay/internal/runner/provider/acp"
	"github.com/belay/belay/internal/runner/provider/claude"
	"github.com/belay/belay/internal/runner/provider/codex"
	"github.com/belay/belay/internal/runner/provider/command"
)

// Providers maps each name that an agent's settings can hold to its opener.
func Providers() map[string]provider.Open {
	return map[string]provider.Open{"codex": codex.Open, "claude": claude.Open, "acp": acp.Open, "command": command.Open}
}
