package attest

import (
	"context"
	"encoding/json"
	"time"

	"github.com/belay/belay/internal/manifest"
)

// CheckpointType is the payloadType of a checkpoint's envelope.
const CheckpointType = "application/vnd.belay.checkpoint.v1+json"

// LogHead is the payload of a checkpoint. It identifies the newest entry of a company's activity log at a given time.
type LogHead struct {
	CompanyID string    `json:"companyId"`
	Seq       int64     `json:"seq" doc:"Of the newest entry"`
	Hash      string    `json:"hash" doc:"Of that entry"`
	CreatedAt time.Time `json:"createdAt"`
}

// SignCheckpoint signs head, and returns the resulting checkpoint.
func (k Key) SignCheckpoint(ctx context.Context, head LogHead) (Envelope, error) {
	payload, err := manifest.Canonical(head)
	if err != nil {
		return Envelope{}, err
	}
	return k.seal(ctx, CheckpointType, payload)
}

// OpenCheckpoint verifies that this key signed the checkpoint, and returns its payload.
func (k PublicKey) OpenCheckpoint(ctx context.Context, e Envelope) (head LogHead, err error) {
	payload, err := k.open(ctx, e, CheckpointType)
	if err == nil {
		err = json.Unmarshal(payload, &head)
	}
	return head, err
}
