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
	Item item `json:"item"`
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
	Success      bool       `json:"success"`
	ContentItems []textPart `json:"contentItems"`
}
