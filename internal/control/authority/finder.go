package authority

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/run"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/manifest"
)

func (a *Authority) finderTools() []tool {
	return []tool{
		define(spec{
			name: "search_tools", finder: true,
			description: "Finds tools of the outside services that you may use, from a request in plain words. " +
				"Each result has the name and inputSchema for call_tool.",
		}, a.searchTools),
		define(spec{
			name: control.CallTool, finder: true,
			description: "Calls a tool that search_tools found.",
		}, a.callFound),
	}
}

type foundTools struct {
	Results    []manifest.ToolDefinition `json:"results"`
	Total      int                       `json:"total"`
	NextCursor *string                   `json:"nextCursor"`
}

// searchTools searches the run's pinned definitions, so it never shows a tool that was added after admission.
func (a *Authority) searchTools(ctx context.Context, c call, in searchArguments) (found foundTools, err error) {
	offset, err := control.PageRequest{Cursor: in.Cursor}.Number(0)
	if err != nil {
		return found, err
	}
	pins, err := a.pinsOf(ctx, c.actor.Run)
	if err != nil {
		return found, err
	}
	definitions := map[string]manifest.ToolDefinition{}
	var entries []Operation
	for _, name := range slices.DeleteFunc(slices.Sorted(maps.Keys(pins)), a.IsBuiltIn) {
		stored, err := a.Content.Read(ctx, pins[name])
		if err == nil {
			definitions[name], err = jsonx.Decode[manifest.ToolDefinition](string(stored))
		}
		if err != nil {
			return found, err
		}
		entries = append(entries, searchEntry(definitions[name]))
	}
	ranked := newIndex(entries).search(in.Query)
	found = foundTools{Results: []manifest.ToolDefinition{}, Total: len(ranked)}
	room := run.InlineBytes - envelopeBytes
	for at := offset; at < int64(len(ranked)); at++ {
		next := definitions[ranked[at].ID]
		room -= len(jsonx.Encode(next)) + 1
		if len(found.Results) == cmp.Or(in.Limit, defaultSearchLimit) || room < 0 && at > offset {
			found.NextCursor = new(control.Cursor(control.NumberKey(at)))
			break
		}
		found.Results = append(found.Results, next)
	}
	return found, nil
}

// maxTitleBytes is the longest first paragraph of a description that counts as its tool's title.
const maxTitleBytes = 80

// searchEntry ranks a tool by its title, as REST operations have one, or else by its name.
func searchEntry(tool manifest.ToolDefinition) Operation {
	title, _, hasMore := strings.Cut(tool.Description, "\n\n")
	if !hasMore || len(title) > maxTitleBytes {
		title = tool.Name
	}
	return Operation{ID: tool.Name, Summary: title, Path: tool.Name, Description: tool.Description}
}

type foundCall struct {
	Name      string   `json:"name" doc:"As search_tools gave it"`
	Arguments jsonBody `json:"arguments,omitempty" doc:"As its inputSchema asks, as a JSON object and not as a string"`
}

func (a *Authority) callFound(ctx context.Context, c call, in foundCall) (any, error) {
	arguments := in.Arguments.RawMessage
	if len(arguments) == 0 {
		arguments = json.RawMessage("{}")
	}
	return a.callOutside(ctx, c, in.Name, arguments)
}
