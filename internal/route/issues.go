package route

import (
	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/issue"
)

// Issues and their comments.
var (
	ListIssues  = ListBy[IssueQuery, issue.Issue](company + "/issues")
	CountIssues = GetBy[issue.Filter, []issue.StatusCount](company + "/issues/counts")
	CreateIssue = Post[issue.Draft, issue.Issue](company + "/issues")
	GetIssue    = Get[issue.Issue]("/api/issues/{id}")
	UpdateIssue = Patch[issue.Patch, issue.Issue]("/api/issues/{id}")
	DeleteIssue = Delete[issue.Issue]("/api/issues/{id}")

	ListComments  = ListBy[issue.CommentQuery, issue.Comment]("/api/issues/{id}/comments")
	AddComment    = Post[issue.CommentDraft, issue.Comment]("/api/issues/{id}/comments")
	GetComment    = Get[issue.Comment]("/api/comments/{id}")
	UpdateComment = Patch[issue.CommentPatch, issue.Comment]("/api/comments/{id}")
	DeleteComment = Delete[issue.Comment]("/api/comments/{id}")
)

// IssueQuery selects issues.
type IssueQuery struct {
	issue.Filter
	control.PageRequest
}
