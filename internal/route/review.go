package route

import (
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/control/review"
)

// Reviewing and merging an issue's changes, and cleaning up after merged issues.
var (
	GetChanges     = GetBy[review.ChangesQuery, review.IssueChanges]("/api/issues/{id}/changes")
	Merge          = Post[review.MergeRequest, issue.Issue]("/api/issues/{id}/merge")
	CheckMerge     = Post[review.MergeCheckRequest, review.CheckedMerge]("/api/issues/{id}/merge-checks")
	RecordMerge    = Put[review.MergeRecord, issue.Issue]("/api/issues/{id}/merged")
	DeliverWork    = Post[review.DeliverRequest, issue.Issue]("/api/issues/{id}/deliver")
	CollectGarbage = Post[review.CollectRequest, []review.RunnerCollection]("/api/gc")
)
