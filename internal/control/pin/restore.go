package pin

import (
	"context"
	"encoding/json"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/manifest"
)

// Restore checks that a stored context is still the one admitted under digest and that all its parts
// are as they were then, and returns the definitions of its tools. It never looks at newer versions.
func (s *Service) Restore(ctx context.Context, companyID string, stored manifest.Context, digest string) ([]manifest.ToolDefinition, error) {
	sealed := stored
	if err := sealed.Seal(); err != nil {
		return nil, err
	}
	if sealed.AggregateDigest != digest || control.Encode(sealed) != control.Encode(stored) {
		return nil, fault.New(fault.Conflict, "the stored context does not match the digest that the run was admitted with")
	}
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
	return tools, nil
}
