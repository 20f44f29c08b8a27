package authority

import (
	"context"
	"encoding/json"
	"reflect"
	"slices"

	"github.com/danielgtaylor/huma/v2"

	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/manifest"
)

// maxArgumentBytes matches the API's limit on a JSON body.
const maxArgumentBytes = 1 << 20

// spec is a tool's name and description, and the conditions under which a run has it.
type spec struct {
	name, description string
	// modes lists the work modes that allow the tool; nil means all.
	modes []enum.WorkMode
	// assigneeOnly marks the tools that only the assignee's run may use, and a consulted agent's run may not.
	assigneeOnly bool
	// api marks the tools that are removed when the API tools are switched off.
	api bool
	// affectsOthers marks the tools that start work for other agents or people. A contained replay cannot use them.
	affectsOthers bool
	// finder marks search_tools and call_tool, which are offered only when a run has more than maxShownTools connection tools.
	finder bool
	// onForge, if set, limits the tool to the runs whose issue has something on a forge.
	onForge func(issue.OnForge) bool
	// forLineComments also gives the tool to the runs whose issue has line comments.
	forLineComments bool
	// precheck, if set, may refuse a call before its arguments are validated. It replaces the default check of their size.
	precheck func(call) error
}

func (s spec) allowedIn(mode enum.WorkMode) bool {
	return s.modes == nil || slices.Contains(s.modes, mode)
}

func (s spec) allowedFor(role enum.RunRole) bool { return !s.assigneeOnly || role == enum.RoleAssignee }

func (s spec) allowedOn(f issue.OnForge) bool {
	if s.onForge != nil {
		return s.onForge(f)
	}
	return !f.IsReview() || slices.Contains(reviewersTools, s.name)
}

type tool struct {
	spec
	manifest.ToolDefinition
	run func(context.Context, call) (any, error)
}

// define builds a tool from its handler. The input schema is generated from the argument type A, so the two always match.
func define[A, R any](s spec, handle func(context.Context, call, A) (R, error)) tool {
	registry := huma.NewMapRegistry("#/", huma.DefaultSchemaNamer)
	schema := registry.Schema(reflect.TypeFor[A](), true, s.name)
	shown := jsonx.Inline(registry, schema)
	definition := manifest.ToolDefinition{Name: s.name, Description: s.description, InputSchema: json.RawMessage(jsonx.Encode(shown))}
	if len(shown.Properties) == 0 {
		// Vendors refuse an object schema that has no properties field.
		definition.InputSchema = json.RawMessage(`{"type":"object","properties":{},"additionalProperties":false}`)
	}
	if s.precheck == nil {
		s.precheck = limitArguments
	}
	return tool{spec: s, ToolDefinition: definition, run: func(ctx context.Context, c call) (any, error) {
		if err := s.precheck(c); err != nil {
			return nil, err
		}
		var arguments A
		if err := decode(registry, schema, c.arguments, &arguments); err != nil {
			return nil, err
		}
		return handle(ctx, c, arguments)
	}}
}

func limitArguments(c call) error {
	if len(c.arguments) > maxArgumentBytes {
		return fault.New(fault.TooLarge, "the arguments are over the limit of 1 MiB; put long text in a file in the workspace")
	}
	return nil
}

func decode(registry huma.Registry, schema *huma.Schema, data []byte, into any) error {
	var parsed any
	if err := jsonx.Unmarshal(data, &parsed); err != nil {
		return fault.New(fault.Invalid, "arguments is not valid JSON: %w", err)
	}
	path, findings := huma.NewPathBuffer(nil, 0), &huma.ValidateResult{}
	path.Push("arguments")
	huma.Validate(registry, schema, path, huma.ModeWriteToServer, parsed, findings)
	if len(findings.Errors) > 0 {
		return jsonx.Invalid(findings.Errors)
	}
	if err := jsonx.Unmarshal(data, into); err != nil {
		return fault.New(fault.Invalid, "arguments: %w", err)
	}
	return nil
}
