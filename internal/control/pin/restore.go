package pin

import (
	"context"
	"encoding/json"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/manifest"
)

// Restore verifies that a stored context matches the digest that it was admitted with and that all its parts are intact, and
// returns its tool definitions. It never reads newer versions of the parts.
func (s *Service) Restore(
	ctx context.Context, companyID string, stored manifest.Context, digest string,
) ([]manifest.ToolDefinition, error) {
	// Verify the parts first: their errors name what is damaged, while the aggregate digest only shows that something is.
	if err := s.Org.VerifyInstructions(ctx, stored.Instructions); err != nil {
		return nil, err
	}
	if err := s.Skills.Verify(ctx, companyID, stored.Skills); err != nil {
		return nil, err
	}
	tools := make([]manifest.ToolDefinition, len(stored.Tools.Tools))
	for i, pin := range stored.Tools.Tools {
		definition, err := s.Content.Read(ctx, pin.DefinitionDigest)
		if err == nil {
			err = json.Unmarshal(definition, &tools[i])
		}
		if err != nil {
			return nil, fault.New(fault.Conflict, "the pinned definition of the tool %s cannot be read: %w", pin.Name, err)
		}
	}
	if err := CheckDigests(stored, digest); err != nil {
		return nil, err
	}
	return tools, nil
}

// CheckDigests recomputes a stored context's digests, and compares them with the stored ones and with the admitted digest.
func CheckDigests(stored manifest.Context, admitted string) error {
	sealed := stored
	if stored.ConnectionInstructions != nil {
		sealed.ConnectionInstructions = new(*stored.ConnectionInstructions) // Seal writes to it
	}
	if err := sealed.Seal(); err != nil {
		return err
	}
	var part string
	switch {
	case sealed.Prompt != stored.Prompt:
		part = "its prompt does not match prompt.digest"
	case sealed.Tools.Digest != stored.Tools.Digest:
		part = "its tools do not match tools.digest"
	case jsonx.Encode(sealed) != jsonx.Encode(stored):
		part = "its parts do not match aggregateDigest"
	case sealed.AggregateDigest != admitted:
		part = "its aggregateDigest is not the run's contextDigest"
	default:
		return nil
	}
	return fault.New(fault.Conflict, "the stored context is not the one that the run was admitted with: %s", part)
}
