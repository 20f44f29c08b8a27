// Package wire defines the messages between a server's hub and a runner, and the link that carries them.
//
// A runner opens with Hello and is answered by Welcome. The hub then sends Start for each run that it
// has claimed for the runner. The runner reports in numbered Events, which the hub acknowledges, and
// the last event of a run holds its Result. A message with an ID is a request: exactly one message
// with that number in Re answers it, holding either the matching reply or Error.
package wire

import (
	"encoding/json"

	"github.com/belay/belay/internal/fault"
)

// Version is the protocol's version. A hub refuses a runner of another one.
const Version = 1

// Message is the envelope. Exactly one of its pointer fields is set.
type Message struct {
	ID uint64 `json:"id,omitempty"`
	Re uint64 `json:"re,omitempty"`

	// Requests from the runner.
	Hello    *Hello    `json:"hello,omitempty"`
	Events   *Events   `json:"events,omitempty"`
	Renew    *Renew    `json:"renew,omitempty"`
	ToolCall *ToolCall `json:"toolCall,omitempty"`
	TurnEnd  *TurnEnd  `json:"turnEnd,omitempty"`
	Edit     *Edit     `json:"edit,omitempty"`
	Fetch    *Fetch    `json:"fetch,omitempty"`
	Drain    *Drain    `json:"drain,omitempty"`

	// The hub's replies to them, in the same order.
	Welcome    *Welcome     `json:"welcome,omitempty"`
	Ack        *Ack         `json:"ack,omitempty"`
	Renewed    *Renewed     `json:"renewed,omitempty"`
	ToolResult *ToolResult  `json:"toolResult,omitempty"`
	NextStep   *NextStep    `json:"nextStep,omitempty"`
	EditKept   *EditKept    `json:"editKept,omitempty"`
	Fetched    *Fetched     `json:"fetched,omitempty"`
	Drained    *Drained     `json:"drained,omitempty"`
	Error      *fault.Error `json:"error,omitempty"`

	// Commands from the hub. Each is safe to repeat.
	Start *Start `json:"start,omitempty"`
	Stop  *Stop  `json:"stop,omitempty"`
	Steer *Steer `json:"steer,omitempty"`

	// The hub's one request, and the runner's reply.
	ReadFile  *ReadFile  `json:"readFile,omitempty"`
	FileChunk *FileChunk `json:"fileChunk,omitempty"`

	// Work on repositories outside any run. The hub sends Job, and the runner Holdings; each is followed by its reply.
	Job        *Job        `json:"job,omitempty"`
	JobResult  *JobResult  `json:"jobResult,omitempty"`
	Holdings   *Holdings   `json:"holdings,omitempty"`
	HeldIssues *HeldIssues `json:"heldIssues,omitempty"`

	// The runner's requests about a plain folder, each followed by its reply.
	ListFolder  *ListFolder  `json:"listFolder,omitempty"`
	Folder      *Folder      `json:"folder,omitempty"`
	SaveFolder  *SaveFolder  `json:"saveFolder,omitempty"`
	FolderSaved *FolderSaved `json:"folderSaved,omitempty"`

	// Progress goes from the hub to the runner while a tool call is in flight. It has no reply.
	Progress *Progress `json:"progress,omitempty"`
	// Cancel tells the hub that nobody waits for a tool call any longer. It has no reply.
	Cancel *Cancel `json:"cancel,omitempty"`
}

// Lease names a runner's hold on a run. The hub refuses a message with an outdated Fence
// as binding_not_authorized.
type Lease struct {
	RunID string `json:"runId"`
	Fence int64  `json:"fence"`
}

// Hello opens a link.
type Hello struct {
	Version int `json:"version"`
	Host
	// Instance names the runner's process. Again means that a server has welcomed this process before.
	Instance string `json:"instance,omitempty"`
	Again    bool   `json:"again,omitempty"`
	// Clock is as in Renew.
	Clock int64 `json:"clock,omitempty"`
	// Once asks for one run and no more. Draining asks for none.
	Once     bool `json:"once,omitempty"`
	Draining bool `json:"draining,omitempty"`
	// MaxRuns is how many runs the hub may have live on this runner.
	MaxRuns int `json:"maxRuns"`
	// Held lists the runs that the runner is still executing. The hub ends every other run
	// that it had given to this runner as interrupted.
	Held []Lease `json:"held,omitempty"`
}

