package run

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/diff"
	"github.com/belay/belay/internal/control/pin"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store/db"
	"github.com/belay/belay/internal/wire"
)

// The values of Summary.Verdict, which is based on the project's check. A run that failed or timed out without a check also
// counts as failed, except that an evaluation holds against an agent only its own failures.
const (
	VerdictPassed = "passed"
	VerdictFailed = "failed"
	VerdictNone   = "none"
)

// Summary is a run with its verdict and the counts of its commands and tool calls.
type Summary struct {
	Run
	Verdict   string      `json:"verdict" enum:"passed,failed,none" doc:"The check's; failed too if the run failed or timed out, and none if nothing judged it"`
	Commands  int64       `json:"commands" doc:"The shell commands that its provider reported"`
	ToolCalls []ToolCount `json:"toolCalls"`
}

// Calls returns the total and failed call counts for the named tool, or for all tools if name is empty.
func (s Summary) Calls(name string) (calls, failed int64) {
	for _, tool := range s.ToolCalls {
		if name == "" || tool.Name == name {
			calls, failed = calls+tool.Calls, failed+tool.Failed
		}
	}
	return calls, failed
}

// ToolCount is how often a run called one tool.
type ToolCount struct {
	Name   string `json:"name"`
	Calls  int64  `json:"calls"`
	Failed int64  `json:"failed"`
}

// Comparison is how two runs differ.
type Comparison struct {
	From     Summary       `json:"from"`
	To       Summary       `json:"to"`
	Settings []Setting     `json:"settings" doc:"Only those that differ"`
	Task     []diff.Change `json:"task" doc:"The first turn's prompt"`
	pin.Differences

	Files []FileDifference `json:"files" doc:"The files that the two runs' patches change differently"`
}

// Setting is a setting whose value differs between two runs.
type Setting struct {
	Name string `json:"name" enum:"provider,providerVersion,model,effort,repositoryConfig,command,role,workMode,baseCommit,repositoryConfig,entryPath,workingCopy,setup,check,sandbox,network"`
	From string `json:"from"`
	To   string `json:"to"`
}

// runDetails is what comparing or replaying a run needs: its summary, its inputs and its context.
type runDetails struct {
	Summary
	inputs  StartInputs
	context manifest.Context
}

// Compare returns the differences between two runs of the same company, with a summary of each run's results.
func (s *Service) Compare(ctx context.Context, actor control.Actor, fromID, toID string) (c Comparison, err error) {
	var rows [2]db.Run
	var sides [2]runDetails
	for i, id := range []string{fromID, toID} {
		if rows[i], _, err = find(actor, id)(ctx, s.Store.Queries); err != nil {
			return c, err
		}
	}
	if rows[0].CompanyID != rows[1].CompanyID {
		return c, control.NotFound("run")
	}
	for i, row := range rows {
		if sides[i], err = s.detailsOf(ctx, row); err != nil {
			return c, err
		}
	}
	from, to := sides[0], sides[1]
	c = Comparison{From: from.Summary, To: to.Summary, Settings: []Setting{}, Task: diff.Texts("task", from.inputs.Task, to.inputs.Task)}
	before := from.settings()
	for i, after := range to.settings() {
		if before[i] != after {
			c.Settings = append(c.Settings, Setting{after[0], before[i][1], after[1]})
		}
	}
	if c.Files, err = s.comparePatches(ctx, actor, rows[0].ID, rows[1].ID); err != nil {
		return c, err
	}
	c.Differences, err = s.Pin.Compare(ctx, from.context, to.context)
	return c, err
}

func (s *Service) detailsOf(ctx context.Context, row db.Run) (one runDetails, err error) {
	if one.inputs, err = startInputsOf(ctx, s.Store.Queries, row); err != nil {
		return one, err
	}
	if one.context, err = s.storedContext(ctx, row); err != nil {
		return one, err
	}
	one.Summary, err = summarize(ctx, s.Store.Queries, row)
	return one, err
}

func (s runDetails) settings() [][2]string {
	var sandbox, command string
	if s.Sandbox != nil {
		sandbox = s.Sandbox.Summary()
	}
	if len(s.inputs.Command) > 0 {
		command = strings.Trim(fmt.Sprintf("%q", s.inputs.Command), "[]")
	}
	return [][2]string{
		{"provider", string(s.Provider)},
		{"providerVersion", s.ProviderVersion},
		{"model", s.Model},
		{"effort", string(s.Effort)},
		{"repositoryConfig", strconv.FormatBool(!s.inputs.NoRepositoryConfig)},
		{"command", command},
		{"role", string(s.Role)},
		{"workMode", string(s.WorkMode)},
		{"baseCommit", ptr.Value(s.BaseCommit)},
		{"repositoryConfig", s.RepositoryConfig},
		{"entryPath", s.context.Instructions.EntryPath},
		{"workingCopy", string(s.context.Instructions.WorkingCopy)},
		{"setup", s.inputs.Setup},
		{"check", s.inputs.Check},
		{"sandbox", sandbox},
		{"network", string(ptr.Value(s.Network).Mode)},
	}
}

func summarize(ctx context.Context, q *db.Queries, row db.Run) (s Summary, err error) {
	if s.Run, err = View(row); err != nil {
		return s, err
	}
	s.Verdict, s.ToolCalls = VerdictOf(s.Run), []ToolCount{}
	counts, err := q.CountRunCalls(ctx, row.ID)
	for _, count := range counts {
		if count.Kind == string(wire.EventCommand) {
			s.Commands += count.Calls
			continue
		}
		if !slices.ContainsFunc(s.ToolCalls, func(t ToolCount) bool { return t.Name == count.Name }) {
			s.ToolCalls = append(s.ToolCalls, ToolCount{Name: count.Name})
		}
		if tool := &s.ToolCalls[len(s.ToolCalls)-1]; count.Kind == string(wire.EventToolCall) {
			tool.Calls += count.Calls
		} else if count.Failed {
			tool.Failed += count.Calls
		}
	}
	return s, err
}

// VerdictOf judges a run.
func VerdictOf(r Run) string {
	switch {
	case r.EvaluationID != nil && r.Status != enum.RunSucceeded && !r.AgentFailed:
		return VerdictNone // it is live, or the machine or the vendor failed it
	case r.Check != nil && r.Check.Passed:
		return VerdictPassed
	case r.EvaluationID != nil, r.Check != nil, r.Status == enum.RunFailed, r.Status == enum.RunTimedOut:
		return VerdictFailed
	default:
		return VerdictNone
	}
}
