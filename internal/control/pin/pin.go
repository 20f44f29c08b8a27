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
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/control/skill"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/wire"
)

//go:embed prompt.md
var standingPrompt string

// promptRevision goes up with each change to prompt.md.
const promptRevision = 1

// Toolbox says which tools an agent has in a role and a work mode.
type Toolbox interface {
	Offer(agent org.Agent, role, mode string) []manifest.ToolDefinition
}

// Service builds and restores contexts.
type Service struct {
	Content *blob.Content
	Org     *org.Service
	Skills  *skill.Service
	Tools   Toolbox
}

// Build pins what the agent has now, and says how long each part took.
func (s *Service) Build(ctx context.Context, agent org.Agent, role, mode string) (manifest.Context, wire.Timings, error) {
	pinned := manifest.Context{Prompt: manifest.Prompt{Revision: promptRevision, Text: standingPrompt}}
	timings := wire.Timings{}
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
		// A preconfigured agent has whatever the host's home holds.
		if agent.HomeMode != "preconfigured" {
			pinned.Skills, err = s.Skills.Pin(ctx, agent.CompanyID, agent.ID)
		}
		return err
	})
	phase("tools", func() (err error) {
		pinned.Tools.Tools, err = s.pinTools(ctx, s.Tools.Offer(agent, role, mode))
		return err
	})
	if err := group.Wait(); err != nil {
		return manifest.Context{}, timings, err
	}
	err := pinned.Seal()
	return pinned, timings, err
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
