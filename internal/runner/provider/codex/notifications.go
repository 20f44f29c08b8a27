package codex

import "encoding/json"

// The notifications and requests that Codex sends to Belay, with only the fields that Belay reads.

const (
	methodTurnCompleted = "turn/completed"
	methodToolCall      = "item/tool/call"
)

type turnParams struct {
	ThreadID string    `json:"threadId"`
	Turn     turnState `json:"turn"`
}

type turnState struct {
	ID     string     `json:"id"`
	Status string     `json:"status"`
	Error  *turnError `json:"error"`
}

type errorParams struct {
	Error turnError `json:"error"`
}

type turnError struct {
	Message string    `json:"message"`
	Details string    `json:"additionalDetails"`
	Info    errorInfo `json:"codexErrorInfo"`
}

type itemParams struct {
	ThreadID string `json:"threadId"`
	Item     item   `json:"item"`
}

// item is one step of a turn. Its type says which fields are set.
type item struct {
	Type   string `json:"type"`
	ID     string `json:"id"`
	Status string `json:"status"`

	// ClientID is the id that Belay gave to a steered message.
	ClientID string `json:"clientId"`

	Text    string   `json:"text"`
	Summary []string `json:"summary"`

	Command string `json:"command"`
	Actions []struct {
		Type    string `json:"type"`
		Command string `json:"command"`
	} `json:"commandActions"`
	Output   string `json:"aggregatedOutput"`
	ExitCode int    `json:"exitCode"`

	Changes []fileChange `json:"changes"`

	// Questions are those of a message from Codex's own tool for asking.
	Questions []struct {
		Title   string   `json:"title"`
		Options []string `json:"options"`
	} `json:"questions"`

	ownCall
}

// ownCall has the fields of the items for Codex's other tools.
type ownCall struct {
	Server    string          `json:"server"`
	Tool      string          `json:"tool"`
	Arguments json.RawMessage `json:"arguments"`
	Result    json.RawMessage `json:"result"`
	Error     struct {
		Message string `json:"message"`
	} `json:"error"`
	Query  string `json:"query"`
	Path   string `json:"path"`
	Millis int64  `json:"durationMs"`
	// Activity is what became of the sub-agent with the name AgentPath.
	Activity  string `json:"kind"`
	AgentPath string `json:"agentPath"`
}

// warningParams has a message, or else a summary and its details.
type warningParams struct {
	Message string `json:"message"`
	Summary string `json:"summary"`
	Details string `json:"details"`
}

type serverStatusParams struct {
	Name   string `json:"name"`
	Status string `json:"status"`
	Error  string `json:"error"`
}

type hookParams struct {
	Run struct {
		Event   string `json:"eventName"`
		Source  string `json:"sourcePath"`
		Status  string `json:"status"`
		Entries []struct {
			Text string `json:"text"`
		} `json:"entries"`
	} `json:"run"`
}

type elicitationParams struct {
	Meta struct {
		// ApprovalKind is set if Codex itself asks whether a tool may run.
		ApprovalKind string `json:"codex_approval_kind"`
	} `json:"_meta"`
}

// approval answers a request of Codex's with a decision, or an elicitation with an action.
type approval struct {
	Decision string `json:"decision,omitempty"`
	Action   string `json:"action,omitempty"`
}

type userInputParams struct {
	ItemID    string `json:"itemId"`
	Questions []struct {
		ID       string `json:"id"`
		Question string `json:"question"`
		Options  []struct {
			Label string `json:"label"`
		} `json:"options"`
	} `json:"questions"`
}

type userInputResult struct {
	Answers map[string]userAnswer `json:"answers"`
}

type userAnswer struct {
	Answers []string `json:"answers"`
}

type fileChange struct {
	Path string `json:"path"`
	Kind struct {
		Type     string `json:"type"`
		MovePath string `json:"move_path"`
	} `json:"kind"`
}

type usageParams struct {
	ThreadID string `json:"threadId"`
	Usage    struct {
		Total tokenCounts `json:"total"`
		Last  tokenCounts `json:"last"`
	} `json:"tokenUsage"`
}

type tokenCounts struct {
	Input       int64 `json:"inputTokens"`
	CachedInput int64 `json:"cachedInputTokens"`
	CacheWrite  int64 `json:"cacheWriteInputTokens"`
	Output      int64 `json:"outputTokens"`
	Reasoning   int64 `json:"reasoningOutputTokens"`
}

type rateLimitsParams struct {
	Limits struct {
		Primary   rateWindow `json:"primary"`
		Secondary rateWindow `json:"secondary"`
	} `json:"rateLimits"`
}

type rateWindow struct {
	UsedPercent float64 `json:"usedPercent"`
	// ResetsAt is in Unix seconds.
	ResetsAt int64 `json:"resetsAt"`
}

type toolCallParams struct {
	CallID    string          `json:"callId"`
	Tool      string          `json:"tool"`
	Arguments json.RawMessage `json:"arguments"`
}

type toolCallResult struct {
	Success      bool        `json:"success"`
	ContentItems []inputPart `json:"contentItems"`
}
