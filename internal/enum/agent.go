package enum

// AgentStatus says whether an agent gets work.
type AgentStatus string

// The values of AgentStatus.
const (
	AgentActive          AgentStatus = "active"
	AgentPaused          AgentStatus = "paused"
	AgentPendingApproval AgentStatus = "pending_approval"
	AgentTerminated      AgentStatus = "terminated"
)

// Provider is the kind of program that an agent runs.
type Provider string

// The values of Provider.
const (
	ProviderCodex   Provider = "codex"
	ProviderClaude  Provider = "claude"
	ProviderACP     Provider = "acp"
	ProviderCommand Provider = "command"
)

// AuthMode is how an agent's program signs in to its model.
type AuthMode string

// The values of AuthMode.
const (
	AuthAPIKey AuthMode = "api_key"
	AuthLogin  AuthMode = "login"
	// AuthDirectKey gives the program the real key, and not a stand-in for the model gateway.
	AuthDirectKey AuthMode = "direct_key"
)

// Effort is how much a model reasons before it answers.
type Effort string

// The values of Effort, lowest first.
const (
	EffortLow    Effort = "low"
	EffortMedium Effort = "medium"
	EffortHigh   Effort = "high"
	EffortXHigh  Effort = "xhigh"
	EffortMax    Effort = "max"
)

// Network says how much of the network an agent's runs can reach.
type Network string

// The values of Network.
const (
	NetworkAllowlist Network = "allowlist"
	NetworkOpen      Network = "open"
	NetworkNone      Network = "none"
)

// HomeMode says whether an agent's program gets a fresh home from Belay, or uses one that a person has set up.
type HomeMode string

// The values of HomeMode.
const (
	HomeIsolated      HomeMode = "isolated"
	HomePreconfigured HomeMode = "preconfigured"
)

// WorkingCopy says which of its own files an agent can edit during a run: none, only the entry file of its instructions, or
// that file and its notes.
type WorkingCopy string

// The values of WorkingCopy.
const (
	WorkingCopyNone  WorkingCopy = "none"
	WorkingCopyEntry WorkingCopy = "entry"
	WorkingCopyFiles WorkingCopy = "files"
)

// RevisionStatus says whether a revision of an agent's instructions took effect, or clashed with another and was set aside.
type RevisionStatus string

// The values of RevisionStatus.
const (
	RevisionCommitted RevisionStatus = "committed"
	RevisionConflict  RevisionStatus = "conflict"
)
