package console

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/asset"
	"github.com/belay/belay/internal/control/budget"
	"github.com/belay/belay/internal/control/document"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/control/notice"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/control/review"
	"github.com/belay/belay/internal/control/run"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/route"
)

const commentsOnAPage = 30

// issueData is an issue with everything that its page shows.
type issueData struct {
	issue.Issue
	entries []entry
	// older is the cursor for the next page of older comments.
	older   string
	waiting []noticeData
	live    *run.Run
	// heldBy is the allowance that holds the issue, unless the page shows its notice.
	heldBy *budget.Allowance

	// attempts is nil if the issue has none.
	attempts *attemptSet
	origin   trialOrigin

	parent             *issue.Issue
	children, blockers []issue.Issue
	runs               []run.Run
	documents          []document.Document
	attachments        []asset.Attachment
	// moreChildren is not empty if there are more sub-issues than the page shows.
	moreChildren string
}

// entry is one item of an issue's timeline: a comment, a resolved question or a run.
type entry struct {
	at      time.Time
	comment *issue.Comment
	asked   *issue.Interaction
	run     *run.Run
	// lineComments are set if the comment is a sent review.
	lineComments []review.ReviewComment
}

func (v *visit) issue(id string) issue.Issue {
	on := get(v, route.GetIssue.At(id))
	v.own("issue", on.CompanyID)
	return on
}

func issuePage(v *visit) screen {
	c := issueData{Issue: v.issue(v.PathValue("id"))}
	if isEvaluation(c.Issue) {
		return evaluationPage(v)
	}
	c.attempts, c.origin = v.attemptsAt(c.Issue), v.originOf(c.TrialOf, c.ID)
	if c.ParentID != nil {
		c.parent = new(v.issue(*c.ParentID))
	}
	for _, id := range c.BlockedByIssueIDs {
		c.blockers = append(c.blockers, v.issue(id))
	}
	c.children, c.moreChildren = firstPage(v, v.issuesWhere(issue.Filter{ParentID: c.ID}), control.DefaultPageSize)
	slices.Reverse(c.children)
	c.runs = list(v, v.runsWhere(run.Filter{IssueID: c.ID}), control.DefaultPageSize)
	if len(c.runs) > 0 && c.runs[0].Live() {
		c.live = new(get(v, route.GetRun.At(c.runs[0].ID)))
	}
	c.documents = all(v, route.ListDocuments.At(c.ID))
	c.attachments = all(v, route.ListAttachments.At(v.company.ID, c.ID))
	inbox := route.ListInbox.Where(route.InboxQuery{Filter: notice.Filter{IssueID: c.ID}})
	c.waiting = v.subjectsOf(list(v, inbox.At(v.company.ID), control.DefaultPageSize))
	if id := c.HeldByAllowanceID; id != nil && !slices.ContainsFunc(c.waiting, func(w noticeData) bool { return w.SubjectID == *id }) {
		c.heldBy = new(get(v, route.GetAllowance.At(*id)))
	}
	if c.attempts.awaitsPick() {
		c.waiting = slices.DeleteFunc(c.waiting, func(w noticeData) bool { return w.Kind == notice.Pick }) // the page has its own panel
	}
	c.readEntries(v)
	return screen{title: c.Identifier + " " + c.Title, section: "issues", body: issueView(v, c)}
}

// readEntries builds the timeline: one page of comments, with the runs and resolved questions of the same period.
func (c *issueData) readEntries(v *visit) {
	var comments []issue.Comment
	comments, c.older = paged(v, route.ListComments.Where(issue.CommentQuery{Order: "newest"}).At(c.ID), commentsOnAPage)
	for _, r := range c.runs {
		if r.EndedAt != nil {
			c.entries = append(c.entries, entry{at: *r.EndedAt, run: &r})
		}
	}
	for _, asked := range all(v, route.ListInteractions.At(c.ID)) {
		if asked.ResolvedAt != nil {
			c.entries = append(c.entries, entry{at: *asked.ResolvedAt, asked: &asked})
		}
	}
	c.entries = slices.DeleteFunc(c.entries, func(e entry) bool {
		return len(comments) > 0 &&
			(c.older != "" && e.at.Before(comments[len(comments)-1].CreatedAt) || v.query("cursor") != "" && e.at.After(comments[0].CreatedAt))
	})
	sentWith := map[string][]review.ReviewComment{}
	if c.ProjectID != nil {
		for _, line := range get(v, route.ListLineComments.At(c.ID)) {
			sentWith[line.CommentID] = append(sentWith[line.CommentID], line)
		}
	}
	for _, comment := range slices.Backward(comments) {
		c.entries = append(c.entries, entry{at: comment.CreatedAt, comment: &comment, lineComments: sentWith[comment.ID]})
	}
	slices.SortStableFunc(c.entries, func(a, b entry) int { return a.at.Compare(b.at) })
}

// stopped reports whether the issue is meant to be worked on, but its runs have ended and no other is coming.
func (c issueData) stopped() bool {
	return (c.Status == enum.IssueTodo || c.Status == enum.IssueInProgress) && len(c.runs) > 0 && !ptr.Value(c.Working) &&
		c.HeldByAllowanceID == nil
}

func (v *visit) agent(id *string) (found org.Agent, exists bool) {
	for _, agent := range v.agents() {
		if agent.ID == ptr.Value(id) {
			return agent, true
		}
	}
	return found, false
}

func identifiers(issues ...issue.Issue) string {
	var names []string
	for _, on := range issues {
		names = append(names, on.Identifier)
	}
	return strings.Join(names, ", ")
}

func (c issueData) parentIdentifier() string {
	if c.parent == nil {
		return ""
	}
	return c.parent.Identifier
}

func answerTo(asked issue.Interaction, question issue.Question) string {
	var said []string
	for _, answer := range cmp.Or(asked.Result, &issue.Resolution{}).Answers {
		if answer.QuestionID != question.ID {
			continue
		}
		for _, o := range question.Options {
			if slices.Contains(answer.OptionIDs, o.ID) {
				said = append(said, o.Label)
			}
		}
		if answer.Text != "" {
			said = append(said, answer.Text)
		}
	}
	return strings.Join(said, "; ")
}
