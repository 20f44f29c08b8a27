package workspace

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/belay/belay/internal/wire"
)

// The limits on the spares in one home. Each is replaced when it is used, so its age is the time that it has lain unused.
const (
	maxSpares   = 4
	maxSpareAge = 7 * 24 * time.Hour
)

// SpareSweep says which spares FreeSpares removes, besides those that are unfinished or over the limits.
type SpareSweep struct {
	All bool
	// Issues are the states of SpareIssues. A spare goes when its issue is deleted or has left the repository, one of which
	// happens before a project can be deleted.
	Issues map[string]wire.IssueState
	DryRun bool
}

// listSpares returns the folders of the spares under home, the newest first.
func listSpares(home string) (folders []spareFolder) {
	entries, _ := os.ReadDir(sparesIn(home)) // most homes have none
	made := map[spareFolder]time.Time{}
	for _, entry := range entries {
		folder := spareFolder(filepath.Join(sparesIn(home), entry.Name()))
		folders, made[folder] = append(folders, folder), folder.madeAt()
	}
	slices.SortFunc(folders, func(a, b spareFolder) int { return made[b].Compare(made[a]) })
	return folders
}

func (f spareFolder) madeAt() time.Time {
	info, err := os.Stat(f.recordFile())
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}

// SpareIssues lists the issues whose starts had the spares under home made.
func SpareIssues(home string) (issueIDs []string) {
	for _, folder := range listSpares(home) {
		if spare, ok := folder.ready(); ok {
			issueIDs = append(issueIDs, spare.IssueID)
		}
	}
	return issueIDs
}

// FreeSpares removes the spares under home that are not worth their disk space.
func FreeSpares(ctx context.Context, home string, sweep SpareSweep) (results []wire.Collected) {
	var kept int
	for _, folder := range listSpares(home) {
		if sweep.reasonToFree(folder, kept) == "" {
			kept++
			continue
		}
		result := wire.Collected{What: wire.CollectedSpare, Name: string(folder)}
		if err := sweep.free(ctx, folder, kept, &result); errors.Is(err, context.Canceled) {
			result.Reason = "it is being made or taken"
		} else if err != nil {
			result.Reason = err.Error()
		}
		if result.Reason != "" {
			results = append(results, result)
		}
	}
	return results
}

// reasonToFree returns "" for a spare that stays. newer is the number of newer ones that stay.
func (s SpareSweep) reasonToFree(folder spareFolder, newer int) string {
	spare, ok := folder.ready()
	held, known := s.Issues[spare.IssueID]
	switch {
	case !ok:
		return "it cannot be used"
	case s.All:
		return "it only saves the next issue time"
	case known && (held.State == wire.HeldDeleted || held.Project.Repository != spare.Repository):
		return "the issue that it followed is deleted, or has left the repository"
	case time.Since(folder.madeAt()) > maxSpareAge:
		return "no issue has needed it for a week"
	case newer >= maxSpares:
		return "other repositories have newer ones"
	}
	return ""
}

func (s SpareSweep) free(ctx context.Context, folder spareFolder, newer int, result *wire.Collected) error {
	lock, err := tryLock(ctx, string(folder))
	if err != nil {
		return err
	}
	defer unlock(lock)
	// It may have been finished or replaced before the lock was taken.
	reason := s.reasonToFree(folder, newer)
	if reason == "" {
		return nil
	}
	hadFiles, bytes := exists(folder.files()), sizeOf(folder.files())
	if !s.DryRun {
		if err := folder.empty(ctx); err != nil {
			return err
		}
		if err := os.RemoveAll(string(folder)); err != nil {
			return err
		}
	}
	if hadFiles {
		result.Freed, result.Bytes, result.Reason = true, bytes, reason
	}
	return nil
}
