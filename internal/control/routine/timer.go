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

// The source of truth for a schedule is NextRunAt in the trigger's row, which is advanced in the same transaction that
// creates the issue. The jobs in this file only check whether it is due, so a job that runs twice, late or never does no
// harm.

const sweepInterval = time.Minute

// fireArgs is the job that fires one trigger at one scheduled time.
type fireArgs struct {
	TriggerID string `json:"triggerId"`
	At        int64  `json:"at"`
}

func (fireArgs) Kind() string { return "routine_alarm" }

// sweepArgs is the periodic job that fires the due triggers whose own job was lost or is stuck.
type sweepArgs struct{}

func (sweepArgs) Kind() string { return "routine_sweep" }

// Register adds the jobs that fire schedules.
func (s *Service) Register(jobs *store.Jobs) {
	river.AddWorker(jobs.Workers, river.WorkFunc(func(ctx context.Context, job *river.Job[fireArgs]) error {
		// River may start the job early, or by the clock of another server, so wait until it is due by ours.
		if early := store.Time(job.Args.At).Sub(s.now()); early > 0 {
			return river.JobSnooze(early)
		}
		return s.fireSchedule(ctx, job.Args.TriggerID)
	}))
	river.AddWorker(jobs.Workers, river.WorkFunc(func(ctx context.Context, _ *river.Job[sweepArgs]) error { return s.FireDue(ctx) }))
	jobs.Every(sweepInterval, sweepArgs{})
}

// FireDue fires every schedule that is due. If one fails, the others still fire.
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
		return nil // the trigger was deleted after its job was queued
	}
	return err
}

// catchUp fires a cron trigger for the times that are due, records one skipped firing for any that were missed, and
// schedules the next.
func (s *Service) catchUp(ctx context.Context, tx *store.Tx, row db.RoutineTrigger) error {
	now := s.now()
	if row.NextRunAt == 0 || row.NextRunAt > now.UnixMilli() {
		return nil
	}
	routine, err := tx.GetRoutine(ctx, row.RoutineID)
	if err != nil {
		return err
	}
	times, err := parseSchedule(row.CronExpression, row.Timezone)
	if err != nil {
		return err
	}
	due, missed := times.due(store.Time(row.NextRunAt), now, routine.CatchUpPolicy)
	var causes []firingCause
	for _, at := range due {
		causes = append(causes, firingCause{source: Cron, triggerID: row.ID, at: at})
	}
	if !missed.IsZero() {
		skipped := firingCause{
			source: Cron, triggerID: row.ID, at: missed, skip: "no server was running at this time; it stands for any others missed with it",
		}
		if routine.CatchUpPolicy == skipMissed {
			causes = append([]firingCause{skipped}, causes...)
		} else {
			skipped.skip = fmt.Sprintf("more than %d times were missed; this one stands for the rest", maxCatchUp)
			causes = append(causes, skipped)
		}
	}
	for _, c := range causes {
		if _, err := fire(ctx, tx, control.System, &routine, c); err != nil {
			return err
		}
	}
	return s.scheduleNext(ctx, tx, routine, &row, now)
}

// scheduleNext saves a trigger. For an enabled cron trigger of an active routine, it sets NextRunAt to the first scheduled
// time after now and queues a job for that time. Otherwise it clears NextRunAt.
func (s *Service) scheduleNext(ctx context.Context, tx *store.Tx, routine db.Routine, row *db.RoutineTrigger, now time.Time) error {
	row.NextRunAt = 0
	if row.Kind == Cron {
		times, err := parseSchedule(row.CronExpression, row.Timezone)
		if err != nil {
			return err
		}
		if next := times.next(now); row.Enabled && routine.Status == enum.RoutineActive && !next.IsZero() {
			row.NextRunAt = next.UnixMilli()
			if err := tx.Enqueue(ctx, fireArgs{TriggerID: row.ID, At: row.NextRunAt},
				&river.InsertOpts{ScheduledAt: time.Now().Add(next.Sub(now))}); err != nil {
				return err
			}
		}
	}
	return tx.SaveRoutineTrigger(ctx, db.SaveRoutineTriggerParams(*row))
}

func (s *Service) rescheduleTriggers(ctx context.Context, tx *store.Tx, routine db.Routine) error {
	rows, err := tx.ListRoutineTriggers(ctx, routine.ID, "", maxTriggers)
	for i := 0; i < len(rows) && err == nil; i++ {
		err = s.scheduleNext(ctx, tx, routine, &rows[i], s.now())
	}
	return err
}
