package route

import (
	"github.com/belay/belay/internal/attest"
	"github.com/belay/belay/internal/control/proof"
)

// Checkpoints, attestations and verification.
var (
	GetSigningKey    = Get[proof.SigningKey]("/api/signing-key")
	ListCheckpoints  = List[proof.Checkpoint](company + "/checkpoints")
	CreateCheckpoint = Post[None, proof.Checkpoint](company + "/checkpoints")
	GetAttestation   = Get[attest.Envelope]("/api/runs/{id}/attestation")
	VerifyCompany    = Post[*proof.VerifyRequest, proof.Report](company + "/verify")
	VerifyAll        = Post[*proof.VerifyRequest, proof.Report]("/api/verify")
)
