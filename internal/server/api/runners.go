package api

import (
	"context"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/route"
	"github.com/belay/belay/internal/wire"
)

func (a *API) registerRunners() {
	paged(a, route.ListRunners, operation{
		policy: control.PolicyRead, summary: "List runners", description: "With the machines that use each one's token, their labels and status.",
	}, a.Fleet.List)
	withBody(a, route.CreateRunner, operation{
		policy: control.PolicyCredential, status: http.StatusCreated, summary: "Create a runner and its token",
	}, a.Fleet.Create)
	plain(a, route.GetRunner, operation{policy: control.PolicyRead, summary: "Get a runner"}, a.Fleet.Get)
	withBody(a, route.RenameRunner, operation{policy: control.PolicyAdmin, summary: "Rename a runner"}, a.Fleet.Rename)
	plain(a, route.DeleteRunner, operation{policy: control.PolicyCredential, summary: "Revoke a runner"}, a.Fleet.Delete)
	register(a, route.OpenRunnerLink.Operation, operation{
		policy: control.PolicyProtocol, public: true, status: http.StatusSwitchingProtocols,
		summary: "Open the runner link", description: "A WebSocket. It takes a runner's token, and no other.",
	}, a.openLink)
}

type linkRequest struct {
	Authorization string `header:"Authorization"`
}

func (a *API) openLink(ctx context.Context, _ request, in *linkRequest) (*huma.StreamResponse, error) {
	_, token, _ := strings.Cut(in.Authorization, " ")
	pass, err := a.Fleet.Authenticate(ctx, strings.TrimSpace(token))
	if err != nil {
		return nil, err
	}
	return &huma.StreamResponse{Body: func(hctx huma.Context) {
		r, w := humago.Unwrap(hctx)
		if link, err := wire.Accept(w, r); err == nil {
			a.ServeRunner(ctx, pass, link)
		}
	}}, nil
}
