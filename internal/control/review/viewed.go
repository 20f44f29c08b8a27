package review

import (
	"context"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
	"github.com/belay/belay/internal/wire"
)

// ViewedFile ticks off one version of a file for the caller, or takes the tick back.
type ViewedFile struct {
	Path    string `json:"path" minLength:"1" maxLength:"16384"`
	Version string `json:"version,omitempty" maxLength:"64" doc:"The file's version in the diff. Without one, the file is no longer viewed"`
}

func pathDigest(path string) string { return manifest.Digest([]byte(path))[:32] }

// SetViewed stores the tick.
func (s *Service) SetViewed(ctx context.Context, actor control.Actor, id string, in ViewedFile) (ViewedFile, error) {
	return change(ctx, s, actor, id, func(ctx context.Context, tx *store.Tx, on db.Issue) (ViewedFile, error) {
		if in.Version == "" {
			return in, tx.DeleteViewedFile(ctx, on.ID, actor.UserID, pathDigest(in.Path))
		}
		return in, tx.SaveViewedFile(ctx, db.SaveViewedFileParams{
			IssueID: on.ID, UserID: actor.UserID, PathDigest: pathDigest(in.Path), Version: in.Version,
		})
	})
}

// markViewed sets Viewed on the files that the actor has ticked off in their present version.
func (s *Service) markViewed(ctx context.Context, actor control.Actor, issueID string, files []wire.DiffFile) error {
	rows, err := s.Store.ListViewedFiles(ctx, issueID, actor.UserID)
	versions := map[string]string{}
	for _, row := range rows {
		versions[row.PathDigest] = row.Version
	}
	for i, file := range files {
		files[i].Viewed = versions[pathDigest(file.Path)] == file.Version
	}
	return err
}
