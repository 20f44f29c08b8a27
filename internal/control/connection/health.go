package connection

import (
	"context"
	"errors"
	"time"

	"github.com/riverqueue/river"
	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/internal/connector"
	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/notice"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
	"github.com/belay/belay/internal/stringx"
)

const (
	checkLimit = 45 * time.Second
	// An unhealthy connection is checked again after firstRecheck, and the delay doubles up to lastRecheck. A healthy remote
	// connection is checked every lastRecheck.
	firstRecheck = 20 * time.Second
	lastRecheck  = 15 * time.Minute

	maxReasonBytes = 1000
)

// probeResult is the result of a health check: the service's tools, or the error.
type probeResult struct {
	catalog *connector.Catalog
	failure error
	// oneCall is true if the failure came from a tool call rather than a health check. Such a failure is recorded as the
	// health reason and makes the next check happen sooner, but does not mark the connection unhealthy.
	oneCall bool
}

// probe checks a connection's health by listing its tools with one owner's credential. It returns nil if the connection is
// not active and enabled.
func (s *Service) probe(ctx context.Context, row db.Connection, owner string, withoutCredential bool) *probeResult {
	return (&Session{service: s, row: row, owner: owner, withoutCredential: withoutCredential}).probe(ctx)
}

func (sess *Session) probe(ctx context.Context) *probeResult {
	var err error
	if sess.config, err = jsonx.Decode[Config](sess.row.Config); err == nil && !sess.config.usable() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, checkLimit)
	defer cancel()
	if sess.config.IsVoice() {
		return sess.probeVoice(ctx)
	}
	catalog, err := sess.catalog(ctx, true)
	if errors.Is(err, context.DeadlineExceeded) {
		err = fault.New(fault.ConnectionTimeout, "it did not list its tools within %v", checkLimit)
	}
	return &probeResult{catalog: sess.masked(catalog), failure: err}
}

// probeOwner chooses whose credential a health check uses. A person's credential is used only when that person asks for the check.
func (s *Service) probeOwner(ctx context.Context, row db.Connection, actor control.Actor) string {
	switch config, _ := s.configOf(row.ID, row.Config); config.CredentialPolicy {
	case PerUser:
		return actor.UserID
	case PerAgent:
		if credentials, _ := s.Store.ListCredentials(ctx, row.ID); len(credentials) > 0 {
			return credentials[0].Owner
		}
	}
	return ""
}

// recordProbe stores a probe's result: the connection's health, and its tools.
func (s *Service) recordProbe(ctx context.Context, tx *store.Tx, row *db.Connection, outcome probeResult) error {
	config, err := jsonx.Decode[Config](row.Config)
	if err != nil {
		return err
	}
	row.CheckedAt = tx.Now
	switch {
	case outcome.failure == nil:
		row.Health, row.HealthReason, row.FailedChecks = enum.HealthHealthy, "", 0
		err = s.recordTools(ctx, tx, row, config, outcome.catalog)
		if err == nil && config.IsVoice() {
			err = notice.Clear(ctx, tx, CallUnauthorized.SubjectID(row.ID), notice.CallFailed)
		}
	case outcome.oneCall:
		row.HealthReason = reasonOf(outcome.failure)
	case isOwnerCredentialError(config, outcome.failure) && row.Listed:
		// One owner's bad credential must not mark the connection unhealthy for the other owners. In fact, a rejected
		// credential proves that the service is reachable.
		if fault.Is(outcome.failure, fault.CredentialRejected) {
			row.Health, row.HealthReason, row.FailedChecks = enum.HealthHealthy, "", 0
		} else if row.HealthReason != "" {
			row.FailedChecks++ // still failing, so back off further
		}
	case fault.Is(outcome.failure, fault.CredentialMissing):
		row.Health, row.HealthReason = enum.HealthUnknown, reasonOf(outcome.failure)
	default:
		row.Health, row.HealthReason, row.FailedChecks = enum.HealthUnhealthy, reasonOf(outcome.failure), row.FailedChecks+1
	}
	if err != nil {
		return err
	}
	return tx.SaveConnection(ctx, db.SaveConnectionParams(*row))
}

func isOwnerCredentialError(config Config, err error) bool {
	return config.CredentialPolicy != Shared && (fault.Is(err, fault.CredentialMissing) || fault.Is(err, fault.CredentialRejected))
}

