package route

import (
	"github.com/belay/belay/internal/control/fleet"
	"github.com/belay/belay/internal/wire"
)

// Runners, and the WebSocket that they connect to.
var (
	ListRunners    = List[fleet.Runner](company + "/runners")
	CreateRunner   = Post[fleet.RunnerDraft, fleet.Runner](company + "/runners")
	GetRunner      = Get[fleet.Runner]("/api/runners/{id}")
	RenameRunner   = Patch[fleet.RunnerDraft, fleet.Runner]("/api/runners/{id}")
	DeleteRunner   = Delete[fleet.Runner]("/api/runners/{id}")
	OpenRunnerLink = Get[Stream](wire.LinkPath)
)
