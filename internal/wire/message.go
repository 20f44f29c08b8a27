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

	// The hub's replies to the runner's requests, listed in the order of the requests above. Error replaces the reply to a
	// request that failed.
	Welcome    *Welcome     `json:"welcome,omitempty"`
	Ack        *Ack         `json:"ack,omitempty"`
	Renewed    *Renewed     `json:"renewed,omitempty"`
	ToolResult *ToolResult  `json:"toolResult,omitempty"`
	NextStep   *NextStep    `json:"nextStep,omitempty"`
	EditKept   *EditSaved   `json:"editKept,omitempty"`
	Fetched    *Fetched     `json:"fetched,omitempty"`
	Drained    *Drained     `json:"drained,omitempty"`
	Error      *fault.Error `json:"error,omitempty"`

	// Commands from the hub. Each is safe to repeat.
	Start *Start `json:"start,omitempty"`
	Stop  *Stop  `json:"stop,omitempty"`
	Steer *Steer `json:"steer,omitempty"`

	// The hub's request for a file of a live run, and the runner's reply.
	ReadFile  *ReadFile  `json:"readFile,omitempty"`
	FileChunk *FileChunk `json:"fileChunk,omitempty"`

	// The hub's use of a live run's network, and the runner's reply.
	Tunnel     *Tunnel     `json:"tunnel,omitempty"`
	TunnelData *TunnelData `json:"tunnelData,omitempty"`

	// Work on repositories outside any run. The hub sends Job, and the runner Holdings; each is followed by its reply.
	Job        *Job         `json:"job,omitempty"`
	JobResult  *JobResult   `json:"jobResult,omitempty"`
	Holdings   *Holdings    `json:"holdings,omitempty"`
	HeldIssues *IssueStates `json:"heldIssues,omitempty"`

	// The runner's requests about a plain folder, each followed by its reply.
	ListFolder  *ListFolder  `json:"listFolder,omitempty"`
	Folder      *Folder      `json:"folder,omitempty"`
	SaveFolder  *SaveFolder  `json:"saveFolder,omitempty"`
	FolderSaved *FolderSaved `json:"folderSaved,omitempty"`

	// The runner's request for the hosts that a run is allowed now, and its reply.
	ListHosts *ListHosts `json:"listHosts,omitempty"`
	Hosts     *Hosts     `json:"hosts,omitempty"`

	// The runner's request for the way to an issue's forge, and its reply.
	ForgeRequest *ForgeRequest `json:"forgeRequest,omitempty"`
	ForgeAccess  *ForgeAccess  `json:"forgeAccess,omitempty"`

	// The runner's requests about a person's terminal, each followed by its reply.
	ReadTerminal    *ReadTerminal    `json:"readTerminal,omitempty"`
	TerminalFrame   *TerminalFrame   `json:"terminalFrame,omitempty"`
	WriteTerminal   *WriteTerminal   `json:"writeTerminal,omitempty"`
	TerminalWritten *TerminalWritten `json:"terminalWritten,omitempty"`

	// Progress goes from the hub to the runner while a tool call is in flight. It has no reply.
	Progress *Progress `json:"progress,omitempty"`
	// Cancel tells the hub that nobody waits for a tool call any longer. It has no reply.
	Cancel *Cancel `json:"cancel,omitempty"`
}

// Lease identifies a runner's hold on a run. Fence is a fencing token: the hub rejects a message that has an outdated
// one, with the code binding_not_authorized.
type Lease struct {
	RunID string `json:"runId"`
	Fence int64  `json:"fence"`
}

