package api

import (
	"context"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/team"
	"github.com/belay/belay/internal/route"
)

// maxTeamBody has room for the largest allowed team's files, in base64.
const maxTeamBody = 160 << 20

func (a *API) registerTeam() {
	const whole = "All of it takes effect, or none. A refusal's details list each problem with its file and line."
	serveBody(a, route.Apply, operation{
		policy: control.PolicyAdmin, maxBody: maxTeamBody, summary: "Apply a belay.yaml",
		description: "To the company that it names, which the operator's call creates if need be. " + whole,
	}, func(ctx context.Context, r request, in team.ApplyRequest) (team.Applied, error) {
		return a.Team.Apply(ctx, r.actor, in)
	})
	withBody(a, route.ApplyToCompany, operation{
		policy: control.PolicyAdmin, maxBody: maxTeamBody, summary: "Apply a belay.yaml to this company", description: whole,
	}, a.Team.ApplyTo)
	plain(a, route.Export, operation{
		policy: control.PolicyCredential, summary: "Export a company as belay.yaml",
		description: "With belay.lock and the files that it names. It holds the names of secrets, and no value.",
	}, a.Team.Export)
}
