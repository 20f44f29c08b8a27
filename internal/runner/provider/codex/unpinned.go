package codex

import (
	"fmt"
	"os"
	"strings"

	"github.com/belay/belay/internal/runner/provider"
	"github.com/belay/belay/internal/wire"
)

// systemSettingsDir is an administrator's. Codex has no switch to stop it from reading there.
const systemSettingsDir = "/etc/codex"

// nameUnpinned records on the run what may reach the model although its context does not pin it.
func nameUnpinned(run *provider.Run, home codexHome, systemDir string) {
	tell := func(format string, args ...any) {
		run.Emit(wire.Event{Kind: wire.EventStatus, Text: fmt.Appendf(nil, format, args...)})
	}
	// What the runner cannot list, the Codex that it starts is unlikely to read.
	if entries, _ := os.ReadDir(systemDir); len(entries) > 0 {
		names := make([]string, len(entries))
		for i, entry := range entries {
			names[i] = entry.Name()
		}
		tell("not pinned: Codex also reads an administrator's settings in %s (%s)", systemDir, strings.Join(names, ", "))
	}
	if home.hosts {
		tell("not pinned: the agent is preconfigured, so Codex uses the settings, skills, hooks and MCP servers in %s", home.dir)
	}
}
