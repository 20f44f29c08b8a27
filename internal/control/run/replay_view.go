package run

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// Replay is a repetition of a run, with the results of its trials so far.
type Replay struct {
	ID        string `json:"id"`
	CompanyID string `json:"companyId"`
	ReplayTerms
	Withheld  []string  `json:"withheld" doc:"The agent's variables whose secrets the trials go without, since the replay is not live"`
	Original  Summary   `json:"original"`
	Trials    []Summary `json:"trials"`
	Controls  []Summary `json:"controls" doc:"With control, one for each trial, in the same order"`
	Finished  bool      `json:"finished" doc:"No trial or control is live"`
	CreatedAt time.Time `json:"createdAt"`
}

// InWords summarizes the verdicts. It compares each trial with its control, or with the original run if there are no controls.
func (r Replay) InWords() string {
	var passed, judged, better, worse, same int
	for i, trial := range r.Trials {
		base := r.Original
		if r.Control {
			base = r.Controls[i]
		}
		if trial.Verdict == VerdictNone {
			continue
		}
		judged++
		if trial.Verdict == VerdictPassed {
			passed++
		}
		switch base.Verdict {
		case VerdictNone:
		case trial.Verdict:
			same++
		case VerdictFailed:
			better++
		default:
			worse++
		}
	}
	if judged == 0 {
		return "No check judged a trial, so there is no verdict."
	}
	words := fmt.Sprintf("Passed: %d of %d.", passed, len(r.Trials))
	if better+worse+same == 0 {
		return words
	}
	against := "the original"
	if r.Control {
		against = "their controls"
	}
	return fmt.Sprintf("%s Against %s: %d better, %d worse, %d the same.", words, against, better, worse, same)
}

type storedTerms struct {
	ReplayTerms
	Withheld []string `json:"withheld,omitempty"`
}

// GetReplay returns a replay with its trials.
func (s *Service) GetReplay(ctx context.Context, actor control.Actor, id string) (Replay, error) {
	row, err := s.Store.GetReplay(ctx, control.CleanID(id))
	if err := actor.VisibleInReach(ctx, s.Store.Queries, "replay", row, row.CompanyID, err); err != nil {
		return Replay{}, err
	}
	return viewReplay(ctx, s.Store.Queries, row)
}

// Replays returns a run's replays, oldest first.
func (s *Service) Replays(ctx context.Context, actor control.Actor, runID string, p control.PageRequest) (control.Page[Replay], error) {
	row, _, err := find(actor, runID)(ctx, s.Store.Queries)
	if err != nil {
		return control.Page[Replay]{}, err
	}
	query := control.MapRows(s.Store.ListReplays, func(row db.Replay) (Replay, error) { return viewReplay(ctx, s.Store.Queries, row) })
	return control.ListOf(ctx, row.ID, p, query, func(replay Replay) (Replay, string) { return replay, replay.ID })
}

func viewReplay(ctx context.Context, q *db.Queries, row db.Replay) (Replay, error) {
	terms, err := jsonx.Decode[storedTerms](row.Terms)
	if err != nil {
		return Replay{}, err
	}
	original, err := q.GetRun(ctx, row.RunID)
	if err != nil {
		return Replay{}, err
	}
	trials, err := q.ListReplayRuns(ctx, &row.ID)
	if err != nil {
		return Replay{}, err
	}
	replay := Replay{
		ID: row.ID, CompanyID: row.CompanyID, ReplayTerms: terms.ReplayTerms,
		Withheld: append([]string{}, terms.Withheld...), Controls: []Summary{},
		Finished: !slices.ContainsFunc(trials, func(trial db.Run) bool { return live(trial.Status) }), CreatedAt: store.Time(row.CreatedAt),
	}
	for i, run := range append([]db.Run{original}, trials...) {
		summary, err := summarize(ctx, q, run)
		if err != nil {
			return Replay{}, err
		}
		if summary.Check != nil {
			summary.Check.Output = ""
		}
		switch {
		case i == 0:
			replay.Original = summary
		case run.ReplayControl:
			replay.Controls = append(replay.Controls, summary)
		default:
			replay.Trials = append(replay.Trials, summary)
		}
	}
	return replay, nil
}
