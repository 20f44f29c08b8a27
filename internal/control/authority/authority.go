// Package authority decides every tool call of every run: it checks the run's binding, its mode and
// the arguments, makes each mutation happen once with a receipt, and holds the built-in tools.
package authority

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/asset"
	"github.com/belay/belay/internal/control/capture"
	"github.com/belay/belay/internal/control/document"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/wire"
)

// Authority runs tool calls.
type Authority struct {
	Config
	tools   []tool
	catalog func() *catalog
}

// Config is what the authority works with.
type Config struct {
	Store     *store.Store
	Org       *org.Service
	Issues    *issue.Service
	Documents *document.Service
	Assets    *asset.Service
	Captures  *capture.Service
	Files     Files
	API       API
	APITools  control.APITools
	// MaxReceipts is how many mutations a run may make.
	MaxReceipts int64
}

// New makes the authority with the built-in tools.
func New(config Config) *Authority {
	a := &Authority{Config: config}
	a.catalog = sync.OnceValue(func() *catalog { return newCatalog(config.API.Catalog()) })
	a.tools = slices.Concat(a.taskTools(), a.readTools(), a.documentTools(), a.teamTools(), a.fileTools(), a.apiTools())
	return a
}

// Offer returns the tools that a run of the agent is pinned with.
func (a *Authority) Offer(agent org.Agent, role, mode string) []manifest.ToolDefinition {
	var offered []manifest.ToolDefinition
	for _, t := range a.tools {
		if t.allowedIn(mode) && t.allowedFor(role) && (!t.api || a.APITools.Enabled(agent.CompanyID, agent.APITools)) {
			offered = append(offered, t.ToolDefinition)
		}
	}
	return offered
}

// Call runs a tool for a run and returns its result. A refusal is a *fault.Error and changes nothing.
func (a *Authority) Call(ctx context.Context, in wire.ToolCall) (json.RawMessage, error) {
	binding, err := control.Bind(ctx, a.Store.Queries, in.RunID)
	if err != nil {
		return nil, err
	}
	at := slices.IndexFunc(a.tools, func(t tool) bool { return t.Name == in.Name })
	if at < 0 {
		return nil, notAdvertised(in.Name)
	}
	t := a.tools[at]
	actor := binding.Actor()
	actor.Permit = func(b *control.Binding) error { return a.permit(t, b) }
	if err := actor.Permit(binding); err != nil {
		return nil, err
	}
	c, err := a.newCall(actor, in)
	if err != nil {
		return nil, err
	}
	result, err := t.run(ctx, c)
	if replay, ok := errors.AsType[*control.Replay](err); ok {
		return replay.Body, nil
	}
	if err != nil {
		return nil, err
	}
	return control.Marshal(result)
}

func (a *Authority) permit(t tool, b *control.Binding) error {
	switch {
	case !t.allowedIn(b.Mode()):
		return fault.New(fault.ReadOnlyMode, "%s cannot be used in %s mode; say what you would do with report_progress", t.Name, b.Mode())
	case !b.Pinned(t.Name):
		return notAdvertised(t.Name)
	case t.api && !a.APITools.Enabled(b.CompanyID, b.APITools):
		return fault.New(fault.ToolNotAdvertised, "%s has been switched off for this run; go on with the other tools", t.Name)
	}
	return nil
}

func notAdvertised(name string) error {
	return fault.New(fault.ToolNotAdvertised, "this run has no tool named %q; use one that it was given", control.Clip(name, 100))
}
