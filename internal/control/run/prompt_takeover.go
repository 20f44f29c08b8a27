package run

import (
	"context"
	"slices"
	"strings"

	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/store/db"
	"github.com/belay/belay/internal/stringx"
	"github.com/belay/belay/internal/wire"
)

// The limits on the summary of another model's work.
const (
	briefSteps     = 30
	briefStepBytes = 1000
)

var stepLabels = map[wire.EventKind]string{
	wire.EventMessage: "said", wire.EventCommand: "ran", wire.EventFileChange: "changed", wire.EventOutput: "printed",
}

// briefTakeover returns the prompt sections that sum up what other models or agents have done in the runs that this one
// continues, since their conversation is not this run's. Only the steps of the reached runs are shown.
func briefTakeover(ctx context.Context, q *db.Queries, row db.Run, all, reached []db.Run) ([]string, error) {
	own, err := jsonx.Decode[attempts](row.Tries)
	if err != nil {
		return nil, err
	}
	var steps []string
	var takesOver bool
	for i, earlier := range all {
		theirs, err := jsonx.Decode[attempts](earlier.Tries)
		if err != nil {
			return nil, err
		}
		if theirs.Takeover.By == own.Takeover.By {
			continue
		}
		takesOver = true
		if i >= len(reached) || len(steps) == briefSteps {
			break
		}
		events, err := q.ListLastRunSteps(ctx, earlier.ID, int64(briefSteps-len(steps)))
		if err != nil {
			return nil, err
		}
		for _, event := range events {
			text := stringx.Clip(stringx.Storable(string(event.Text)), briefStepBytes)
			steps = append(steps, stepLabels[wire.EventKind(event.Kind)]+": "+strings.TrimSpace(text))
		}
	}
	if !takesOver {
		return nil, nil
	}
	sections := []string{
		"## You take over", "Another model had this task until its vendor refused more work. " +
			"Look at what is in your working directory and its history, and go on from there. Do not start again.",
	}
	if len(steps) > 0 {
		slices.Reverse(steps)
		sections = append(sections, "Its last steps, oldest first:\n\n"+stringx.Fence(strings.Join(steps, "\n")))
	}
	return sections, nil
}
