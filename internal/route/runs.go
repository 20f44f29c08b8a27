package route

import (
	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/run"
	"github.com/belay/belay/internal/control/skill"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/wire"
)

// Runs, what they were given and what they did, and their replays.
var (
	ListRuns        = ListBy[RunQuery, run.Run](company + "/runs")
	GetRun          = Get[run.Run]("/api/runs/{id}")
	GetRunContext   = Get[manifest.Context]("/api/runs/{id}/context")
	ListPinnedFiles = ListBy[PinnedFilesQuery, skill.File]("/api/runs/{id}/context/files")
	GetPinnedFile   = GetBy[PinnedFileQuery, skill.FileContent]("/api/runs/{id}/context/file")
	GetRunPrompt    = Get[run.Task]("/api/runs/{id}/prompt")
	GetRunPatch     = Get[wire.Patch]("/api/runs/{id}/patch")
	ListReceipts    = List[run.Receipt]("/api/runs/{id}/receipts")
	CancelRun       = Post[None, run.Run]("/api/runs/{id}/cancel")
	CompareRuns     = Get[run.Comparison]("/api/runs/{id}/diff/{otherId}")

	ReplayRun   = Post[run.ReplayTerms, run.Replay]("/api/runs/{id}/replays")
	ListReplays = List[run.Replay]("/api/runs/{id}/replays")
	GetReplay   = Get[run.Replay]("/api/replays/{id}")

	OpenTerminal   = Post[run.TerminalRequest, run.Run]("/api/issues/{id}/terminals")
	AttachTerminal = Get[Stream]("/api/runs/{id}/terminal")

	ListEvents   = ListBy[EventQuery, run.Event]("/api/runs/{id}/events")
	StreamEvents = Get[Stream]("/api/runs/{id}/events/stream")
)

// RunQuery selects runs.
type RunQuery struct {
	run.Filter
	control.PageRequest
}

// PinnedFilesQuery selects a part of a run's context.
type PinnedFilesQuery struct {
	run.Part
	control.PageRequest
}

// PinnedFileQuery names a file in a part of a run's context.
type PinnedFileQuery struct {
	run.Part
	Path string `query:"path" default:"AGENTS.md" maxLength:"1100"`
}

// EventQuery selects a run's later events.
type EventQuery struct {
	After int64 `query:"after" minimum:"0" doc:"The seq of the last event that you have"`
	control.PageRequest
}
