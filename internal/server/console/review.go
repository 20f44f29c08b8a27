package console

import (
	"net/http"
	"slices"
	"strconv"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/control/notice"
	"github.com/belay/belay/internal/control/review"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/route"
)

// The Changes page has two parts. The part that a loader renders needs no runner, and follows live updates as any page does.
// review.js fetches the diff in pieces (see diff.go), and keeps it at the commit that the person is reading.

// serveReviews adds what the Changes page needs besides itself.
func (c *Console) serveReviews() {
	const changes = "GET /c/{company}/issues/{id}/changes/"
	for name, load := range map[string]pieceLoader{"diff": diffPiece, "files": filesPiece, "lines": linesPiece, "size": sizePiece} {
		c.mux.HandleFunc(changes+name, c.signedIn(c.piece(load)))
	}
	c.mux.HandleFunc("GET /c/{company}/next", c.signedIn(c.nextReady))
	c.mux.HandleFunc("GET /images/{id}/{diff}/{file}/{side}", c.linked(c.image))
}

// reviewData is the live part of the Changes page.
type reviewData struct {
	issue.Issue
	review.IssueReview
	comments []review.ReviewComment
	hasForge bool
	// attempts is nil if the issue has none.
	attempts *attemptSet
	origin   trialOrigin
	// next is the address that leads to the next ready issue.
	next string
}

func issueChangesPage(v *visit) screen {
	on := v.issue(v.PathValue("id"))
	if isEvaluation(on) {
		return evaluationPage(v)
	}
	return v.reviewScreen(on)
}

func (v *visit) reviewScreen(on issue.Issue) screen {
	c := reviewData{
		Issue: on, IssueReview: get(v, route.GetReview.At(on.ID)), comments: get(v, route.ListLineComments.At(on.ID)),
		hasForge: len(list(v, route.ListForges.At(v.company.ID), 1)) > 0, attempts: v.attemptsAt(on), origin: v.originOf(on.TrialOf, on.ID),
	}
	c.next = v.url("next?after=%s", on.Identifier)
	for _, own := range list(v, v.inboxWhere(notice.Filter{Work: notice.OnlyWork, IssueID: on.ID}, true), 1) {
		c.next = v.url("next?after=%s&notice=%s", on.Identifier, own.ID)
	}
	return screen{title: "Changes of " + on.Identifier + " " + on.Title, section: "issues", body: reviewView(v, c)}
}

func (c reviewData) head() string { return either(c.showsDiff(), ptr.Value(c.HeadCommit), "") }

// undecided reports whether there is work to merge or discard, with no agent changing it.
func (c reviewData) undecided() bool {
	return c.showsDiff() && c.Merged == nil && c.Status != enum.IssueCancelled && !ptr.Value(c.Working)
}

// pickable reports whether the issue is an attempt that can be picked.
func (c reviewData) pickable() bool { return c.origin.set.pickable(c.origin.attempt, c.Issue) }

// showsDiff is false if there is no branch to read.
func (c reviewData) showsDiff() bool { return c.HeadCommit != nil && !c.origin.endedByPick(c.Issue) }

// mergesOnForge reports whether a pull request is open, or is about to be.
func (c reviewData) mergesOnForge() bool { return c.PullRequest != nil && !c.PullRequest.Ended() }

func (c reviewData) checkFailed() bool {
	return c.CheckResult.Status == issue.CheckFailed || c.MergeAttempt != nil && c.MergeAttempt.CheckFailed
}

func (c reviewData) drafts() (count int) {
	for _, comment := range c.comments {
		if comment.Draft {
			count++
		}
	}
	return count
}

func (c reviewData) commentsInWords() string {
	answered := 0
	for _, comment := range c.comments {
		if comment.Answer != "" {
			answered++
		}
	}
	text := plural(len(c.comments), "line comment")
	if answered > 0 {
		text += ", " + strconv.Itoa(answered) + " answered"
	}
	if c.drafts() > 0 {
		text += ", " + strconv.Itoa(c.drafts()) + " not sent"
	}
	return text
}

