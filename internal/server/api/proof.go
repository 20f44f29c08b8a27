package api

import (
	"context"
	"net/http"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/proof"
)

func (a *API) registerProof() {
	register(a, operation{id: "GET /api/signing-key", policy: control.PolicyRead, summary: "Get the public signing key", description: "It checks checkpoints and attestations."},
		func(ctx context.Context, _ request, _ *struct{}) (*body[proof.SigningKey], error) {
			return reply(a.Proof.PublicKey(ctx))
		})
	paged(a, operation{id: "GET " + company + "/checkpoints", policy: control.PolicyRead, summary: "List signed checkpoints", description: "Newest first."}, a.Proof.Checkpoints)
	plain(a, operation{
		id: "POST " + company + "/checkpoints", policy: control.PolicyAdmin, status: http.StatusCreated, summary: "Sign a checkpoint",
		description: "It covers the activity log so far. If the newest already does, that one is returned.",
	}, a.Proof.Checkpoint)
	plain(a, operation{
		id: "GET /api/runs/{id}/attestation", policy: control.PolicyLifecycle, summary: "Get a signed attestation",
		description: "An in-toto statement about the run's final commit, in a DSSE envelope.",
	}, a.Proof.Attest)

	const checks = "Checks the hash chain, checkpoints, blobs and cached bundles. A finding is an answer with ok false."
	type verifyInput struct{ Body *proof.VerifyRequest }
	given := func(in *verifyInput) (request proof.VerifyRequest) {
		control.Set(&request, in.Body)
		return request
	}
	register(a, operation{id: "POST " + company + "/verify", policy: control.PolicyAdmin, summary: "Verify a company's integrity", description: checks},
		func(ctx context.Context, r request, in *verifyInput) (*body[proof.Report], error) {
			return reply(a.Proof.Verify(ctx, r.actor, r.id(), given(in)))
		})
	register(a, operation{id: "POST /api/verify", policy: control.PolicyAdmin, summary: "Verify the integrity of all that you see", description: checks},
		func(ctx context.Context, r request, in *verifyInput) (*body[proof.Report], error) {
			return reply(a.Proof.VerifyAll(ctx, r.actor, given(in)))
		})
}
