// Package pin builds the context that a run is admitted with, and restores it for the run
// and for any retry.
package pin

import (
	"context"
	_ "embed"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/internal/blob"
	"github.com/belay/belay/internal/control/connection"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/control/skill"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/wire"
)

//go:embed prompt.md
var standingPrompt string

// promptRevision goes up with each change to prompt.md.
const promptRevision = 1

// Toolbox says which tools a run has: Belay's own, and what its connections add.
type Toolbox interface {
	Offer(
		ctx context.Context, agent org.Agent, role enum.RunRole, o connection.RunScope,
	) (builtIn []manifest.ToolDefinition, outside connection.Offer, err error)
}

// Built is a newly built context, with the extra data that is stored in the run's row.
type Built struct {
	manifest.Context
	// BuiltIn names Belay's own tools among those that are pinned.
	BuiltIn []string
	// Timings says how long each part took.
	Timings wire.Timings
}

// Service builds and restores contexts.
type Service struct {
	Content *blob.Content
	Org     *org.Service
	Skills  *skill.Service
	Tools   Toolbox
}

// Build pins the agent's current instructions, skills and tools.
func (s *Service) Build(ctx context.Context, agent org.Agent, role enum.RunRole, o connection.RunScope) (Built, error) {
	timings := wire.Timings{}
	pinned := Built{Context: manifest.Context{Prompt: manifest.Prompt{Revision: promptRevision, Text: standingPrompt}}, Timings: timings}
	var timingsMu sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	phase := func(name string, build func() error) {
		group.Go(func() error {
			began := time.Now()
			err := build()
			timingsMu.Lock()
			defer timingsMu.Unlock()
			timings.Add(name, time.Since(began))
			return err
		})
	}
	phase("instructions", func() (err error) {
		pinned.Instructions, err = s.Org.PinInstructions(ctx, agent)
		return err
	})
	phase("skills", func() (err error) {
		// A preconfigured agent uses the skills in the host's home directory, so none are pinned.
		if agent.HomeMode != enum.HomePreconfigured {
			pinned.Skills, err = s.Skills.Pin(ctx, agent.CompanyID, agent.ID)
		}
		return err
	})
	phase("tools", func() error {
		builtIn, outside, err := s.Tools.Offer(ctx, agent, role, o)
		if err != nil {
			return err
		}
		for _, tool := range builtIn {
			pinned.BuiltIn = append(pinned.BuiltIn, tool.Name)
		}
		if outside.Instructions != "" {
			pinned.ConnectionInstructions = &manifest.Text{Text: outside.Instructions}
		}
		pinned.Tools.Connections, pinned.Tools.Omitted = outside.Connections, outside.Omitted
		pinned.Tools.Tools, err = s.pinTools(ctx, append(builtIn, outside.Tools...))
		return err
	})
	if err := group.Wait(); err != nil {
		return Built{Timings: timings}, err
	}
	err := pinned.Seal()
	return pinned, err
}

// pinTools stores each definition under its digest, so that a newer Belay can still restore it.
func (s *Service) pinTools(ctx context.Context, tools []manifest.ToolDefinition) ([]manifest.ToolPin, error) {
	pins := make([]manifest.ToolPin, len(tools))
	for i, tool := range tools {
		definition, err := manifest.Canonical(tool)
		if err != nil {
			return nil, err
		}
		pins[i].Name = tool.Name
		if pins[i].DefinitionDigest, err = s.Content.AddBytes(ctx, definition); err != nil {
			return nil, err
		}
	}
	return pins, nil
}
