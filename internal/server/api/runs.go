package api

import (
	"context"
	"fmt"
	"io"
	"net/http"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/run"
	"github.com/belay/belay/internal/control/skill"
)

func (a *API) registerRuns() {
	type runQuery struct {
		run.Filter
		control.PageRequest
	}
	register(a, operation{id: "GET " + company + "/runs", policy: control.PolicyLifecycle, summary: "List runs", description: "Newest first."},
		func(ctx context.Context, r request, in *runQuery) (*page[run.Run], error) {
			return replyPage(a.Runs.List(ctx, r.actor, r.id(), in.Filter, in.PageRequest))
		})
	plain(a, operation{id: "GET /api/runs/{id}", policy: control.PolicyLifecycle, summary: "Get a run", description: "Its status, reason, token usage, branch and commits."}, a.Runs.Get)
	plain(a, operation{id: "GET /api/runs/{id}/context", policy: control.PolicyLifecycle, summary: "Get a run's pinned context"}, a.Runs.Context)
	type filesQuery struct {
		run.Part
		control.PageRequest
	}
	register(a, operation{id: "GET /api/runs/{id}/context/files", policy: control.PolicyLifecycle, summary: "List what a run's context pins in one of its parts"},
		func(ctx context.Context, r request, in *filesQuery) (*page[skill.File], error) {
			return replyPage(a.Runs.PinnedFiles(ctx, r.actor, r.id(), in.Part, in.PageRequest))
		})
	type fileQuery struct {
		run.Part
		Path string `query:"path" default:"AGENTS.md" maxLength:"1100"`
	}
	register(a, operation{id: "GET /api/runs/{id}/context/file", policy: control.PolicyLifecycle, summary: "Read one pinned text of a run's context"},
		func(ctx context.Context, r request, in *fileQuery) (*body[skill.FileContent], error) {
			return reply(a.Runs.PinnedFile(ctx, r.actor, r.id(), in.Part, in.Path))
		})
	plain(a, operation{id: "GET /api/runs/{id}/prompt", policy: control.PolicyLifecycle, summary: "Get the prompt that a run began with"}, a.Runs.Task)
	plain(a, operation{id: "GET /api/runs/{id}/patch", policy: control.PolicyLifecycle, summary: "Get the diff of a run's branch", description: "From where the branch started to where the run left it."}, a.Runs.Patch)
	paged(a, operation{id: "GET /api/runs/{id}/receipts", policy: control.PolicyLifecycle, summary: "List a run's receipts", description: "One for each mutation that it made."}, a.Runs.Receipts)
	plain(a, operation{id: "POST /api/runs/{id}/cancel", policy: control.PolicyLifecycle, summary: "Cancel a run"}, a.Runs.Cancel)
	register(a, operation{
		id: "GET /api/runs/{id}/diff/{otherId}", policy: control.PolicyLifecycle, summary: "Compare two runs",
		description: "What differed in their task, instructions, skills, tools, model and base commit, and how each did.",
	}, func(ctx context.Context, r request, _ *struct{}) (*body[run.Comparison], error) {
		return reply(a.Runs.Compare(ctx, r.actor, r.id(), r.params[1]))
	})
	withBody(a, operation{
		id: "POST /api/runs/{id}/replays", policy: control.PolicyLifecycle, status: http.StatusCreated, summary: "Replay a run",
		description: "Queues its task, base commit and context again, each trial as a new issue on its own branch.",
	}, a.Runs.Replay)
	paged(a, operation{id: "GET /api/runs/{id}/replays", policy: control.PolicyLifecycle, summary: "List a run's replays"}, a.Runs.Replays)
	plain(a, operation{id: "GET /api/replays/{id}", policy: control.PolicyLifecycle, summary: "Get a replay with its trials"}, a.Runs.GetReplay)

	type eventQuery struct {
		After int64 `query:"after" minimum:"0" doc:"The seq of the last event that you have"`
		control.PageRequest
	}
	register(a, operation{id: "GET /api/runs/{id}/events", policy: control.PolicyLifecycle, summary: "List a run's events"},
		func(ctx context.Context, r request, in *eventQuery) (*page[run.Event], error) {
			return replyPage(a.Runs.Events(ctx, r.actor, r.id(), in.After, in.PageRequest))
		})
	register(a, operation{
		id: "GET /api/runs/{id}/events/stream", policy: control.PolicyProtocol, summary: "Follow a run's events as a stream",
		description: "Server-sent events, each with its seq as id. The last one is named done and holds the run. The list's route answers the same way to Accept: text/event-stream.",
	}, a.streamEvents)
}

type streamQuery struct {
	After       int64 `query:"after" minimum:"0" doc:"The seq of the last event that you have"`
	LastEventID int64 `header:"Last-Event-ID" minimum:"0"`
}

func (a *API) streamEvents(ctx context.Context, r request, in *streamQuery) (*huma.StreamResponse, error) {
	if _, err := a.Runs.Get(ctx, r.actor, r.id()); err != nil {
		return nil, err
	}
	return &huma.StreamResponse{Body: func(hctx huma.Context) {
		_, w := humago.Unwrap(hctx)
		w.Header().Set("Content-Type", "text/event-stream")
		flush := http.NewResponseController(w).Flush
		if flush() != nil {
			return
		}
		ended, err := a.Runs.Follow(ctx, r.actor, r.id(), max(in.After, in.LastEventID), func(events []run.Event) error {
			for _, event := range events {
				if _, err := fmt.Fprintf(w, "id: %d\ndata: %s\n\n", event.Seq, control.Encode(event)); err != nil {
					return err
				}
			}
			return flush()
		})
		// A stream that ends without done tells the client to connect again.
		if err == nil {
			_, _ = io.WriteString(w, "event: done\ndata: "+control.Encode(ended)+"\n\n")
		}
	}}, nil
}
