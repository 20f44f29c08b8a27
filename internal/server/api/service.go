package api

import (
	"context"
	"encoding/json"
	"sync"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/fault"
)

// Health says that the server and its database answer.
type Health struct {
	Status   string `json:"status" enum:"ok"`
	Version  string `json:"version"`
	DiskFull bool   `json:"diskFull,omitempty" doc:"A write has failed for lack of room in the last five seconds"`
}

func (a *API) registerService() {
	register(a, operation{id: "GET /api/health", policy: control.PolicyRead, public: true, summary: "Check the server's health"},
		func(ctx context.Context, _ request, _ *struct{}) (*body[Health], error) {
			if err := a.Store.Ping(ctx); err != nil {
				return nil, fault.New(fault.Unavailable, "the database does not answer")
			}
			return reply(Health{Status: "ok", Version: a.Version, DiskFull: a.Store.DiskFull()}, nil)
		})
	register(a, operation{
		id: "GET /api/ready", policy: control.PolicyRead, public: true, summary: "Check the server's readiness",
		description: "503 while it stops, or while the database or the blob store does not answer.",
	}, func(ctx context.Context, _ request, _ *struct{}) (*body[Health], error) {
		return reply(Health{Status: "ok", Version: a.Version, DiskFull: a.Store.DiskFull()}, a.Ready(ctx))
	})

	document := sync.OnceValues(func() (json.RawMessage, error) { return json.Marshal(a.huma.OpenAPI()) })
	register(a, operation{id: "GET /api/openapi.json", policy: control.PolicyRead, public: true, summary: "Get the OpenAPI description", tool: "search_api"},
		func(context.Context, request, *struct{}) (*body[json.RawMessage], error) { return reply(document()) })
}
