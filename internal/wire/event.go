package wire

import (
	"time"

	"github.com/belay/belay/internal/enum"
)

// Events is a batch of one run's events, in order and without gaps. Sending a batch twice is harmless.
type Events struct {
	Lease
	Events []Event `json:"events"`
}

// Ack says that every event up to Seq is stored.
type Ack struct {
	Seq int64 `json:"seq"`
	// Stop is the reason, if the run is to stop, as when the events have spent a budget. A Stop message says so too, but later.
	Stop string `json:"stop,omitempty"`
}

// EventKind classifies an event. The output of every provider is translated into these kinds.
type EventKind string

// The kinds of event, each with the fields that it uses.
const (
	EventStatus        EventKind = "status"         // Text: a line from Belay about the run
	EventPrepared      EventKind = "prepared"       // Prepared
	EventMessage       EventKind = "message"        // Text: what the agent said; Name: sub-agent, if one of those did
	EventReasoning     EventKind = "reasoning"      // Text
	EventOutput        EventKind = "output"         // Name: stdout, stderr, setup or check; Text: a piece of it
	EventCommand       EventKind = "command"        // CallID; Text: a shell command of the agent's
	EventCommandResult EventKind = "command_result" // CallID, Failed; Text: its output
	EventFileChange    EventKind = "file_change"    // Name: add, update or delete; Text: the path
	EventToolCall      EventKind = "tool_call"      // CallID, Name; Text: the arguments
	EventToolResult    EventKind = "tool_result"    // CallID, Name, Failed; Text: the result or the refusal
	EventSteered       EventKind = "steered"        // CallID: a comment that reached the agent during its turn
	EventUsage         EventKind = "usage"          // Usage: the run's total so far; Name: the model, if the provider names it
	EventHost          EventKind = "host"           // Contact; Text: the same in words
	EventError         EventKind = "error"          // Text
	EventEnd           EventKind = "end"            // Result; always the last
)

// Event is one thing that happened in a run.
type Event struct {
	// Seq counts from 1 in each run.
	Seq    int64     `json:"seq"`
	At     time.Time `json:"at"`
	Kind   EventKind `json:"kind"`
	Name   string    `json:"name,omitempty"`
	CallID string    `json:"callId,omitempty"`
	Failed bool      `json:"failed,omitempty"`
	// Metered means that the gateway counted the usage that this event adds.
	Metered bool `json:"metered,omitempty"`
	// Text is bytes because a process may print anything.
	Text []byte `json:"text,omitempty"`

	Prepared *Prepared `json:"prepared,omitempty"`
	Usage    *Usage    `json:"usage,omitempty"`
	Contact  *Contact  `json:"contact,omitempty"`
	Result   *Result   `json:"result,omitempty"`
}

// Prepared says that the workspace and bundles are ready and the provider is about to start.
type Prepared struct {
	Branch       string `json:"branch,omitempty"`
	TargetBranch string `json:"targetBranch,omitempty"`
	// BranchBase is the commit that the branch started from.
	BranchBase string `json:"branchBase,omitempty"`
	// BaseCommit is the commit that this run starts from.
	BaseCommit string `json:"baseCommit,omitempty"`
	// RepositoryConfig is a digest of what that commit has for agents. It is empty if there is nothing, or the agent keeps it out.
	RepositoryConfig string       `json:"repositoryConfig,omitempty"`
	Sandbox          Sandbox      `json:"sandbox"`
	Network          enum.Network `json:"network,omitempty"`
	Timings          Timings      `json:"timings,omitempty"`
}

// Timings gives the milliseconds that each phase of a run took.
type Timings map[string]float64

// Add records how long a phase took.
func (t Timings) Add(phase string, took time.Duration) {
	t[phase] = float64(took.Microseconds()) / 1000
}

// Ending is how a run ended. Its values are final run statuses.
type Ending string

// The ways in which a run can end.
const (
	Succeeded   Ending = "succeeded"
	Failed      Ending = "failed"
	Cancelled   Ending = "cancelled"
	TimedOut    Ending = "timed_out"
	Interrupted Ending = "interrupted"
)

