package fleet

import (
	"context"
	"time"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
	"github.com/belay/belay/internal/wire"
)

const (
	// jobStartLimit is how long a job may wait to be sent. An older one has no caller waiting for it, as after a restore,
	// and is never sent.
	jobStartLimit = 30 * time.Second
	jobLifetime   = 7 * 24 * time.Hour
	jobRecheck    = 2 * time.Second
)

// ErrJobLost says that a job's outcome is unknown.
var ErrJobLost = fault.New(fault.Unavailable, "the runner went away before it answered; try again")

// jobReply is a job's outcome, as it is stored.
type jobReply struct {
	Result wire.JobResult `json:"result"`
	Error  *fault.Error   `json:"error,omitempty"`
}

// Ask sends a job to a host, at most once, and waits for the result. The job goes through the database, since the host may
// be connected to another server.
func (s *Service) Ask(ctx context.Context, holder string, job wire.Job) (none wire.JobResult, err error) {
	changed, unsubscribe := s.Store.Subscribe(store.TopicJobs)
	defer unsubscribe()
	id, began := store.NewID(), time.Now()
	if err := s.Store.Write(ctx, store.NoCompany, func(ctx context.Context, tx *store.Tx) error {
		tx.Notify(store.TopicJobs)
		return tx.InsertRunnerJob(ctx, db.InsertRunnerJobParams{ID: id, HostID: holder, CreatedAt: tx.Now, Request: jsonx.Encode(job)})
	}); err != nil {
		return none, err
	}
	defer func() {
		// If this fails, a later job deletes the row once it is old.
		_ = s.Store.Write(context.WithoutCancel(ctx), store.NoCompany, func(ctx context.Context, tx *store.Tx) error {
			return tx.DeleteRunnerJob(ctx, id, tx.Now-jobLifetime.Milliseconds())
		})
	}()
	for {
		// Read the host before the job, so that a reply stored just before the host disconnected is not missed.
		host, hostErr := s.Store.GetHost(ctx, holder)
		row, err := s.Store.GetRunnerJob(ctx, id)
		switch {
		case err != nil:
			return none, err
		case row.Reply != "":
			reply, err := jsonx.Decode[jobReply](row.Reply)
			if reply.Error != nil {
				return none, reply.Error
			}
			return reply.Result, err
		case row.LinkID == "" && time.Since(began) > jobStartLimit, row.LinkID != "" && (hostErr != nil || row.LinkID != host.LinkID):
			return none, ErrJobLost
		case row.LinkID != "" && statusOf(host) == HostOffline:
			return none, ErrJobLost
		}
		select {
		case <-changed:
		case <-time.After(jobRecheck):
		case <-ctx.Done():
			return none, ctx.Err()
		}
	}
}

// TakeJobs calls send for each job that is queued for the host, and marks it as sent so that no other connection gets it.
func (s *Service) TakeJobs(ctx context.Context, h *HostSession, send func(id string, job wire.Job)) error {
	rows, err := s.Store.ListUnsentRunnerJobs(ctx, h.Holder, store.Now()-jobStartLimit.Milliseconds())
	if err != nil {
		return err
	}
	for _, row := range rows {
		job, err := jsonx.Decode[wire.Job](row.Request)
		if err != nil {
			return err
		}
		var taken int64
		if err := s.Store.Write(ctx, store.NoCompany, func(ctx context.Context, tx *store.Tx) (err error) {
			taken, err = tx.SendRunnerJob(ctx, row.ID, h.id)
			return err
		}); err != nil {
			return err
		}
		if taken > 0 {
			send(row.ID, job)
		}
	}
	return nil
}

// AnswerJob stores a job's outcome for whoever asked.
func (s *Service) AnswerJob(ctx context.Context, id string, result wire.JobResult, failure *fault.Error) error {
	return s.Store.Write(ctx, store.NoCompany, func(ctx context.Context, tx *store.Tx) error {
		tx.Notify(store.TopicJobs)
		return tx.AnswerRunnerJob(ctx, id, jsonx.Encode(jobReply{result, failure}))
	})
}

// TakingJobs returns the ids of those hosts that support jobs and have the labels.
func TakingJobs(hosts []db.RunnerHost, labels map[string]string) (holders []string) {
	for _, host := range hosts {
		description, err := jsonx.Decode[Description](host.Description)
		if err == nil && description.TakesJobs && description.Serves(labels) {
			holders = append(holders, host.ID)
		}
	}
	return holders
}