// Host describes a runner's machine.
type Host struct {
	// HostID lasts as long as the runner's home. Several hosts can share one token.
	HostID   string `json:"hostId"`
	Hostname string `json:"hostname,omitempty"`
	// Release is the version of the runner's program.
	Release string `json:"release,omitempty"`
	// Labels must include an agent's runnerLabels for the runner to get its runs.
	Labels  map[string]string `json:"labels,omitempty"`
	Sandbox Sandbox           `json:"sandbox"`
	// TakesJobs is set by a runner that answers Job.
	TakesJobs bool `json:"takesJobs,omitempty"`
}

// Welcome accepts a runner.
type Welcome struct {
	// LeaseSeconds is how long a Start or a Renew holds a run.
	LeaseSeconds int `json:"leaseSeconds"`
}

// Renew extends leases, and with none shows that the runner is there. A runner counts the extension from when it sent the request.
type Renew struct {
	Leases []Lease `json:"leases"`
	// Clock is the runner's own time in Unix milliseconds, which the hub only hands back in a Start.
	Clock int64 `json:"clock,omitempty"`
}

// Renewed lists the runs whose lease was not extended. Their processes must end and their
// branches must not be pushed.
type Renewed struct {
	Lost []string `json:"lost,omitempty"`
}

// Stop ends a run early. The runner still keeps and delivers the work, and reports Cancelled.
type Stop struct {
	Lease
	Reason string `json:"reason"`
}

// Steer passes a person's comment to a live run. The runner reports an EventSteered if the agent got it.
type Steer struct {
	Lease
	CommentID string `json:"commentId"`
	Text      string `json:"text"`
}

// Drain tells the hub that the runner takes no more runs.
type Drain struct{}

// Drained follows the last Start of the link.
type Drained struct{}

// Cancel names a request by its ID.
type Cancel struct {
	Request uint64 `json:"request"`
}

// ToolCall asks the authority to run a tool. A refusal comes back as Error.
type ToolCall struct {
	Lease
	CallID    string          `json:"callId"`
	Name      string          `json:"name"`
	Arguments json.RawMessage `json:"arguments"`
	// Watched asks for the call's Progress.
	Watched bool `json:"watched,omitempty"`
}

// Progress is an MCP progress or log notification that a connection sent during a call.
type Progress struct {
	Lease
	CallID string          `json:"callId"`
	Method string          `json:"method"`
	Params json.RawMessage `json:"params"`
}

// ToolResult is a tool's result, without the envelope.
type ToolResult struct {
	Result json.RawMessage `json:"result"`
	// Outside marks a connection's result, which is {ok, content, structuredContent?}.
	Outside bool `json:"outside,omitempty"`
}

// TurnEnd says that the provider ended a turn without failing, and asks what follows.
type TurnEnd struct {
	Lease
	// Turn counts from 1.
	Turn int `json:"turn"`
}

// NextStep is either another turn or the end of the agent's work.
type NextStep struct {
	// Prompt, if set, starts another turn in the same thread.
	Prompt string `json:"prompt,omitempty"`
	// Check asks for the commit hooks and the check, because the agent has handed in its work.
	Check bool `json:"check,omitempty"`
	// Summary is the agent's report, from which the commit gets its message.
	Summary string `json:"summary,omitempty"`
}

// Edit hands in the agent's change to the working copy of its entry file. Sending it again is harmless.
type Edit struct {
	Lease
	Text string `json:"text"`
}

// EditKept says which revision holds an Edit.
type EditKept struct {
	Revision int64 `json:"revision"`
	// Conflict means that the revision is not in force, because the instructions changed during the run.
	Conflict bool `json:"conflict,omitempty"`
}
