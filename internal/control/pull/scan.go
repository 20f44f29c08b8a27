package pull

import (
	"context"
	"slices"
	"time"

	"github.com/belay/belay/internal/forge"
	"github.com/belay/belay/internal/store/db"
)

// scanKey groups the pull requests that one account has in one repository.
type scanKey struct{ forgeID, repository, owner string }

// scan finds out which pull requests of a group have changed, with one request for all and one for each base. While nothing
// happens its requests stay the same, and GitHub does not count them. It is only a hint: each pull request is also read by itself.
type scan struct {
	since time.Time
	// tips has the commit of each base.
	tips map[string]string
}

func (p *poller) startScan(ctx context.Context, row db.Forge, key scanKey, group []link) {
	if p.scans[key] == nil {
		p.scans[key] = &scan{since: time.Now().Add(-overlap), tips: map[string]string{}}
	}
	s := p.scans[key]
	p.start(ctx, key, func() func() {
		var changed []string
		if a, err := p.signIn(ctx, row, group[0].baseRepo(), key.owner); err == nil {
			changed = s.changed(ctx, a, group)
		}
		return func() {
			for _, id := range changed {
				if due := p.schedules[id]; due != nil {
					due.changed = true
				}
			}
		}
	})
}

// changed returns the ids of the links that need a turn. It leaves it to their own turns to report a failure.
func (s *scan) changed(ctx context.Context, a account, group []link) (ids []string) {
	updated, err := a.client.Updated(ctx, a.repo, s.since)
	if err != nil {
		return nil
	}
	updatedAt := map[int64]time.Time{}
	for _, item := range updated {
		updatedAt[item.Number] = item.UpdatedAt
		if item.IsPull && item.Open && forge.IsMarked(item.Body) && !slices.ContainsFunc(group,
			func(l link) bool { return l.Number == item.Number }) {
			_ = a.followReopened(ctx, item.Number) // the next poll lists it again
		}
		if since := item.UpdatedAt.Add(-overlap); since.After(s.since) {
			s.since = since
		}
	}
	tips := map[string]string{}
	for _, l := range group {
		base := l.Push.Base
		if _, read := tips[base]; !read {
			tips[base], _ = a.client.BranchTip(ctx, a.repo, base)
		}
		if updatedAt[l.Number].After(l.Read.UpdatedAt) || s.tips[base] != "" && tips[base] != s.tips[base] {
			ids = append(ids, l.ID)
		}
	}
	s.tips = tips
	return ids
}
