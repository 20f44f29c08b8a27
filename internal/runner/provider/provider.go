// Package provider defines the interface between the runner and an agent program, and helpers that the providers share.
package provider

import (
	"context"
	"io"
	"net"
	"net/http"

	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/wire"
)

// Open prepares a provider for one run. Its errors are shown to people as the run's reason.
type Open func(ctx context.Context, run *Run) (Session, error)

// Session is one conversation with an agent.
type Session interface {
	// Turn gives the agent a prompt and returns when the agent stops, or soon after ctx ends.
	// A quota refusal is a *QuotaError.
	Turn(ctx context.Context, prompt string) error
	// Version is the agent program's version, or empty if it has none.
	Version() string
	// Close returns once every process of the session has ended and all its events are emitted.
	Close()
}

// Steerer is a Session whose agent can be told something in the middle of a turn.
type Steerer interface {
	// Steer adds text to the current turn. It may be called at any time, from any goroutine. It returns nil only if the
	// model receives the text before the current Turn returns. It therefore blocks until the next request to the model,
	// which a long shell command can delay. If ctx ends first, the model may still receive the text.
	Steer(ctx context.Context, text string) error
}

// Run is what the runner has prepared for a provider. Every path is absolute.
type Run struct {
	// Agent's Env has a stand-in for the key if there is a GatewayURL.
	Agent wire.Agent
	// GatewayURL, if set, is the base URL at which the program must call its model.
	GatewayURL string
	// Workspace is the clone or folder. StartFolder is the folder in it that the task is about, or empty.
	Workspace, StartFolder string
	// Home is the agent's HOME. The agent can write to it, so open its files through os.Root.
	Home string
	// HostHome is the home of the user who started the runner.
	HostHome string
	// LoginDir is the folder that stores the provider's login. A Command may list paths inside it in Write.
	LoginDir string
	// Sandboxed is true if Belay confines the process; otherwise the provider uses its own sandbox.
	Sandboxed bool

	// Instructions is the pinned prompt and the agent's entry file. Guidance is the repository's AGENTS.md or CLAUDE.md.
	Instructions, Guidance string
	// SkillsDir holds one folder for each pinned skill, under its runtime name.
	SkillsDir string
	// Images go to the model with the first prompt, which names their files too.
	Images []Image
	Tools  []manifest.ToolDefinition
	// ToolsURL is the run's tool endpoint, which serves MCP at /mcp to the bearer of Token.
	ToolsURL, Token string
	// TempDir is the run's own TMPDIR, and Path its PATH.
	TempDir, Path string
	// Env has the variables that every launched process gets.
	Env map[string]string

	// Resume is the thread to resume, if it has an ID. If resuming fails, the runner opens the provider again without it.
	Resume Thread
	// Transcripts is a writable folder whose .jsonl files last as long as the thread.
	Transcripts string
	// SaveThread saves the thread for a later run. A provider calls it as soon as it has a thread, and whenever that changes.
	SaveThread func(Thread)

	// Listen opens a port on loopback that processes launched later can reach.
	Listen func() (net.Listener, error)
	// Outbound makes a request from outside the sandbox, through the agent's proxy and trusting its certificates.
	Outbound http.RoundTripper
	// Launch starts a supervised process in the workspace, with the run's environment and sandbox.
	Launch func(ctx context.Context, c Command) (Process, error)
	// CallTool runs a tool. It emits the tool_call and tool_result events itself.
	CallTool func(ctx context.Context, callID, name string, arguments []byte) ToolAnswer
	// Reported is true once the agent has ended its work with a report or a question.
	Reported func() bool
	// Emit records an event; the runner numbers, timestamps, truncates and masks it. It may block while the server is
	// slow to store events. It is safe for concurrent use. The time from a command or a call to its result is no silence.
	Emit func(wire.Event)
	// Alive resets the silence limit, for activity that is not worth an event.
	Alive func()
}

// ToolAnswer is a tool's result or refusal, as a model is shown it.
type ToolAnswer struct {
	// Text is the JSON envelope.
	Text   string
	Images []Image
	OK     bool
}

// Command is a process to launch.
type Command struct {
	// Argv's program is looked up on the run's PATH.
	Argv []string
	// Dir is the working directory, if that is not the workspace.
	Dir string
	// Env adds to the run's environment, as NAME=value.
	Env []string
	// Read and Write add to the sandbox's paths.
	Read, Write []string

	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Terminal is set for a program that a person uses.
	Terminal *proc.Terminal
}

// Process is a launched process tree. It is stopped when the context given to Launch ends.
type Process interface {
	// Wait returns once the whole tree has ended and its output is written, even if Stdin is still
	// open. Its error is nil only for exit status 0. It may be called more than once.
	Wait() error
	// Stop sends SIGTERM to the tree, and SIGKILL to whatever outlives a grace period.
	Stop()
}