// mendRequest is the follow-up that asks the agent to make the check pass.
func (c reviewData) mendRequest() string {
	target := ptr.Value(c.TargetBranch)
	if c.CheckResult.Status == issue.CheckFailed {
		return "The check fails on your branch. Make it pass."
	}
	return "The check fails once your branch is merged with " + target + ". Merge origin/" + target + " and make the check pass."
}

// mergeQuestion is empty if a merge needs no second thought.
func (c reviewData) mergeQuestion(despiteCheck bool) string {
	var doubts string
	if despiteCheck {
		doubts = "The check has failed. "
	}
	if c.origin.set.takesPick() {
		doubts += "This picks the attempt, and discards the rest. "
	}
	if c.drafts() > 0 {
		doubts += "You have not sent " + plural(c.drafts(), "line comment") + ". "
	}
	return either(doubts == "", "", doubts+"Merge all the same?")
}

func discardQuestion(identifier string, hasPullRequest bool) string {
	question := "Discard " + identifier + "? The issue is cancelled, and its branch is kept."
	if hasPullRequest {
		question += " An open pull request is closed."
	}
	return question
}

// threadState changes whenever a comment must be drawn again.
func threadState(c review.ReviewComment) string {
	return short(manifest.Digest([]byte(strconv.FormatInt(c.Number, 10) + "\x00" + c.Body + "\x00" + c.Answer)))
}

func placeOf(c review.ReviewComment) string {
	switch {
	case c.Line == 0:
		return visible(c.Path)
	case c.StartLine != c.Line:
		return visible(c.Path) + ":" + strconv.FormatInt(c.StartLine, 10) + "–" + strconv.FormatInt(c.Line, 10)
	}
	return visible(c.Path) + ":" + strconv.FormatInt(c.Line, 10)
}

func (v *visit) inboxWhere(filter notice.Filter, brief bool) route.Request[route.None, control.Page[notice.Notice]] {
	return route.ListInbox.Where(route.InboxQuery{Filter: filter, Brief: brief}).At(v.company.ID)
}

// nextReady leads to the changes of the ready issue that follows the one in the parameter after, or to the inbox if there is none.
// A decision takes that issue out of the inbox, so the parameter notice says where it stood.
func (c *Console) nextReady(w http.ResponseWriter, r *http.Request, actor control.Actor) {
	v := c.visit(r, actor)
	v.enterCompany()
	after := v.issue(v.query("after"))
	ready := all(v, v.inboxWhere(notice.Filter{Work: notice.OnlyWork}, true))
	ready = slices.DeleteFunc(ready, func(n notice.Notice) bool { return n.SubjectID == after.ID })
	if at := slices.IndexFunc(ready, func(n notice.Notice) bool { return n.ID > v.query("notice") }); at >= 0 {
		ready = ready[at:]
	}
	address := v.url("?after=%s", after.Identifier)
	if len(ready) > 0 {
		address = v.url("issues/%s/changes?after=%s", v.issue(ready[0].SubjectID).Identifier, after.Identifier)
	}
	if v.err != nil {
		c.fail(w, r, nil, v.err)
		return
	}
	http.Redirect(w, r, address, http.StatusSeeOther)
}

// enterCompany sets the company that the address names.
func (v *visit) enterCompany() {
	for _, company := range v.companies {
		if company.IssuePrefix == v.PathValue("company") {
			v.company = company
			return
		}
	}
	v.fail(control.NotFound("company"))
}

// decided says what became of the issue from which the person has just been led here, or is empty.
func (v *visit) decided() string {
	if v.query("after") == "" {
		return ""
	}
	switch on, err := try(v, route.GetIssue.At(v.query("after"))); {
	case err != nil:
	case on.Merged != nil:
		return on.Identifier + " is merged into " + on.Merged.Into + " as " + short(on.Merged.Commit) + "."
	case on.Status == enum.IssueCancelled:
		return on.Identifier + " is discarded. Its branch is kept."
	}
	return ""
}
