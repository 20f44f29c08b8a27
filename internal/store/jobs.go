package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/rivermigrate"
)

const (
	jobWorkers = 4
	jobTimeout = time.Minute
	// jobPoll is how often River polls for jobs that other servers enqueued; a job that this process enqueues starts at
	// once. River's default of ten polls a second would cost an idle server 2% of a core.
	jobPoll = 2 * time.Second
)

// QueueOutside is the queue of jobs that call external servers, so that a slow server delays no other kind of job.
const QueueOutside = "outside"

// Jobs holds the workers and periodic jobs for River, the job queue. A job may run twice, so each must be safe to repeat.
type Jobs struct {
	Workers  *river.Workers
	Periodic []*river.PeriodicJob
}

// Every schedules a job to run when a server becomes River's leader, and then at each interval.
func (j *Jobs) Every(interval time.Duration, args river.JobArgs) {
	j.Periodic = append(j.Periodic, river.NewPeriodicJob(river.PeriodicInterval(interval),
		func() (river.JobArgs, *river.InsertOpts) { return args, nil }, &river.PeriodicJobOpts{RunOnStart: true}))
}

// UseJobs sets up the job queue. Call it once, before any write enqueues a job.
func (s *Store) UseJobs(jobs Jobs, log *slog.Logger) (err error) {
	s.jobs, err = river.NewClient(s.jobDriver, &river.Config{
		Workers: jobs.Workers, PeriodicJobs: jobs.Periodic, Logger: slog.New(jobLog{log.Handler()}),
		Queues:   map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: jobWorkers}, QueueOutside: {MaxWorkers: 2 * jobWorkers}},
		PollOnly: true, FetchPollInterval: jobPoll, FetchCooldown: 10 * time.Millisecond,
		JobTimeout: jobTimeout, RescueStuckJobsAfter: 2 * jobTimeout, CompletedJobRetentionPeriod: time.Hour,
	})
	return err
}

// RunJobs runs jobs until ctx ends. If the database is unreachable at the start, it waits for it.
func (s *Store) RunJobs(ctx context.Context, log *slog.Logger) error {
	for ctx.Err() == nil {
		err := s.jobs.Start(ctx)
		switch {
		case err == nil:
			<-s.jobs.Stopped()
			return nil
		case ctx.Err() != nil:
		case IsUnreachable(err) || errors.Is(err, context.DeadlineExceeded):
			log.Warn("background work waits for the database", "error", err)
			select {
			case <-time.After(jobPoll):
			case <-ctx.Done():
			}
		default:
			return fmt.Errorf("start background work: %w", err)
		}
	}
	return nil
}

// Enqueue adds a job as part of the transaction, so the job exists only if that commits.
func (tx *Tx) Enqueue(ctx context.Context, args river.JobArgs, options *river.InsertOpts) error {
	return tx.withSQLTx(ctx, func(sqlTx *sql.Tx) error {
		_, err := tx.jobs.InsertTx(ctx, sqlTx, args, options)
		return err
	})
}

func migrateJobs(ctx context.Context, driver riverdriver.Driver[*sql.Tx]) error {
	migrator, err := rivermigrate.New(driver, &rivermigrate.Config{Logger: slog.New(slog.DiscardHandler)})
	if err == nil {
		_, err = migrator.Migrate(ctx, rivermigrate.DirectionUp, nil)
	}
	if err != nil {
		return fmt.Errorf("migrate the job queue: %w", err)
	}
	return nil
}
