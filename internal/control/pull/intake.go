package pull

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/notice"
	"github.com/belay/belay/internal/forge"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// intake watches one forge for the labels and mentions that start work. One poll uses it at a time.
type intake struct {
	service *Service
	// repositories is by lower-case name.
	repositories map[string]*watchedRepository
}

type watchedRepository struct {
	failure failure
	// renamed is the name that the forge gives it, which a remote may not have yet.
	renamed forge.Repo
	// checked is set once a notice from before a restart has been looked for.
	checked bool
	// read says how far each recently changed issue and pull request has been read.
	read map[int64]readState
	// texts has a digest of each item's text as it was last seen. It holds only while the polls, the last at polledAt, have no gap.
	texts    map[int64]string
	polledAt time.Time
}

// poll reads the repositories of the company's projects that are on the forge. A repository that several projects have is the oldest's.
func (in *intake) poll(ctx context.Context, row db.Forge) error {
	s := in.service
	projects, err := s.Store.ListProjects(ctx, db.ListProjectsParams{CompanyID: row.CompanyID, Max: control.Highest})
	done := map[string]bool{}
	for _, listed := range projects {
		project := db.Project(listed)
		remotes, _ := s.remotesOf(ctx, project, project.BaseBranch, remotesLifetime*s.Poll) // a project that no runner has cannot be worked on
		places := placesOf([]db.Forge{row}, remotes...)
		if len(places) == 0 || done[strings.ToLower(places[0].repo.String())] {
			continue
		}
		name := strings.ToLower(places[0].repo.String())
		done[name] = true
		if in.repositories[name] == nil {
			in.repositories[name] = &watchedRepository{}
		}
		a, cause := s.signIn(ctx, row, places[0].repo, "")
		if cause == nil {
			cause = in.repositories[name].poll(ctx, a, project)
		}
		if err := in.repositories[name].report(ctx, a, cause); err != nil {
			return err
		}
	}
	return err
}

// report raises or clears the repository's notice.
func (r *watchedRepository) report(ctx context.Context, a account, cause error) error {
	if ctx.Err() != nil || cause == nil && r.failure.Count == 0 && r.checked {
		return nil
	}
	own := notice.Draft{
		CompanyID: a.forge.CompanyID, SubjectID: a.repositorySubject() + "/intake", Command: "belay forge show " + shellName(a.forge),
		Title: "Labels and mentions on " + a.repo.String() + " start no work",
	}
	var p problem
	if cause != nil {
		p = a.explain(ctx, cause)
	}
	return a.service.Store.Write(ctx, a.forge.CompanyID, func(ctx context.Context, tx *store.Tx) error {
		if cause != nil {
			return a.tell(ctx, tx, &r.failure, p, own)
		}
		for _, subject := range []string{r.failure.Notice, own.SubjectID, a.repositorySubject(), credentialSubject(a.forge.ID, a.owner)} {
			if err := notice.Clear(ctx, tx, subject, notice.Forge); err != nil {
				return err
			}
		}
		r.failure, r.checked = failure{}, true
		return nil
	})
}

// poll acts on what has changed since the cursor. The cursor stays behind anything that failed, so nothing is missed.
func (r *watchedRepository) poll(ctx context.Context, a account, project db.Project) error {
	s, name := a.service, strings.ToLower(a.repo.String())
	a.repo = cmp.Or(r.renamed, a.repo)
	repository, err := a.followRename(ctx)
	if err != nil || !repository.CanPush {
		return err // the writers of someone else's repository must not start work here
	}
	r.renamed = a.repo
	cursor, err := s.Store.GetForgeCursor(ctx, a.forge.ID, name)
	if err != nil && !store.IsNoRows(err) {
		return err
	}
	since := store.Time(max(cursor-overlap.Milliseconds(), a.forge.AgentSince, project.CreatedAt)).Truncate(time.Second)
	updated, err := a.client.Updated(ctx, a.repo, since)
	if err != nil {
		return err
	}
	slices.SortFunc(updated, func(a, b forge.Issue) int { return a.UpdatedAt.Compare(b.UpdatedAt) })
	if time.Since(r.polledAt).Abs() > max(overlap, 3*s.Poll) {
		r.texts = map[int64]string{}
	}
	r.polledAt = time.Now().Round(0)
	read, until := map[int64]readState{}, cursor
	var failed error
	for _, item := range updated {
		state, began := r.read[item.Number], time.Now()
		if item.Open && !state.covers(item.UpdatedAt) {
			text := digestOf(item.Title + "\n" + item.Body)
			if err := (changedItem{a, project, repository, item, r.texts[item.Number] == text}).take(ctx, since); err != nil {
				failed = cmp.Or(failed, err)
				delete(r.texts, item.Number)
				continue
			}
			r.texts[item.Number] = text
			state = state.next(item.UpdatedAt, began)
		}
		read[item.Number], until = state, max(until, item.UpdatedAt.UnixMilli())
	}
	if r.read = read; failed != nil || until == cursor {
		return failed
	}
	return s.Store.Write(ctx, a.forge.CompanyID, func(ctx context.Context, tx *store.Tx) error {
		return tx.SaveForgeCursor(ctx, a.forge.ID, name, until)
	})
}
