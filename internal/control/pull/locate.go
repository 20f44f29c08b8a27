package pull

import (
	"context"
	"path/filepath"
	"time"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/forge"
	"github.com/belay/belay/internal/store/db"
	"github.com/belay/belay/internal/wire"
)

// remotesLifetime is how many polls a project's remotes are remembered for.
const remotesLifetime = 10

// place is a repository on one of the company's forges.
type place struct {
	forge db.Forge
	repo  forge.Repo
}

func (p place) is(other place) bool { return p.forge.ID == other.forge.ID && p.repo.Is(other.repo) }

type cachedRemotes struct {
	urls []string
	read time.Time
}

// remotesOf returns where a project's repository is, the likeliest first. A path's remotes are read again if they are older than maxAge.
func (s *Service) remotesOf(ctx context.Context, project db.Project, branch string, maxAge time.Duration) ([]string, error) {
	if !filepath.IsAbs(project.Repository) {
		return []string{project.Repository}, nil
	}
	job := wire.RemotesJob{Repository: project.Repository, Branch: branch}
	key := [2]string{project.ID, project.Repository}
	if known, found := s.remotes.Load(key); found && time.Since(known.(cachedRemotes).read) < maxAge {
		return known.(cachedRemotes).urls, nil
	}
	urls, err := s.Review.Remotes(ctx, project.CompanyID, job)
	if err == nil {
		s.remotes.Store(key, cachedRemotes{urls, time.Now()})
	}
	return urls, err
}

// placesOf returns the addresses that are repositories on the forges, in their order.
func placesOf(forges []db.Forge, addresses ...string) (places []place) {
	for _, address := range addresses {
		for _, row := range forges {
			if repo, found := forge.RepoAt(row.URL, address); found {
				places = append(places, place{row, repo})
			}
		}
	}
	return places
}

// locate returns the project's repositories on the company's forges. It fails if there is none.
func (s *Service) locate(ctx context.Context, projectID *string, branch string) ([]place, error) {
	var project db.Project
	if projectID != nil {
		var err error
		if project, err = s.Store.GetProject(ctx, *projectID); err != nil {
			return nil, err
		}
	}
	if project.Repository == "" {
		return nil, fault.New(fault.Conflict, "a pull request needs a project with a repository")
	}
	forges, err := s.Store.ListForges(ctx, project.CompanyID, "", control.Highest)
	if err != nil {
		return nil, err
	}
	remotes, err := s.remotesOf(ctx, project, branch, 0)
	switch places := placesOf(forges, remotes...); {
	case err != nil || len(places) > 0:
		return places, err
	case len(remotes) == 0:
		return nil, fault.New(fault.Conflict, "%s has no remote, so it is on no forge; add one with `git remote add origin URL`",
			project.Repository)
	}
	return nil, fault.New(fault.Conflict, "%s is on no forge that Belay knows; add it with `belay forge add github`, "+
		"or `belay forge add NAME --kind KIND --url URL`", remotes[0])
}
