package pull

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

const (
	// linksAtOnce is how many of one forge's links are worked on at a time.
	linksAtOnce = 4
	// earlyPollGap is the least time between two polls, however many webhooks arrive.
	earlyPollGap = time.Second
	// A pull request is read again after a tenth of the time for which it has been quiet, and at the latest after maxQuietPolls.
	// That is for its CI, which no list of changes shows.
	maxQuietPolls = 10
)

// poller decides what to read and send, and when. Only the goroutine of run touches it. The work itself is done by tasks, so that
// a long push or a slow forge holds up nothing else.
type poller struct {
	*Service
	// polls counts the polls, and is the clock of the schedule.
	polls    int64
	polledAt time.Time

	schedules map[string]*schedule
	scans     map[scanKey]*scan
	intakes   map[string]*intake
	// deliveries is each forge's count of webhooks, as last seen.
	deliveries map[string]int64
	slots      map[string]chan struct{}

	// busy has the key of each running task, which sends on finished what to do with its result.
	busy     map[any]bool
	finished chan func()
	tasks    sync.WaitGroup
}

// schedule says when a link has its next turn.
type schedule struct {
	// readAt is the poll at which the pull request is read next, and activeAt the one at which something last happened to it.
	readAt, activeAt int64
	fingerprint      string
	// changed is set if the forge has listed the pull request as changed.
	changed bool
	// waitsAt is the revision that waited for the agent. It is tried again at the next poll.
	waitsAt int64
	// concluded is as in outcome. A webhook makes only the others due.
	concluded bool
	// pausedUntil is a poll. It stands in for the link's own wait when that could not be stored.
	pausedUntil int64
}

func newPoller(s *Service) *poller {
	return &poller{
		Service: s, schedules: map[string]*schedule{}, scans: map[scanKey]*scan{}, intakes: map[string]*intake{},
		deliveries: map[string]int64{}, slots: map[string]chan struct{}{}, busy: map[any]bool{}, finished: make(chan func()),
	}
}

func (p *poller) run(ctx context.Context) {
	defer p.tasks.Wait()
	signalled, unsubscribe := p.Store.Subscribe(store.TopicForges)
	defer unsubscribe()
	for {
		next, err := p.round(ctx)
		control.LogFailure(ctx, p.Log, err, "cannot poll the forges")
		select {
		case <-signalled:
		case <-time.After(next):
		case apply := <-p.finished:
			for ; apply != nil; apply = p.nextFinished() {
				apply()
			}
		case <-ctx.Done():
			return
		}
	}
}

func (p *poller) nextFinished() func() {
	select {
	case apply := <-p.finished:
		return apply
	default:
		return nil
	}
}

// start runs a task, unless one with that key is running. The function that the task returns runs in the poller's goroutine.
func (p *poller) start(ctx context.Context, key any, task func() func()) {
	if p.busy[key] {
		return
	}
	p.busy[key] = true
	p.tasks.Go(func() {
		apply := task()
		select {
		case p.finished <- func() { delete(p.busy, key); apply() }:
		case <-ctx.Done():
		}
	})
}

// round starts whatever is due, and returns the time until the next poll.
func (p *poller) round(ctx context.Context) (time.Duration, error) {
	forges, err := p.Store.ListAllForges(ctx)
	if err != nil {
		return p.Poll, err
	}
	rows, err := p.Store.ListActiveForgeLinks(ctx)
	if err != nil {
		return p.Poll, err
	}
	links, schedules := make([]link, len(rows)), map[string]*schedule{}
	for i, row := range rows {
		if links[i], err = decodeLink(row.ForgeLink); err != nil {
			return p.Poll, err
		}
		schedules[row.ForgeLink.ID] = cmp.Or(p.schedules[row.ForgeLink.ID], &schedule{activeAt: p.polls})
	}
	p.schedules = schedules

	interval := p.Poll
	if slices.ContainsFunc(forges, func(f db.Forge) bool { return f.Deliveries != p.deliveries[f.ID] }) {
		interval = min(interval, earlyPollGap)
	}
	// The wall clock also counts the time that a laptop was asleep.
	if time.Since(p.polledAt).Abs() >= interval {
		interval = p.Poll
		p.poll(ctx, forges, rows, links)
	}
	for _, l := range links {
		if p.isDue(l) {
			p.startTurn(ctx, l)
		}
	}
	return interval - time.Since(p.polledAt), nil
}

func (p *poller) poll(ctx context.Context, forges []db.Forge, rows []db.ListActiveForgeLinksRow, links []link) {
	p.polls, p.polledAt = p.polls+1, time.Now().Round(0)
	for _, due := range p.schedules {
		due.waitsAt = 0
	}
	for _, row := range forges {
		hinted := row.Deliveries != p.deliveries[row.ID]
		p.deliveries[row.ID] = row.Deliveries
		groups := map[scanKey][]link{}
		for i, l := range links {
			if ptr.Value(l.ForgeID) == row.ID && l.isOpenPull() {
				key := scanKey{row.ID, l.Repository, ownerFor(row, rows[i].ResponsibleUserID, rows[i].AssigneeAgentID)}
				groups[key] = append(groups[key], l)
				if due := p.schedules[l.ID]; hinted && !due.concluded {
					due.readAt = p.polls
				}
			}
		}
		for key, group := range groups {
			p.startScan(ctx, row, key, group)
		}
		if row.AgentID != nil {
			p.startIntake(ctx, row)
		}
	}
}

func (l *link) isOpenPull() bool { return l.role() == issue.LinkPull && l.Number != 0 }

func (p *poller) isDue(l link) bool {
	due := p.schedules[l.ID]
	switch {
	case due.changed:
		return true
	case l.Failure.Count > 0:
		return l.RetryAt <= store.Now()
	}
	return l.Synced != l.Revision && due.waitsAt != l.Revision || l.isOpenPull() && due.readAt <= p.polls
}

func (p *poller) startTurn(ctx context.Context, l link) {
	due, forgeID := p.schedules[l.ID], ptr.Value(l.ForgeID)
	if p.busy[l.ID] || due.pausedUntil > p.polls {
		return
	}
	if p.slots[forgeID] == nil {
		p.slots[forgeID] = make(chan struct{}, linksAtOnce)
	}
	slots := p.slots[forgeID]
	due.changed = false
	p.start(ctx, l.ID, func() func() {
		slots <- struct{}{}
		defer func() { <-slots }()
		out, err := p.sync(ctx, l)
		control.LogFailure(ctx, p.Log, err, "cannot note the state of a forge", "issue", l.IssueID)
		return func() {
			if err != nil {
				due.pausedUntil = p.polls + 1
			}
			if out.waits {
				due.waitsAt = l.Revision
			}
			if out.fingerprint != due.fingerprint || out.unsettled {
				due.fingerprint, due.activeAt = out.fingerprint, p.polls
			}
			due.concluded, due.readAt = out.concluded, p.polls+min(1+(p.polls-due.activeAt)/10, maxQuietPolls)
		}
	})
}

func (p *poller) startIntake(ctx context.Context, row db.Forge) {
	if p.intakes[row.ID] == nil {
		p.intakes[row.ID] = &intake{service: p.Service, repositories: map[string]*watchedRepository{}}
	}
	in := p.intakes[row.ID]
	p.start(ctx, in, func() func() {
		control.LogFailure(ctx, p.Log, in.poll(ctx, row), "cannot look for labels and mentions", "forge", row.Name)
		return func() {}
	})
}
