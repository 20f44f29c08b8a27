package fleet

import (
	"cmp"
	"context"
	"regexp"
	"time"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
	"github.com/belay/belay/internal/stringx"
	"github.com/belay/belay/internal/wire"
)

const (
	hostRetention       = 7 * 24 * time.Hour
	maxDescriptionBytes = 16 << 10
)

var hostID = regexp.MustCompile(`^[A-Za-z0-9-]{1,64}$`)

// Access says which company's runs a connected runner may take. The zero value is the server's own runner, which takes any
// company's.
type Access struct{ RunnerID, CompanyID string }

// Description is what a host reports about itself when it connects.
type Description struct {
	wire.Host
	MaxRuns int `json:"maxRuns"`
}

// HostStatus says whether a machine takes runs. One that is draining finishes those it has, and takes no more.
type HostStatus string

// The values of HostStatus.
const (
	HostOnline   HostStatus = "online"
	HostDraining HostStatus = "draining"
	HostOffline  HostStatus = "offline"
)

// Host is one machine that has connected with a runner's token.
type Host struct {
	Description
	Status   HostStatus `json:"status" enum:"online,draining,offline"`
	LiveRuns int        `json:"liveRuns"`
	SeenAt   time.Time  `json:"seenAt"`
}

// HostSession is one connection of a host.
type HostSession struct {
	Access
	Description
	// Holder is the host's id, as stored on the runs that it holds leases on.
	Holder string
	// Since is when this runner process took the host's id over from another process, or 0 if it never has. A run that
	// started earlier, and that this process does not report, may still be alive on a copy of the machine.
	Since int64

	id    string
	lease time.Duration
}

// ErrSuperseded means that the host has a newer connection, or that its token has been revoked.
var ErrSuperseded = fault.New(fault.Unavailable, "this link was replaced or revoked")

// Register records a host's new connection, which replaces any earlier one.
func (s *Service) Register(ctx context.Context, access Access, hello wire.Hello, lease time.Duration) (*HostSession, error) {
	session := &HostSession{
		Access: access, Description: Description{hello.Host, hello.MaxRuns}, Holder: hello.HostID, id: store.NewID(), lease: lease,
	}
	description := jsonx.Encode(session.Description)
	if !hostID.MatchString(hello.HostID) || len(description) > maxDescriptionBytes {
		return nil, fault.New(fault.Invalid, "a host's id is 1 to 64 letters, digits and hyphens, and its labels fit in %d KiB",
			maxDescriptionBytes>>10)
	}
	if access.RunnerID != "" {
		// Prefix the runner's id, so that one token cannot impersonate a host of another.
		session.Holder = access.RunnerID + "/" + hello.HostID
	}
	return session, s.Store.Write(ctx, access.CompanyID, func(ctx context.Context, tx *store.Tx) error {
		if access.RunnerID != "" {
			if _, err := tx.GetRunner(ctx, access.RunnerID); store.IsNoRows(err) {
				return ErrRevoked
			}
			if err := tx.DeleteHostsUnseenSince(ctx, &access.RunnerID, tx.Now-hostRetention.Milliseconds()); err != nil {
				return err
			}
			if err := session.claimID(ctx, tx, hello); err != nil {
				return err
			}
		}
		return tx.SaveHost(ctx, db.SaveHostParams{
			ID: session.Holder, RunnerID: ptr.NonZero(access.RunnerID), LinkID: session.id, Description: description,
			Instance: instance(hello), InstanceSince: session.Since, Draining: hello.Draining,
			SeenAt: tx.Now, OnlineUntil: tx.Now + lease.Milliseconds(),
		})
	})
}

// claimID gives a host's id to the newest process that uses it. It refuses a process that reconnects after it has been replaced.
func (h *HostSession) claimID(ctx context.Context, tx *store.Tx, hello wire.Hello) error {
	known, err := tx.GetHost(ctx, h.Holder)
	switch {
	case store.IsNoRows(err):
		return nil
	case err != nil:
		return err
	case known.Instance == instance(hello):
		h.Since = known.InstanceSince
	case hello.Again:
		return fault.New(fault.Conflict, "another runner has connected with this one's id, as from a copy of its home; "+
			"delete runner.id in one BELAY_HOME, and start that runner again")
	default:
		h.Since = tx.Now
	}
	return nil
}

