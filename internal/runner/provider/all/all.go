// Package all lists the providers that Belay is built with.
package all

import (
	"github.com/belay/belay/internal/runner/provider"
	"github.com/belay/belay/internal/runner/provider/codex"
	"github.com/belay/belay/internal/runner/provider/command"
)

// Providers maps each name that an agent's settings can hold to its opener.
func Providers() map[string]provider.Open {
	return map[string]provider.Open{"codex": codex.Open, "command": command.Open}
}
