package attest

import (
	"context"
	"encoding/json"
	"time"

	"github.com/belay/belay/internal/manifest"
)

// CheckpointType is the payloadType of a checkpoint's envelope.
const CheckpointType = "application/vnd.belay.checkpoint.v1+json"

// LogHead is what a checkpoint signs: the newest entry of a company's activity log at one time.
type LogHead struct {
	CompanyID string    `json:"companyId"`
	Seq       int64     `json:"seq" doc:"Of the newest entry"`
	Hash      string    `json:"hash" doc:"Of that entry"`
	CreatedAt time.Time `json:"createdAt"`
}

// SignCheckpoint makes a checkpoint.
func (k Key) SignCheckpoint(ctx context.Context, head LogHead) (Envelope, error) {
	payload, err := manifest.Canonical(head)
	if err != nil {
		return Envelope{}, err
	}
	return k.seal(ctx, CheckpointType, payload)
}

// OpenCheckpoint returns what a checkpoint says, if this key signed it.
func (k PublicKey) OpenCheckpoint(ctx context.Context, e Envelope) (head LogHead, err error) {
	payload, err := k.open(ctx, e, CheckpointType)
	if err == nil {
		err = json.Unmarshal(payload, &head)
	}
	return head, err
}
