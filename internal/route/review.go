package route

import (
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/control/review"
	"github.com/belay/belay/internal/wire"
)

// Reviewing and merging an issue's changes, and cleaning up after merged issues.
var (
	GetChanges     = GetBy[review.ChangesQuery, review.IssueChanges]("/api/issues/{id}/changes")
	Merge          = Post[review.MergeRequest, issue.Issue]("/api/issues/{id}/merge")
	CheckMerge     = Post[review.MergeCheckRequest, review.CheckedMerge]("/api/issues/{id}/merge-checks")
	RecordMerge    = Put[review.MergeRecord, issue.Issue]("/api/issues/{id}/merged")
	DeliverWork    = Post[review.DeliverRequest, issue.Issue]("/api/issues/{id}/deliver")
	DiscardWork    = Post[review.DiscardRequest, issue.Issue]("/api/issues/{id}/discard")
	CollectGarbage = Post[review.CollectRequest, []review.RunnerCollection]("/api/gc")
)

// Reading an issue's diff piece by piece.
var (
	GetDiff       = GetBy[review.DiffQuery, review.IssueDiff]("/api/issues/{id}/diff")
	ListDiffFiles = GetBy[review.DiffFilesQuery, []wire.DiffFile]("/api/issues/{id}/diff/paths")
	ListDiffLines = GetBy[review.DiffLinesQuery, []wire.FileDiff]("/api/issues/{id}/diff/lines")
	GetDiffImage  = GetBy[review.DiffImageQuery, wire.DiffImage]("/api/issues/{id}/diff/image")
	SetFileViewed = Post[review.ViewedFile, review.ViewedFile]("/api/issues/{id}/diff/viewed")
)

// Commenting on an issue's diff.
var (
	GetReview          = Get[review.IssueReview]("/api/issues/{id}/review")
	SendReview         = Post[review.Submission, issue.Issue]("/api/issues/{id}/review")
	ListLineComments   = Get[[]review.ReviewComment]("/api/issues/{id}/review/comments")
	AddDraftComment    = Post[review.NewDraft, review.ReviewComment]("/api/issues/{id}/review/drafts")
	GetDraftComment    = Get[review.ReviewComment]("/api/issues/{id}/review/drafts/{draftId}")
	UpdateDraftComment = Patch[review.DraftText, review.ReviewComment]("/api/issues/{id}/review/drafts/{draftId}")
	DeleteDraftComment = Delete[review.ReviewComment]("/api/issues/{id}/review/drafts/{draftId}")
)
