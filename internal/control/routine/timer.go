package routine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/riverqueue/river"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// A trigger's next time, in its row, is the truth: a firing moves it on in the write that makes the
// issue. Jobs only prompt a look at it, so one that runs twice, late or never does no harm.

const sweepInterval = time.Minute

// alarm is the job for one time of one trigger.
type alarm struct {
	TriggerID string `json:"triggerId"`
	At        int64  `json:"at"`
}

func (alarm) Kind() string { return "routine_alarm" }

// sweep is the job that finds the times whose alarm was lost or is stuck.
type sweep struct{}

func (sweep) Kind() string { return "routine_sweep" }

// Register adds the jobs that fire schedules.
func (s *Service) Register(jobs *store.Jobs) {
	river.AddWorker(jobs.Workers, river.WorkFunc(func(ctx context.Context, job *river.Job[alarm]) error {
		// River may start a job early, or go by another server's clock.
		if early := store.Time(job.Args.At).Sub(s.now()); early > 0 {
			return river.JobSnooze(early)
		}
		return s.fireSchedule(ctx, job.Args.TriggerID)
	}))
	river.AddWorker(jobs.Workers, river.WorkFunc(func(ctx context.Context, _ *river.Job[sweep]) error { return s.FireDue(ctx) }))
	jobs.Every(sweepInterval, sweep{})
}

// FireDue deals with every schedule whose time has come. One that fails does not hold up the others.
func (s *Service) FireDue(ctx context.Context) error {
	ids, err := s.Store.ListDueRoutineTriggers(ctx, s.now().UnixMilli())
	for _, id := range ids {
		if failure := s.fireSchedule(ctx, id); failure != nil && ctx.Err() == nil {
			s.Log.Error("a routine's schedule could not fire", "trigger", id, "error", failure)
			err = errors.Join(err, failure)
		}
	}
	return errors.Join(err, ctx.Err())
}

func (s *Service) fireSchedule(ctx context.Context, triggerID string) error {
	_, err := control.Change(ctx, s.Store, control.System, findTrigger(control.System, triggerID),
		func(ctx context.Context, tx *store.Tx, row db.RoutineTrigger) (struct{}, error) {
			return struct{}{}, s.catchUp(ctx, tx, row)
		})
	if fault.Is(err, fault.NotFound) {
		return nil // deleted since its alarm was set
	}
	return err
}

func (s *Service) catchUp(ctx context.Context, tx *store.Tx, row db.RoutineTrigger) error {
	now := s.now()
	if row.NextRunAt == 0 || row.NextRunAt > now.UnixMilli() {
		return nil
	}
	of, err := tx.GetRoutine(ctx, row.RoutineID)
	if err != nil {
		return err
	}
	times, err := parseSchedule(row.CronExpression, row.Timezone)
	if err != nil {
		return err
	}
	due, missed := times.due(store.Time(row.NextRunAt), now, of.CatchUpPolicy)
	var causes []cause
	for _, at := range due {
		causes = append(causes, cause{source: Cron, triggerID: row.ID, at: at})
	}
	if !missed.IsZero() {
		skipped := cause{
			source: Cron, triggerID: row.ID, at: missed, skip: "no server was running at this time; it stands for any others missed with it",
		}
		if of.CatchUpPolicy == skipMissed {
			causes = append([]cause{skipped}, causes...)
		} else {
			skipped.skip = fmt.Sprintf("more than %d times were missed; this one stands for the rest", maxCatchUp)
			causes = append(causes, skipped)
		}
	}
	for _, c := range causes {
		if _, err := fire(ctx, tx, control.System, &of, c); err != nil {
			return err
		}
	}
	return s.plan(ctx, tx, of, &row, now)
}

// plan saves a trigger with its first time after now, if it is to have one, and sets the alarm.
func (s *Service) plan(ctx context.Context, tx *store.Tx, of db.Routine, row *db.RoutineTrigger, now time.Time) error {
	row.NextRunAt = 0
	if row.Kind == Cron {
		times, err := parseSchedule(row.CronExpression, row.Timezone)
		if err != nil {
			return err
		}
		if next := times.next(now); row.Enabled && of.Status == enum.RoutineActive && !next.IsZero() {
			row.NextRunAt = next.UnixMilli()
			if err := tx.Enqueue(ctx, alarm{TriggerID: row.ID, At: row.NextRunAt},
				&river.InsertOpts{ScheduledAt: time.Now().Add(next.Sub(now))}); err != nil {
				return err
			}
		}
	}
	return tx.SaveRoutineTrigger(ctx, db.SaveRoutineTriggerParams(*row))
}

func (s *Service) planAll(ctx context.Context, tx *store.Tx, of db.Routine) error {
	rows, err := tx.ListRoutineTriggers(ctx, of.ID, "", maxTriggers)
	for i := 0; i < len(rows) && err == nil; i++ {
		err = s.plan(ctx, tx, of, &rows[i], s.now())
	}
	return err
}
