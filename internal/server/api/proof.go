package api

import (
	"context"
	"net/http"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/proof"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/route"
)

func (a *API) registerProof() {
	serve(a, route.GetSigningKey, operation{
		policy: control.PolicyRead, summary: "Get the public signing key", description: "It checks checkpoints and attestations.",
	}, func(ctx context.Context, _ request, _ route.None) (proof.SigningKey, error) {
		return a.Proof.PublicKey(ctx)
	})
	paged(a, route.ListCheckpoints, operation{
		policy: control.PolicyRead, summary: "List signed checkpoints", description: "Newest first.",
	}, a.Proof.Checkpoints)
	plain(a, route.CreateCheckpoint, operation{
		policy: control.PolicyAdmin, status: http.StatusCreated, summary: "Sign a checkpoint",
		description: "It covers the activity log so far. If the newest already does, that one is returned.",
	}, a.Proof.Checkpoint)
	plain(a, route.GetAttestation, operation{
		policy: control.PolicyLifecycle, summary: "Get a signed attestation",
		description: "An in-toto statement about the run's final commit, in a DSSE envelope.",
	}, a.Proof.Attest)

	const checks = "Checks the hash chain, checkpoints, blobs and cached bundles. A finding is an answer with ok false."
	given := func(in *proof.VerifyRequest) (request proof.VerifyRequest) {
		ptr.Set(&request, in)
		return request
	}
	serveBody(a, route.VerifyCompany, operation{policy: control.PolicyAdmin, summary: "Verify a company's integrity", description: checks},
		func(ctx context.Context, r request, in *proof.VerifyRequest) (proof.Report, error) {
			return a.Proof.Verify(ctx, r.actor, r.id(), given(in))
		})
	serveBody(a, route.VerifyAll, operation{
		policy: control.PolicyAdmin, summary: "Verify the integrity of all that you see", description: checks,
	}, func(ctx context.Context, r request, in *proof.VerifyRequest) (proof.Report, error) {
		return a.Proof.VerifyAll(ctx, r.actor, given(in))
	})
}