// Hello opens a link.
type Hello struct {
	Version int `json:"version"`
	Host
	// Instance is a random id of the runner's process. Again is set on a reconnect, when a server has already accepted
	// this process.
	Instance string `json:"instance,omitempty"`
	Again    bool   `json:"again,omitempty"`
	// Clock is as in Renew.
	Clock int64 `json:"clock,omitempty"`
	// Once asks for at most one run. Draining asks for no new runs.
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
	// HostID identifies the runner's home folder, and stays the same across restarts. Several hosts can share one token.
	HostID   string `json:"hostId"`
	Hostname string `json:"hostname,omitempty"`
	// Release is the version of the runner's program.
	Release string `json:"release,omitempty"`
	// Labels must include an agent's runnerLabels for the runner to get its runs.
	Labels  map[string]string `json:"labels,omitempty"`
	Sandbox Sandbox           `json:"sandbox"`
	// TakesJobs is set by a runner that answers Job.
	TakesJobs bool `json:"takesJobs,omitempty"`
	// KnowsForges is set by a runner that obeys Issue.OnForge and Start.NoSecrets.
	KnowsForges bool `json:"knowsForges,omitempty"`
	// KnowsEvaluations is set by a runner that obeys Start.Answer.
	KnowsEvaluations bool `json:"knowsEvaluations,omitempty"`
}

// Welcome accepts a runner.
type Welcome struct {
	// LeaseSeconds is how long a lease lasts after a Start or a Renew.
	LeaseSeconds int `json:"leaseSeconds"`
}

// Renew extends leases. With no leases it serves as a heartbeat. The runner counts the extension from when it sent the request.
type Renew struct {
	Leases []Lease `json:"leases"`
	// Clock is the runner's time in Unix milliseconds. The hub does not interpret it, and only echoes it in Start.Clock.
	Clock int64 `json:"clock,omitempty"`
	// PatienceMs is how long the hub may wait for a run that is locked in the database. Zero means no limit.
	PatienceMs int64 `json:"patienceMs,omitempty"`
}

// Renewed lists the runs whose lease was not extended.
type Renewed struct {
	// The processes of the Lost runs must end, and their branches must not be pushed.
	Lost []string `json:"lost,omitempty"`
	// The Locked runs go on until their present deadline, and a later renewal may extend it.
	Locked []string `json:"locked,omitempty"`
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

// Drained is the reply to Drain. No Start follows it on this link.
type Drained struct{}

// Cancel names a request by its ID.
type Cancel struct {
	Request uint64 `json:"request"`
}

// ToolCall asks the server to run a tool. If the server refuses, the reply has Error set.
type ToolCall struct {
	Lease
	CallID    string          `json:"callId"`
	Name      string          `json:"name"`
	Arguments json.RawMessage `json:"arguments"`
	// Watched asks the hub to send Progress messages for this call.
	Watched bool `json:"watched,omitempty"`
}

// Progress is an MCP progress or log notification that a connection sent during a call.
type Progress struct {
	Lease
	CallID string          `json:"callId"`
	Method string          `json:"method"`
	Params json.RawMessage `json:"params"`
}

// ToolResult is a tool's result, before the runner wraps it in the envelope that the model sees.
type ToolResult struct {
	Result json.RawMessage `json:"result"`
	// Outside is set if the tool belongs to a connection. Result then has the form {ok, content, structuredContent?}.
	Outside bool `json:"outside,omitempty"`
}

// TurnEnd says that the provider ended a turn without failing, and asks what follows.
type TurnEnd struct {
	Lease
	// Turn counts from 1.
	Turn int `json:"turn"`
}

// NextStep is the reply to TurnEnd. It either starts another turn or ends the agent's work.
type NextStep struct {
	// Prompt, if set, starts another turn in the same thread.
	Prompt string `json:"prompt,omitempty"`
	// Check asks the runner to run the commit hooks and the check, because the agent has reported its work as done.
	Check bool `json:"check,omitempty"`
	// Summary is the agent's report, from which the commit gets its message.
	Summary string `json:"summary,omitempty"`
}

// Edit submits the agent's change to the entry file of its own instructions. Sending it twice is harmless.
type Edit struct {
	Lease
	Text string `json:"text"`
}

// EditSaved is the reply to Edit. It names the revision of the instructions in which the edit was stored.
type EditSaved struct {
	Revision int64 `json:"revision"`
	// Conflict means that the revision was stored but not made current, because the instructions changed during the run.
	Conflict bool `json:"conflict,omitempty"`
}
