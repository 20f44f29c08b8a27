package acp

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/runner/provider"
	"github.com/belay/belay/internal/wire"
)

const (
	// maxOpenCalls and maxCallBytes bound the memory of calls that never end.
	maxOpenCalls = 256
	maxCallBytes = 128 << 10
)

// call is what the updates have said so far about one of the agent's actions.
type call struct {
	kind sdk.ToolKind
	// command is the command line. title is shown instead if the agent gives none.
	command, title, output string
	changes                []change
	announced              bool
}

// change is a change to one file. Its kind is provider.FileAdded, FileUpdated or FileDeleted.
type change struct{ path, kind string }

// progress applies an update to one of the agent's own tool calls, and emits its events.
// The runner emits the events for calls to Belay's tools.
func (e *events) progress(update sdk.ToolCallUpdate) {
	e.flush()
	id := update.ToolCallId
	c := cmp.Or(e.calls[id], &call{})
	c.apply(update)
	status, _ := update.Status.Value()
	failed := status == sdk.ToolCallStatusFailed
	ended := failed || status == sdk.ToolCallStatusCompleted

	if c.kind == sdk.ToolKindExecute && !c.announced && (ended || c.command != "" || status == sdk.ToolCallStatusInProgress) {
		c.announced = true
		e.run.Emit(wire.Event{Kind: wire.EventCommand, CallID: string(id), Text: []byte(cmp.Or(c.command, c.title))})
	}
	if !c.announced && (ended || status == sdk.ToolCallStatusInProgress) && e.isOtherCall(c) {
		c.announced = true
		e.run.OwnCall(string(id), string(c.kind), []byte(c.title))
	}
	if !ended {
		if len(e.calls) < maxOpenCalls && len(id) < 1<<10 {
			e.calls[id] = c
		}
		return
	}
	delete(e.calls, id)
	switch {
	case c.announced && c.kind != sdk.ToolKindExecute:
		e.run.OwnResult(string(id), string(c.kind), c.output, failed)
	case c.announced:
		e.run.Emit(wire.Event{Kind: wire.EventCommandResult, CallID: string(id), Failed: failed, Text: []byte(c.output)})
	case failed && len(c.changes) > 0:
		e.run.Error("could not change " + e.run.InWorkspace(c.changes[0].path) + ": " + c.output)
	default:
		for _, change := range c.changes {
			e.run.FileChanged(change.kind, change.path)
		}
	}
}

// isOtherCall reports whether a call is neither a command, the change of a file nor one of Belay's tools, which only its title shows.
func (e *events) isOtherCall(c *call) bool {
	if slices.Contains([]sdk.ToolKind{"", sdk.ToolKindExecute, sdk.ToolKindEdit, sdk.ToolKindDelete}, c.kind) || len(c.changes) > 0 {
		return false
	}
	namesTool := func(tool manifest.ToolDefinition) bool { return strings.Contains(c.title, tool.Name) }
	return c.kind != sdk.ToolKindOther || !e.bridged && !slices.ContainsFunc(e.run.Tools, namesTool)
}

func (c *call) apply(update sdk.ToolCallUpdate) {
	if kind, given := update.Kind.Value(); given {
		c.kind = sdk.ToolKind(bounded(string(kind)))
	}
	if title, given := update.Title.Value(); given {
		c.title = bounded(title)
	}
	var input struct{ Command string }
	if raw, _ := update.RawInput.Value(); json.Unmarshal(raw, &input) == nil && input.Command != "" {
		c.command = bounded(input.Command)
	}

	content, given := update.Content.Value()
	var texts []string
	var changes []change
	for _, part := range content {
		if part.Content != nil && part.Content.Content.Text != nil {
			texts = append(texts, part.Content.Content.Text.Text)
		} else if diff := part.Diff; diff != nil && (diff.OldText == nil || *diff.OldText == "") {
			changes = append(changes, change{diff.Path, provider.FileAdded})
		} else if diff != nil {
			changes = append(changes, change{diff.Path, provider.FileUpdated})
		}
	}
	if given {
		c.output = bounded(strings.Join(texts, "\n"))
	}
	if locations, _ := update.Locations.Value(); c.kind == sdk.ToolKindDelete && len(locations) > 0 {
		changes = nil
		for _, location := range locations {
			changes = append(changes, change{location.Path, provider.FileDeleted})
		}
	}
	size := 0
	for _, change := range changes {
		size += len(change.path) + 32
	}
	if size > 0 && size <= maxCallBytes {
		c.changes = changes
	}
}

// bounded truncates text to maxCallBytes. Events are truncated to less than that after masking, so a secret that is cut
// in half here never appears in one.
func bounded(text string) string { return strings.Clone(text[:min(len(text), maxCallBytes)]) }
