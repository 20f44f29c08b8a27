package run

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
	"github.com/belay/belay/internal/stringx"
	"github.com/belay/belay/internal/wire"
)

// Event is one entry in a run's event log.
type Event struct {
	Seq    int64          `json:"seq" doc:"Counts from 1 in each run, without gaps"`
	At     time.Time      `json:"at"`
	Kind   wire.EventKind `json:"kind" doc:"status, prepared, message, reasoning, output, command, command_result, file_change, tool_call, tool_result, steered, usage, host, error or end"`
	Name   string         `json:"name,omitempty" doc:"The tool, the output's stream, or the kind of file change"`
	CallID string         `json:"callId,omitempty"`
	Failed bool           `json:"failed,omitempty"`
	Text   string         `json:"text,omitempty" doc:"Bytes that are not UTF-8 show as U+FFFD"`
	EventData
}

// EventData is the part of an event that only some kinds have.
type EventData struct {
	Prepared *wire.Prepared `json:"prepared,omitempty"`
	Usage    *wire.Usage    `json:"usage,omitempty"`
	Contact  *wire.Contact  `json:"contact,omitempty"`
	Result   *wire.Result   `json:"result,omitempty"`
}

// Append stores a batch of a run's events, skipping those already stored, and returns the reply to the runner.
// The event that carries the result ends the run in the same transaction. If the server has already given up on the
// run (Facts.GivenUp), late events are still stored and charged for, but do not change its outcome.
func (s *Service) Append(ctx context.Context, runnerID string, batch wire.Events) (ack wire.Ack, err error) {
	if stored, err := s.appendPlain(ctx, runnerID, batch); err != nil {
		return ack, err
	} else if stored {
		return wire.Ack{Seq: batch.Events[len(batch.Events)-1].Seq}, nil
	}
	if err := RequireLease(ctx, s.Store.Queries, runnerID, batch.Lease); err != nil {
		return ack, err
	}
	err = s.change(ctx, batch.RunID, func(ctx context.Context, tx *store.Tx, row db.Run) error {
		facts, err := factsOf(row)
		if err != nil {
			return err
		}
		var result *wire.Result
		var fresh []wire.Event
		for _, event := range batch.Events {
			switch {
			case event.Seq <= row.EventCount:
				continue
			case row.Status != enum.RunRunning && !facts.GivenUp || result != nil:
				return control.NotBound("the run has ended")
			case event.Seq != row.EventCount+1:
				return fault.New(fault.Invalid, "event %d does not follow event %d", event.Seq, row.EventCount)
			}
			if err := storeEvent(ctx, tx, row, event, &facts); err != nil {
				return err
			}
			row.EventCount = event.Seq
			result = event.Result
			fresh = append(fresh, event)
		}
		if err := chargeUsage(ctx, tx, row, fresh, &facts); err != nil {
			return err
		}
		if result == nil && slices.ContainsFunc(fresh, func(event wire.Event) bool { return event.Usage != nil }) {
			// The charge may have stopped the run, and its gateway must know that before it passes on another call.
			charged, err := tx.GetRun(ctx, row.ID)
			if err != nil {
				return err
			}
			ack.Stop = charged.StopReason
		}
		late := facts.GivenUp
		facts.GivenUp = late && result == nil
		ack.Seq, row.Facts = row.EventCount, jsonx.Encode(facts)
		tx.Notify(store.RunTopic(row.ID))
		if err := tx.SetRunFacts(ctx, row.ID, row.EventCount, row.Facts); err != nil || result == nil || late {
			return err
		}
		return finish(ctx, tx, row, *result)
	})
	return ack, err
}

// storeEvent stores an event and acts on it. isPlain must be false for every event that it acts on.
func storeEvent(ctx context.Context, tx *store.Tx, row db.Run, event wire.Event, facts *Facts) error {
	facts.applyEvent(event)
	if event.Kind == wire.EventSteered && !facts.GivenUp {
		if err := recordSteer(ctx, tx, row, event.CallID); err != nil {
			return err
		}
	}
	if event.Contact != nil && event.Contact.Refused && !facts.GivenUp {
		if err := askAboutHost(ctx, tx, row, *facts.Network, *event.Contact); err != nil {
			return err
		}
	}
	if p := event.Prepared; p != nil && p.Branch != "" && !facts.GivenUp && row.WorkMode == enum.ModeStandard {
		if err := tx.SetIssueBranch(ctx, db.SetIssueBranchParams{
			ID: row.IssueID, Branch: &p.Branch, BranchBase: ptr.NonZero(p.BranchBase), TargetBranch: ptr.NonZero(p.TargetBranch),
		}); err != nil {
			return err
		}
	}
	if result := event.Result; result != nil && result.Patch != nil {
		if err := tx.InsertRunPatch(ctx, row.ID, result.Patch.Truncated, stringx.Storable(result.Patch.Text)); err != nil {
			return err
		}
		event.Result = new(*result)
		event.Result.Patch = nil
	}
	return tx.InsertRunEvent(ctx, eventRow(row.ID, event))
}

