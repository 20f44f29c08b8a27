package wire

import (
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/manifest"
)

// Start holds all that a runner needs to execute a run, except the bytes of its bundles.
type Start struct {
	Lease
	// Clock is the last clock value that the hub received from the runner before it claimed the run. The runner counts
	// the lease from that time, because a Start can be delayed for any length of time.
	Clock int64 `json:"clock,omitempty"`
	// Token is the run's bearer token, for its tool endpoint and for the server at ServerURL.
	Token     string `json:"token"`
	ServerURL string `json:"serverUrl"`

	// ReadOnly discards the run's changes to its clone instead of committing them.
	ReadOnly bool `json:"readOnly,omitempty"`
	// Replay runs the project's check even if the agent does not report its work as done, and discards the agent's
	// changes to its own instructions and notes.
	Replay bool `json:"replay,omitempty"`
	// Answer is set for a trial of an evaluation. Its clone has nothing newer than its base, its check gets the answer's tests, and
	// its branch is not pushed.
	Answer *Answer `json:"answer,omitempty"`
	// NoSecrets is for a run that reads a stranger's work. It gets none of the user's tokens and ignored files, and its changes to
	// its own instructions and notes are discarded.
	NoSecrets bool `json:"noSecrets,omitempty"`
	// LastTry means that the work will not go back to the agent, so it is committed even if a commit hook refuses it.
	LastTry bool `json:"lastTry,omitempty"`
	// Terminal is set if a person drives the run. It then has no Task.
	Terminal TerminalProgram `json:"terminal,omitempty"`
	// Author is the responsible person. Without one, the runner's git settings name the commits' author.
	Author *Person `json:"author,omitempty"`

	Issue Issue `json:"issue"`
	Agent Agent `json:"agent"`
	// Project is nil for an issue that has none.
	Project *Project `json:"project,omitempty"`

	Context manifest.Context          `json:"context"`
	Tools   []manifest.ToolDefinition `json:"tools"`
	// Notes is the bundle of instruction files that is copied into the agent's notes if its workingCopy setting is
	// "files". It is not part of the pinned context.
	Notes *manifest.Bundle `json:"notes,omitempty"`
	// Task is the first turn's prompt.
	Task string `json:"task"`
	// Inputs are the issue's documents and attachments, which Task names. The most important come first.
	Inputs []Input `json:"inputs,omitempty"`
	// Secrets are values, besides Token, that must not appear in any event or result.
	Secrets []string `json:"secrets,omitempty"`
}

// Person is a user, as a commit names them.
type Person struct {
	Name  string `json:"name"`
	Email string `json:"email,omitempty"`
}

// Issue is the work that a run is for.
type Issue struct {
	ID         string `json:"id"`
	Identifier string `json:"identifier"`
	Title      string `json:"title"`
	// Folder is where in the repository the agent starts, as a clean relative path. Empty means its top.
	Folder string `json:"folder,omitempty"`
	// BaseRef is where a new branch starts: a branch, tag or commit. Empty means the tip of the target.
	BaseRef string `json:"baseRef,omitempty"`
	// AsOf is set for a replay. It is when the original run started, in Unix milliseconds. The clone's branches and
	// tags are rewound to that time.
	AsOf int64 `json:"asOf,omitempty"`
	// Branch is the branch name that an earlier run chose. When it is empty the runner picks belay/IDENTIFIER, with a
	// suffix if that is taken.
	Branch string `json:"branch,omitempty"`
	// BaseCommit is where Branch started, once an earlier run has reported it.
	BaseCommit string `json:"baseCommit,omitempty"`
	// TargetBranch is the branch that the work is meant for. When it is empty the runner picks BaseRef
	// if that is a branch, else the project's base, else the repository's default branch.
	TargetBranch string `json:"targetBranch,omitempty"`
	// HeadCommit is the last known tip of Branch in the repository.
	HeadCommit string `json:"headCommit,omitempty"`
	Merge      *Merge `json:"merge,omitempty"`
	// OnForge means that the runner must send a ForgeRequest before it uses the repository.
	OnForge bool `json:"onForge,omitempty"`

	// Parent's branch, if the repository has it, is where a new branch starts in place of BaseRef.
	Parent *Related `json:"parent,omitempty"`
	// Blockers' branches are merged before the run, and Children's are offered to the agent.
	Blockers []Related `json:"blockers,omitempty"`
	Children []Related `json:"children,omitempty"`
}

// Related is another issue that has a branch in the same repository.
type Related struct {
	Identifier string `json:"identifier"`
	Branch     string `json:"branch"`
	// MergedAs is the commit that merged the issue's work, if any. After a merge, Branch may have been deleted.
	MergedAs string `json:"mergedAs,omitempty"`
	// Undelivered means that its last run could not push.
	Undelivered bool `json:"undelivered,omitempty"`
}

// Project says where the code is and which commands set it up and check it.
type Project struct {
	ID string `json:"id"`
	// Repository is a path or a git URL. Without one the workspace is a plain folder.
	Repository string `json:"repository,omitempty"`
	BaseBranch string `json:"baseBranch,omitempty"`
	// Setup and Check are the issue's commands if it overrides them, and otherwise the project's.
	Setup string `json:"setup,omitempty"`
	Check string `json:"check,omitempty"`
	// Hosts adds to the agent's Allow.
	Hosts []string `json:"hosts,omitempty"`
	// ShareRegistryTokens gives the agent what otherwise only a setup gets.
	ShareRegistryTokens bool `json:"shareRegistryTokens,omitempty"`
}

// Agent says which program to start, and how.
type Agent struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	// Provider is codex, claude, acp or command.
	Provider enum.Provider `json:"provider"`
	// Command is the argv of a command agent. For another provider it replaces the program's name.
	Command []string `json:"command,omitempty"`
	Model   string   `json:"model,omitempty"`
	BaseURL string   `json:"baseUrl,omitempty"`
	// Env is the agent's environment, with references to secrets replaced by their values.
	Env map[string]string `json:"env,omitempty"`
	// Auth is api_key, direct_key or login.
	Auth enum.AuthMode `json:"auth"`
	// HomeMode is isolated or preconfigured.
	HomeMode       enum.HomeMode `json:"homeMode"`
	SandboxRead    []string      `json:"sandboxRead,omitempty"`
	SandboxWrite   []string      `json:"sandboxWrite,omitempty"`
	TimeoutSeconds int           `json:"timeoutSeconds"`
	SilenceSeconds int           `json:"silenceSeconds"`
	// Network is allowlist if it is empty. Allow lists the agent's hosts.
	Network enum.Network `json:"network,omitempty"`
	Allow   []string     `json:"allow,omitempty"`
	// Effort is the reasoning level, or empty for the program's default.
	Effort enum.Effort `json:"effort,omitempty"`
	// NoRepositoryConfig keeps out the instructions, skills, hooks and settings that the repository has for its agents.
	NoRepositoryConfig bool `json:"noRepositoryConfig,omitempty"`
}
