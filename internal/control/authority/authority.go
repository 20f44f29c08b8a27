// Package authority authorizes and executes the tool calls of runs. It checks the run's binding, its work mode and the
// arguments, uses receipts to make each mutation happen only once, and implements the built-in tools.
package authority

import (
	"context"
	"errors"
	"slices"
	"sync"

	"golang.org/x/sync/singleflight"

	"github.com/belay/belay/internal/blob"
	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/asset"
	"github.com/belay/belay/internal/control/capture"
	"github.com/belay/belay/internal/control/connection"
	"github.com/belay/belay/internal/control/document"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/control/phone"
	"github.com/belay/belay/internal/control/pull"
	"github.com/belay/belay/internal/control/run"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/stringx"
	"github.com/belay/belay/internal/wire"
)

// Authority runs tool calls.
type Authority struct {
	Config
	tools   []tool
	catalog func() *catalog
	pins    pinCache
	// inFlight makes concurrent duplicates of a call to a connection's tool share one execution.
	inFlight singleflight.Group
}

// Config holds the authority's dependencies and limits.
type Config struct {
	Store     *store.Store
	Org       *org.Service
	Issues    *issue.Service
	Documents *document.Service
	Assets    *asset.Service
	Captures  *capture.Service
	Access    *connection.Service
	Phone     *phone.Service
	Pulls     *pull.Service
	Content   *blob.Content
	Files     Files
	Tunnels   Tunnels
	API       API
	APITools  control.APITools
	// MaxReceipts is the maximum number of mutations that one run may make.
	MaxReceipts int64
}

// New makes the authority with the built-in tools.
func New(config Config) *Authority {
	a := &Authority{Config: config}
	a.catalog = sync.OnceValue(func() *catalog { return newCatalog(config.API.Catalog()) })
	a.tools = slices.Concat(a.taskTools(), a.readTools(), a.documentTools(), a.teamTools(), a.fileTools(), a.apiTools(), a.finderTools(),
		a.phoneTools(), a.forgeTools())
	return a
}

// maxShownTools is the maximum number of connection tools that are listed to a model. A run that has more is offered
// search_tools and call_tool instead of the list.
const maxShownTools = 100

// Offer returns the built-in tools and connection tools to pin in the context of a new run of the agent.
func (a *Authority) Offer(
	ctx context.Context, agent org.Agent, role enum.RunRole, o connection.RunScope,
) (builtIn []manifest.ToolDefinition, outside connection.Offer, err error) {
	// A preconfigured agent uses the tools that are set up in the host's home directory, so it gets no connections.
	if agent.HomeMode != enum.HomePreconfigured && !o.Forge.IsReview() {
		outside, err = a.Access.Offer(ctx, o)
	}
	for _, t := range a.tools {
		if t.allowedIn(o.Mode) && t.allowedFor(role) && (!t.api || a.APITools.Enabled(agent.CompanyID, agent.APITools)) &&
			(t.allowedOn(o.Forge) || t.forLineComments && o.HasLineComments) && (!t.finder || len(outside.Tools) > maxShownTools) {
			builtIn = append(builtIn, t.ToolDefinition)
		}
	}
	if err != nil {
		return nil, outside, err
	}
	return a.offerPhone(ctx, agent.CompanyID, o, builtIn, outside)
}

// IsBuiltIn reports whether one of Belay's own tools has the name.
func (a *Authority) IsBuiltIn(name string) bool {
	return slices.ContainsFunc(a.tools, func(t tool) bool { return t.Name == name })
}

// Call runs a tool for a run of the runner, and returns its result. A refusal is a *fault.Error and changes nothing.
func (a *Authority) Call(ctx context.Context, runnerID string, in wire.ToolCall) (wire.ToolResult, error) {
	binding, err := a.bind(ctx, runnerID, in.Lease)
	if err != nil {
		return wire.ToolResult{}, err
	}
	actor := binding.Actor()
	execute := func(ctx context.Context, c call) (any, error) { return a.callOutside(ctx, c, in.Name, c.arguments) }
	at := slices.IndexFunc(a.tools, func(t tool) bool { return t.Name == in.Name })
	if at >= 0 {
		execute = a.tools[at].run
		actor.Permit = func(b *control.Binding) error { return a.permit(a.tools[at], b) }
		if err := actor.Permit(binding); err != nil {
			return wire.ToolResult{}, err
		}
	}
	c, err := a.newCall(actor, in)
	if err != nil {
		return wire.ToolResult{}, err
	}
	answer := wire.ToolResult{Outside: at < 0 || in.Name == control.CallTool}
	result, err := execute(ctx, c)
	if stored, ok := errors.AsType[*control.StoredAnswer](err); ok {
		answer.Result, err = stored.Body, nil
	} else if err == nil {
		answer.Result, err = jsonx.Marshal(result)
	}
	return answer, err
}

// bind returns the run's binding, if the runner holds the lease. Only the holder is told why a run may no longer act.
func (a *Authority) bind(ctx context.Context, runnerID string, lease wire.Lease) (*control.Binding, error) {
	binding, err := control.Bind(ctx, a.Store.Queries, lease.RunID)
	if err != nil || binding.RunnerID != runnerID || binding.Fence != lease.Fence {
		if err := run.RequireLease(ctx, a.Store.Queries, runnerID, lease); err != nil {
			return nil, err
		}
	}
	return binding, err
}

// permit checks that the run may use a built-in tool: by its work mode, its pinned tools, the API switches and replay containment.
func (a *Authority) permit(t tool, b *control.Binding) error {
	switch {
	case !t.allowedIn(b.Mode()):
		return fault.New(fault.ReadOnlyMode, "%s cannot be used in %s mode; say what you would do with report_progress", t.Name, b.Mode())
	case !b.HasTool(t.Name):
		return notAdvertised(t.Name)
	case t.api && !a.APITools.Enabled(b.CompanyID, b.APITools):
		return fault.New(fault.ToolNotAdvertised, "%s has been switched off for this run; go on with the other tools", t.Name)
	case t.affectsOthers:
		return b.RefuseIfContained(t.Name)
	}
	return nil
}

func notAdvertised(name string) error {
	return fault.New(fault.ToolNotAdvertised, "this run has no tool named %q; use one that it was given", stringx.Clip(name, 100))
}
