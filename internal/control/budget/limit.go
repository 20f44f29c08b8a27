package budget

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/belay/belay/internal/control/spend"
)

// maxLimit is small enough for any language to read it exactly as a JSON number.
const maxLimit = 1e15

// Limit is a field of a patch that can be omitted, set to a number, or removed with null.
type Limit struct {
	Given bool
	Value *int64
}

func (l Limit) apply(to *sql.NullInt64) {
	if l.Value != nil {
		*to = sql.NullInt64{Int64: *l.Value, Valid: true}
	} else if l.Given {
		*to = sql.NullInt64{}
	}
}

// UnmarshalJSON notes that the field was given.
func (l *Limit) UnmarshalJSON(data []byte) error {
	l.Given = true
	return json.Unmarshal(data, &l.Value)
}

// MarshalJSON writes the value; tag the field omitzero.
func (l Limit) MarshalJSON() ([]byte, error) { return json.Marshal(l.Value) }

// Schema describes the field in OpenAPI.
func (Limit) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{Type: huma.TypeInteger, Nullable: true, Minimum: new(0.0), Maximum: new(maxLimit)}
}

func limitValue(limit sql.NullInt64) *int64 {
	if !limit.Valid {
		return nil
	}
	return &limit.Int64
}

// reached reports whether at least percent of a limit is spent.
func reached(limit sql.NullInt64, spent, percent int64) bool {
	return limit.Valid && spent >= (limit.Int64*percent+99)/100
}

// bounds returns the start and end, in Unix milliseconds, of the UTC period that holds now. Both are 0 for the period "total".
func bounds(period string, now int64) (start, end int64) {
	day := time.UnixMilli(spend.Day(now)).UTC()
	switch period {
	case "day":
		return day.UnixMilli(), day.AddDate(0, 0, 1).UnixMilli()
	case "week":
		monday := day.AddDate(0, 0, -(int(day.Weekday())+6)%7)
		return monday.UnixMilli(), monday.AddDate(0, 0, 7).UnixMilli()
	case "month":
		first := day.AddDate(0, 0, 1-day.Day())
		return first.UnixMilli(), first.AddDate(0, 1, 0).UnixMilli()
	}
	return 0, 0
}

// InWords says how much of each limit is spent.
func (b Budget) InWords() string {
	var parts []string
	if b.LimitTokens != nil {
		parts = append(parts, fmt.Sprintf("%d of %d tokens", b.Spent.Tokens, *b.LimitTokens))
	}
	if b.LimitRuns != nil {
		parts = append(parts, fmt.Sprintf("%d of %d runs", b.Spent.Runs, *b.LimitRuns))
	}
	if b.LimitCostMicros != nil {
		spent := b.Spent.InWords()
		if spent == "" {
			spent = "nothing"
		}
		parts = append(parts, spent+" of "+spend.Dollars(*b.LimitCostMicros))
	}
	return strings.Join(parts, ", ")
}

// Remedy says, in words, when the work that an exhausted budget is blocking will resume.
func (b Budget) Remedy() string {
	if b.ResetsAt == nil {
		return "when the budget is raised or removed"
	}
	return "from " + b.ResetsAt.UTC().Format(time.DateOnly) + " (UTC), or when the budget is raised or removed"
}