func eventRow(runID string, event wire.Event) db.InsertRunEventParams {
	return db.InsertRunEventParams{
		RunID: runID, Seq: event.Seq, Kind: stringx.Storable(string(event.Kind)), Name: stringx.Storable(event.Name),
		CallID: stringx.Storable(event.CallID), Failed: event.Failed, Text: event.Text, CreatedAt: event.At.UnixMilli(),
		Data: jsonx.Encode(EventData{Prepared: event.Prepared, Usage: event.Usage, Contact: event.Contact, Result: event.Result}),
	}
}

// applyEvent updates the facts with what the event reports.
func (f *Facts) applyEvent(event wire.Event) {
	if p := event.Prepared; p != nil {
		f.Branch, f.BaseCommit, f.Sandbox = ptr.NonZero(p.Branch), ptr.NonZero(p.BaseCommit), &p.Sandbox
		f.RepositoryConfig = p.RepositoryConfig
		maps.Copy(f.Timings, p.Timings)
	}
	if p := event.Prepared; p != nil && p.Network != "" {
		f.network(p.Network)
	}
	if c := event.Contact; c != nil {
		f.network(c.Mode).Add(*c)
	}
	if event.Usage != nil {
		f.Usage = *event.Usage
	}
	if r := event.Result; r != nil {
		f.setDelivery(*r)
		f.ProviderVersion, f.AgentFailed, f.Quota = r.ProviderVersion, r.AgentFailed, r.Quota
		maps.Copy(f.Timings, r.Timings)
	}
}

// network returns the run's record of hosts, which it starts if need be.
func (f *Facts) network(mode enum.Network) *wire.Network {
	if f.Network == nil {
		f.Network = &wire.Network{Mode: mode, Contacted: []string{}, Refused: []string{}}
	}
	return f.Network
}

// Events returns a page of a run's events, in order. The page starts at p's cursor if p has a cursor. Otherwise it starts
// with the first event whose sequence number is greater than after.
func (s *Service) Events(
	ctx context.Context, actor control.Actor, id string, after int64, p control.PageRequest,
) (page control.Page[Event], err error) {
	row, _, err := find(actor, id)(ctx, s.Store.Queries)
	if err != nil {
		return page, err
	}
	if after, err = p.Number(after); err != nil {
		return page, err
	}
	events, err := s.eventsAfter(ctx, row.ID, after, p.Fetch())
	return control.NewPage(p, events, func(event Event) (Event, string) { return event, control.NumberKey(event.Seq) }), err
}

// Follow streams a run's events: it calls send with the events whose sequence number is greater than after, as they are
// stored. It returns the run once the run has ended, or an error once the actor's token is revoked.
func (s *Service) Follow(ctx context.Context, actor control.Actor, id string, after int64, send func([]Event) error) (Run, error) {
	changed, unsubscribe := s.Store.Subscribe(store.RunTopic(control.CleanID(id)))
	defer unsubscribe()
	for {
		row, _, err := find(actor, id)(ctx, s.Store.Queries)
		if err != nil {
			return Run{}, err
		}
		if err := actor.StillAuthenticated(ctx, s.Store.Queries); err != nil {
			return Run{}, err
		}
		if after < row.EventCount {
			if after, err = s.sendPage(ctx, row, after, send); err != nil {
				return Run{}, err
			}
			if after < row.EventCount {
				continue
			}
		}
		if !live(row.Status) {
			return View(row)
		}
		select {
		case <-changed:
		case <-time.After(Recheck):
		case <-ctx.Done():
			return Run{}, ctx.Err()
		}
	}
}

// sendPage sends one page of the events that the run had when row was read, and returns the last one's sequence number. Later
// events are left out, since they may have been stored after a revocation that the caller has not seen.
func (s *Service) sendPage(ctx context.Context, row db.Run, after int64, send func([]Event) error) (int64, error) {
	events, err := s.eventsAfter(ctx, row.ID, after, min(row.EventCount-after, control.DefaultPageSize))
	if err != nil {
		return after, err
	}
	if len(events) == 0 {
		return after, control.NotFound("run")
	}
	return events[len(events)-1].Seq, send(events)
}

func (s *Service) eventsAfter(ctx context.Context, runID string, after, limit int64) ([]Event, error) {
	rows, err := s.Store.ListRunEvents(ctx, runID, after, limit)
	events := make([]Event, len(rows))
	for i := 0; i < len(rows) && err == nil; i++ {
		row := rows[i]
		events[i] = Event{
			Seq: row.Seq, At: store.Time(row.CreatedAt), Kind: wire.EventKind(row.Kind),
			Name: row.Name, CallID: row.CallID, Failed: row.Failed, Text: string(row.Text),
		}
		events[i].EventData, err = jsonx.Decode[EventData](row.Data)
	}
	return events, err
}
