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
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/route"
)

func (a *API) registerRuns() {
	servePage(a, route.ListRuns, operation{policy: control.PolicyLifecycle, summary: "List runs", description: "Newest first."},
		func(ctx context.Context, r request, in route.RunQuery) (control.Page[run.Run], error) {
			return a.Runs.List(ctx, r.actor, r.id(), in.Filter, in.PageRequest)
		})
	plain(a, route.GetRun, operation{
		policy: control.PolicyLifecycle, summary: "Get a run", description: "Its status, reason, token usage, branch and commits.",
	}, a.Runs.Get)
	plain(a, route.GetRunContext, operation{policy: control.PolicyLifecycle, summary: "Get a run's pinned context"}, a.Runs.Context)
	servePage(a, route.ListPinnedFiles, operation{
		policy: control.PolicyLifecycle, summary: "List what a run's context pins in one of its parts",
	}, func(ctx context.Context, r request, in route.PinnedFilesQuery) (control.Page[skill.File], error) {
		return a.Runs.PinnedFiles(ctx, r.actor, r.id(), in.Part, in.PageRequest)
	})
	serve(a, route.GetPinnedFile, operation{policy: control.PolicyLifecycle, summary: "Read one pinned text of a run's context"},
		func(ctx context.Context, r request, in route.PinnedFileQuery) (skill.FileContent, error) {
			return a.Runs.PinnedFile(ctx, r.actor, r.id(), in.Part, in.Path)
		})
	plain(a, route.GetRunPrompt, operation{policy: control.PolicyLifecycle, summary: "Get the prompt that a run began with"}, a.Runs.Task)
	plain(a, route.GetRunPatch, operation{
		policy: control.PolicyLifecycle, summary: "Get the diff of a run's branch",
		description: "From where the branch started to where the run left it.",
	}, a.Runs.Patch)
	paged(a, route.ListReceipts, operation{
		policy: control.PolicyLifecycle, summary: "List a run's receipts", description: "One for each mutation that it made.",
	}, a.Runs.Receipts)
	plain(a, route.CancelRun, operation{policy: control.PolicyLifecycle, summary: "Cancel a run"}, a.Runs.Cancel)
	serve(a, route.CompareRuns, operation{
		policy: control.PolicyLifecycle, summary: "Compare two runs",
		description: "What differed in their task, instructions, skills, tools, model and base commit, and how each did.",
	}, func(ctx context.Context, r request, _ route.None) (run.Comparison, error) {
		return a.Runs.Compare(ctx, r.actor, r.id(), r.params[1])
	})
	withBody(a, route.ReplayRun, operation{
		policy: control.PolicyLifecycle, status: http.StatusCreated, summary: "Replay a run",
		description: "Queues its task, base commit and context again, each trial as a new issue on its own branch.",
	}, a.Runs.Replay)
	paged(a, route.ListReplays, operation{policy: control.PolicyLifecycle, summary: "List a run's replays"}, a.Runs.Replays)
	plain(a, route.GetReplay, operation{policy: control.PolicyLifecycle, summary: "Get a replay with its trials"}, a.Runs.GetReplay)

	servePage(a, route.ListEvents, operation{policy: control.PolicyLifecycle, summary: "List a run's events"},
		func(ctx context.Context, r request, in route.EventQuery) (control.Page[run.Event], error) {
			return a.Runs.Events(ctx, r.actor, r.id(), in.After, in.PageRequest)
		})
	register(a, route.StreamEvents.Operation, operation{
		policy: control.PolicyProtocol, summary: "Follow a run's events as a stream",
		description: "Server-sent events, each with its seq as id. The last one is named done and holds the run. " +
			"The list's route answers the same way to Accept: text/event-stream.",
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
				if _, err := fmt.Fprintf(w, "id: %d\ndata: %s\n\n", event.Seq, jsonx.Encode(event)); err != nil {
					return err
				}
			}
			return flush()
		})
		// After an error the stream ends with no done event, which tells the client to reconnect.
		if err == nil {
			_, _ = io.WriteString(w, "event: done\ndata: "+jsonx.Encode(ended)+"\n\n")
		}
	}}, nil
}