// Delivery is the outcome of pushing a run's branch to the repository.
type Delivery string

// The states of a branch's delivery.
const (
	DeliveryPushed   Delivery = "pushed"
	DeliveryPending  Delivery = "pending"
	DeliveryConflict Delivery = "conflict"
	// DeliveryEmpty means that the issue has changed nothing, so it has no branch.
	DeliveryEmpty Delivery = "empty"
)

// Result is the outcome of a run. By the time it is sent, none of the run's processes is alive.
type Result struct {
	Ending Ending `json:"ending"`
	// Reason explains any ending other than Succeeded in one line, and says what to do next.
	Reason string `json:"reason,omitempty"`
	// Quota is set if the run failed because the provider hit a rate limit or ran out of quota.
	Quota *Quota `json:"quota,omitempty"`
	// AgentFailed is set if a trial of an evaluation failed or timed out by its agent's doing.
	AgentFailed bool `json:"agentFailed,omitempty"`
	// Check is set if the check ran.
	Check *Check `json:"check,omitempty"`

	HeadCommit string   `json:"headCommit,omitempty"`
	Delivery   Delivery `json:"delivery,omitempty"`
	// Problems describes work that was left out of the commit or looks wrong, and how the agent can fix each case.
	Problems []string `json:"problems,omitempty"`
	// LeftBehind lists the files that the agent wrote but that git ignores, so they are in no commit.
	LeftBehind []string `json:"leftBehind,omitempty"`
	// DeliveryReason says why the branch was not pushed, and where the work is kept.
	DeliveryReason  string  `json:"deliveryReason,omitempty"`
	ProviderVersion string  `json:"providerVersion,omitempty"`
	Timings         Timings `json:"timings,omitempty"`
	// Patch is set if the branch differs from where it started.
	Patch *Patch `json:"patch,omitempty" hidden:"true"`
}

// Undelivered reports whether the repository lacks the branch's newest commits.
func (r Result) Undelivered() bool {
	return r.Delivery == DeliveryPending || r.Delivery == DeliveryConflict
}

// Complete reports whether all the work was delivered and there are no Problems.
func (r Result) Complete() bool { return len(r.Problems) == 0 && !r.Undelivered() }

// Mergeable reports whether the result is Complete and its check, if one ran, passed.
func (r Result) Mergeable() bool { return r.Complete() && (r.Check == nil || r.Check.Passed) }

// MaxPatchBytes is the size at which a runner truncates a branch's patch.
const MaxPatchBytes = 512 << 10

// Patch is what git diff prints, as valid UTF-8.
type Patch struct {
	Text      string `json:"text"`
	Truncated bool   `json:"truncated" doc:"It was cut at 512 KiB"`
}

// Refusal is why a model's vendor refuses work.
type Refusal string

// The refusals, besides the empty one, which is a rate limit or a spent quota.
const (
	// Overloaded passes by itself, usually within minutes.
	Overloaded Refusal = "overloaded"
	// NoCredit lasts until a person pays.
	NoCredit Refusal = "no_credit"
)

// Quota describes a vendor's refusal of more work.
type Quota struct {
	Cause Refusal `json:"cause,omitempty" enum:"overloaded,no_credit" doc:"Absent for a rate limit or a spent quota"`
	// ResetAt is zero if the provider did not say.
	ResetAt time.Time `json:"resetAt,omitzero"`
}

// SetupFailedNote ends the output of a check whose setup failed.
const SetupFailedNote = "\nThe setup failed on a clean checkout of the commit, so the check could not start.\n"

// Check is the outcome of an issue's check.
type Check struct {
	Passed      bool `json:"passed"`
	SetupFailed bool `json:"setupFailed,omitempty" doc:"The checkout's setup failed, so the command did not start"`
	// Output is the last 16 KiB of what it printed, as valid UTF-8.
	Output         string   `json:"output"`
	Command        string   `json:"command,omitempty"`
	Commit         string   `json:"commit,omitempty" doc:"The commit that it ran on"`
	ChangedScripts []string `json:"changedScripts,omitempty" doc:"The check's own files that the branch changes"`
}
