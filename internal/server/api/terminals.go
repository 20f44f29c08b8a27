package api

import (
	"context"
	"net/http"

	"github.com/coder/websocket"
	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/route"
)

func (a *API) registerTerminals() {
	withBody(a, route.OpenTerminal, operation{
		policy: control.PolicyLifecycle, status: http.StatusCreated, summary: "Start a run for a person at a terminal",
		description: "For the operator. The run is a shell in the issue's workspace, or the agent's own interactive session.",
	}, a.Runs.OpenTerminal)
	register(a, route.AttachTerminal.Operation, operation{
		policy: control.PolicyProtocol, status: http.StatusSwitchingProtocols, summary: "Connect a terminal to its run",
		description: "A WebSocket, for the operator. Closing it before the program has ended stops the run.",
	}, a.attachTerminal)
}

func (a *API) attachTerminal(ctx context.Context, r request, _ *route.None) (*huma.StreamResponse, error) {
	runID, err := a.Runs.AwaitingTerminal(ctx, r.actor, r.id())
	if err != nil {
		return nil, err
	}
	return &huma.StreamResponse{Body: func(hctx huma.Context) {
		request, w := humago.Unwrap(hctx)
		if conn, err := websocket.Accept(w, request, nil); err == nil {
			a.ServeTerminal(ctx, runID, conn)
		}
	}}, nil
}
