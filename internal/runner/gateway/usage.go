package gateway

import (
	"encoding/json"
	"net/http"
	"strings"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/wire"
)

const (
	maxUsageBytes = 4 << 10
	// maxCount is far above the usage of any real run, and low enough that sums and prices cannot overflow.
	maxCount = 1e12
)

type usageBody struct {
	wire.Usage
	Model string `json:"model"`
}

func (g *Gateway) usage(w http.ResponseWriter, r *http.Request) {
	var body usageBody
	decoder := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxUsageBytes))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&body)
	if err != nil {
		err = fault.New(fault.Invalid,
			`cannot read the usage (%s); send the run's totals as whole numbers, as in {"inputTokens": 900, "outputTokens": 40}`,
			strings.TrimPrefix(err.Error(), "json: "))
	} else if err = checkUsage(body.Usage); err == nil {
		err = g.config.Usage(body.Model, body.Usage)
	}
	if err != nil {
		refuse(w, err)
		return
	}
	w.WriteHeader(http.StatusNoContent)
}

func checkUsage(u wire.Usage) error {
	counts := []int64{
		u.InputTokens, u.CachedInputTokens, u.CacheWriteTokens, u.OutputTokens, u.ReasoningTokens, u.ReportedCostMicros,
	}
	for _, count := range counts {
		if count < 0 || count > maxCount {
			return fault.New(fault.Invalid, "each count must be from 0 to %d", int64(maxCount))
		}
	}
	switch {
	case u.CachedInputTokens+u.CacheWriteTokens > u.InputTokens:
		return fault.New(fault.Invalid, "cachedInputTokens and cacheWriteTokens are parts of inputTokens; add them to it")
	case u.ReasoningTokens > u.OutputTokens:
		return fault.New(fault.Invalid, "reasoningTokens is a part of outputTokens; add it to that")
	}
	return nil
}