func reasonOf(err error) string {
	coded := fault.From(err)
	return stringx.Clip(stringx.Storable(string(coded.Code)+": "+coded.Message), maxReasonBytes)
}

// saveProbe is recordProbe in its own transaction. It drops the result if the connection has changed since the probe.
func (s *Service) saveProbe(ctx context.Context, probed db.Connection, outcome probeResult) error {
	return s.Store.Write(context.WithoutCancel(ctx), probed.CompanyID, func(ctx context.Context, tx *store.Tx) error {
		row, err := tx.GetConnection(ctx, probed.ID)
		if store.IsNoRows(err) || err == nil && row.Generation != probed.Generation {
			return nil
		}
		if err != nil {
			return err
		}
		return s.recordProbe(ctx, tx, &row, outcome)
	})
}

// Refresh runs a connection's health check immediately, which also updates its list of tools.
func (s *Service) Refresh(ctx context.Context, actor control.Actor, id string) (Connection, error) {
	before, _, err := findConnection(actor, id)(ctx, s.Store.Queries)
	if err != nil {
		return Connection{}, err
	}
	outcome := s.probe(ctx, before, s.probeOwner(ctx, before, actor), false)
	return control.Change(ctx, s.Store, actor, findConnection(actor, id),
		func(ctx context.Context, tx *store.Tx, row db.Connection) (Connection, error) {
			if outcome != nil && row.Generation == before.Generation {
				if err := s.recordProbe(ctx, tx, &row, *outcome); err != nil {
					return Connection{}, err
				}
			}
			if err := recordConnection(ctx, tx, actor, row, "refreshed", nil); err != nil {
				return Connection{}, err
			}
			return viewConnection(actor, row)
		})
}

// ConnectorChanged closes the sessions of a connector's connections, and checks their health with the new release.
func (s *Service) ConnectorChanged(ctx context.Context, connectorID string) {
	rows, err := s.Store.ListConnectorConnections(ctx, &connectorID)
	for _, row := range rows {
		s.retire(ctx, row)
	}
	if err := errors.Join(err, s.check(ctx, rows)); err != nil && ctx.Err() == nil {
		s.Log.Warn("could not check a connector's connections", "connector", connectorID, "error", err)
	}
}

func (s *Service) check(ctx context.Context, rows []db.Connection) error {
	var group errgroup.Group
	group.SetLimit(8)
	for _, row := range rows {
		group.Go(func() error {
			if outcome := s.probe(ctx, row, s.probeOwner(ctx, row, control.System), false); outcome != nil && ctx.Err() == nil {
				return s.saveProbe(ctx, row, *outcome)
			}
			return nil
		})
	}
	return group.Wait()
}

// CheckDue runs the health checks that are due. It skips healthy local connectors, which are checked whenever they start.
func (s *Service) CheckDue(ctx context.Context, now time.Time) error {
	rows, err := s.Store.ListConnectionsCheckedBefore(ctx, now.Add(-firstRecheck).UnixMilli())
	var due []db.Connection
	for _, row := range rows {
		wait := lastRecheck
		failing := row.Health != enum.HealthUnknown && row.HealthReason != ""
		if failing {
			wait = min(firstRecheck<<min(max(row.FailedChecks-1, 0), 10), lastRecheck)
		}
		if now.Sub(store.Time(row.CheckedAt)) >= wait && (failing || row.Health == enum.HealthUnknown || row.ConnectorID == nil) {
			due = append(due, row)
		}
	}
	return errors.Join(err, s.check(ctx, due))
}

type checkArgs struct{}

func (checkArgs) Kind() string { return "connection_checks" }

// InsertOpts turns retries off, since the job runs again shortly anyway.
func (checkArgs) InsertOpts() river.InsertOpts {
	return river.InsertOpts{MaxAttempts: 1, Queue: store.QueueOutside}
}

// Schedule adds the periodic checks.
func (s *Service) Schedule(jobs *store.Jobs) {
	river.AddWorker(jobs.Workers, river.WorkFunc(func(ctx context.Context, _ *river.Job[checkArgs]) error {
		if err := s.CheckDue(ctx, time.Now()); err != nil && ctx.Err() == nil {
			s.Log.Warn("could not check every connection; the next round will try again", "error", err)
		}
		return nil
	}))
	jobs.Every(firstRecheck, checkArgs{})
}
