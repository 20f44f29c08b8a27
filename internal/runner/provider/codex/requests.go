package codex

import "github.com/belay/belay/internal/manifest"

// The requests that Belay sends to Codex, and the parts of each result that it reads. `codex app-server
// generate-json-schema --experimental` prints the full protocol.

type initializeParams struct {
	ClientInfo   clientInfo   `json:"clientInfo"`
	Capabilities capabilities `json:"capabilities"`
}

type clientInfo struct {
	Name    string `json:"name"`
	Version string `json:"version"`
}

type capabilities struct {
	ExperimentalAPI bool `json:"experimentalApi"`
}

type initializeResult struct {
	UserAgent string `json:"userAgent"`
}

type loginParams struct {
	Type   string `json:"type"`
	APIKey string `json:"apiKey"`
}

type skillRootsParams struct {
	ExtraRoots []string `json:"extraRoots"`
}

type skillsListParams struct {
	Cwds        []string `json:"cwds"`
	ForceReload bool     `json:"forceReload"`
}

type skillsListResult struct {
	Data []struct {
		Skills []skillInfo `json:"skills"`
		Errors []struct {
			Path    string `json:"path"`
			Message string `json:"message"`
		} `json:"errors"`
	} `json:"data"`
}

type skillInfo struct {
	Name    string `json:"name"`
	Path    string `json:"path"`
	Scope   string `json:"scope"`
	Enabled bool   `json:"enabled"`
}

type threadStartParams struct {
	Cwd                   string        `json:"cwd"`
	ApprovalPolicy        string        `json:"approvalPolicy"`
	Sandbox               string        `json:"sandbox"`
	DeveloperInstructions string        `json:"developerInstructions,omitempty"`
	DynamicTools          []dynamicTool `json:"dynamicTools,omitempty"`
	Config                threadConfig  `json:"config"`
	// These two are for thread/resume.
	ThreadID     string `json:"threadId,omitempty"`
	ExcludeTurns bool   `json:"excludeTurns,omitempty"`
}

type dynamicTool struct {
	Type string `json:"type"`
	manifest.ToolDefinition
}

type threadConfig struct {
	Skills      []skillSetting `json:"skills.config,omitempty"`
	OutputLimit int            `json:"tool_output_token_limit"`
	// TrustHooks runs hooks that nobody has approved in Codex itself.
	TrustHooks bool `json:"bypass_hook_trust,omitempty"`
}

type configReadParams struct {
	Cwd string `json:"cwd"`
}

type configReadResult struct {
	Config struct {
		DeveloperInstructions string `json:"developer_instructions"`
		OutputLimit           int    `json:"tool_output_token_limit"`
	} `json:"config"`
}

type skillSetting struct {
	Path    string `json:"path"`
	Enabled bool   `json:"enabled"`
}

type threadStartResult struct {
	Thread struct {
		ID string `json:"id"`
	} `json:"thread"`
	Model string `json:"model"`
}

type turnStartParams struct {
	ThreadID string      `json:"threadId"`
	Input    []inputPart `json:"input"`
}

// inputPart is a part of a prompt or of a tool's result. Its type says which field is set.
type inputPart struct {
	Type     string `json:"type"`
	Text     string `json:"text,omitempty"`
	Path     string `json:"path,omitempty"`
	ImageURL string `json:"imageUrl,omitempty"`
}

type turnStartResult struct {
	Turn turnState `json:"turn"`
}

type turnSteerParams struct {
	turnStartParams
	TurnID    string `json:"expectedTurnId"`
	MessageID string `json:"clientUserMessageId"`
}

type turnInterruptParams struct {
	ThreadID string `json:"threadId"`
	TurnID   string `json:"turnId"`
}