func instance(hello wire.Hello) string { return stringx.Clip(stringx.Storable(hello.Instance), 64) }

// Touch records a heartbeat, and locks the host's row so that no newer connection can register until tx ends.
func (h *HostSession) Touch(ctx context.Context, tx *store.Tx) error {
	touched, err := tx.TouchHost(ctx, db.TouchHostParams{
		ID: h.Holder, LinkID: h.id, Now: tx.Now, OnlineUntil: tx.Now + h.lease.Milliseconds(),
	})
	if err == nil && touched == 0 {
		return ErrSuperseded
	}
	return err
}

// Current returns ErrSuperseded if this is no longer the host's current connection.
func (s *Service) Current(ctx context.Context, h *HostSession) error {
	row, err := s.Store.GetHost(ctx, h.Holder)
	if store.IsNoRows(err) || err == nil && row.LinkID != h.id {
		return ErrSuperseded
	}
	return err
}

// Drain notes that the host takes no more runs.
func (s *Service) Drain(ctx context.Context, h *HostSession) error {
	return s.Store.Write(ctx, store.NoCompany, func(ctx context.Context, tx *store.Tx) error {
		tx.Notify(store.TopicRuns)
		return tx.DrainHost(ctx, h.Holder, h.id)
	})
}

// Leave marks the host as offline, after its connection has closed.
func (s *Service) Leave(ctx context.Context, h *HostSession) error {
	return s.Store.Write(ctx, store.NoCompany, func(ctx context.Context, tx *store.Tx) error {
		tx.Notify(store.TopicRuns)
		_, err := tx.TouchHost(ctx, db.TouchHostParams{ID: h.Holder, LinkID: h.id, Now: tx.Now})
		return err
	})
}

// Serves reports whether the host has every label that an agent asks for.
func (d Description) Serves(wanted map[string]string) bool {
	for key, value := range wanted {
		if own, has := d.Labels[key]; !has || own != value {
			return false
		}
	}
	return true
}

// MatchingHosts lists the online hosts that can take the company's runs and have these labels.
func MatchingHosts(ctx context.Context, q *db.Queries, companyID string, labels map[string]string) (holders []string, err error) {
	rows, err := q.ListOnlineHosts(ctx, store.Now(), companyID)
	for i := 0; i < len(rows) && err == nil; i++ {
		var description Description
		if description, err = jsonx.Decode[Description](rows[i].Description); description.Serves(labels) {
			holders = append(holders, rows[i].ID)
		}
	}
	return holders, err
}

// NameOf returns a host's name for use in a message.
func NameOf(ctx context.Context, q *db.Queries, holder string) string {
	row, err := q.GetHost(ctx, holder)
	if err == nil && row.RunnerID == nil {
		return "the server's own runner"
	}
	description, _ := jsonx.Decode[Description](row.Description) // a host that has been deleted is named by its id
	return "the runner " + cmp.Or(description.Hostname, holder)
}

func statusOf(row db.RunnerHost) HostStatus {
	switch {
	case row.OnlineUntil <= store.Now():
		return HostOffline
	case row.Draining:
		return HostDraining
	}
	return HostOnline
}

func hostsOf(ctx context.Context, q *db.Queries, runnerID string) ([]Host, error) {
	rows, err := q.ListHosts(ctx, &runnerID)
	hosts := make([]Host, len(rows))
	for i := 0; i < len(rows) && err == nil; i++ {
		var live []db.ListRunnerRunsRow
		if live, err = q.ListRunnerRuns(ctx, rows[i].ID); err == nil {
			hosts[i] = Host{Status: statusOf(rows[i]), LiveRuns: len(live), SeenAt: store.Time(rows[i].SeenAt)}
			hosts[i].Description, err = jsonx.Decode[Description](rows[i].Description)
		}
	}
	return hosts, err
}
