package api

import (
	"context"
	"encoding/json"
	"sync"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/route"
)

func (a *API) registerService() {
	serve(a, route.GetHealth, operation{policy: control.PolicyRead, public: true, summary: "Check the server's health"},
		func(ctx context.Context, _ request, _ route.None) (route.Health, error) {
			if err := a.Store.Ping(ctx); err != nil {
				return route.Health{}, fault.New(fault.Unavailable, "the database does not answer")
			}
			return route.Health{Status: "ok", Version: a.Version, DiskFull: a.Store.DiskFull()}, nil
		})
	serve(a, route.GetReadiness, operation{
		policy: control.PolicyRead, public: true, summary: "Check the server's readiness",
		description: "503 while it stops, or while the database or the blob store does not answer.",
	}, func(ctx context.Context, _ request, _ route.None) (route.Health, error) {
		return route.Health{Status: "ok", Version: a.Version, DiskFull: a.Store.DiskFull()}, a.Ready(ctx)
	})

	document := sync.OnceValues(func() (json.RawMessage, error) { return json.Marshal(a.huma.OpenAPI()) })
	serve(a, route.GetOpenAPI, operation{policy: control.PolicyRead, public: true, summary: "Get the OpenAPI description", tool: "search_api"},
		func(context.Context, request, route.None) (json.RawMessage, error) { return document() })
}
