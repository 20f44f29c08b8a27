package forgetest

import (
	"fmt"
	"time"

	"github.com/belay/belay/internal/forge"
)

// Issue is an issue or a pull request. The first argument of each action is the person who acts.
type Issue struct {
	Repo   *Repo
	Number int64

	f *Forge
}

// MergeStyle is how a pull request is merged.
type MergeStyle string

// The styles of merge.
const (
	MergeCommit MergeStyle = "merge"
	Squash      MergeStyle = "squash"
)

// Issue returns an issue or pull request that exists already.
func (r *Repo) Issue(number int64) *Issue { return &Issue{Repo: r, Number: number, f: r.f} }

// OpenIssue opens an issue.
func (r *Repo) OpenIssue(user *User, title, body string) *Issue {
	r.f.tb.Helper()
	return r.Issue(r.f.driver.openIssue(r, user, forge.Text{Title: title, Body: body}))
}

// OpenPull opens a pull request into the default branch, from a branch of head, which is r or a fork of it.
func (r *Repo) OpenPull(user *User, head *Repo, branch, title, body string) *Issue {
	r.f.tb.Helper()
	return r.Issue(r.f.driver.openPull(r, user, forge.Branch{Repo: head.Repo, Name: branch}, forge.Text{Title: title, Body: body}))
}

// URL is the web address, through the proxy.
func (i *Issue) URL() string {
	i.f.tb.Helper()
	section := "issues"
	if i.Get().IsPull {
		section = map[forge.Kind]string{forge.GitHub: "pull", forge.Gitea: "pulls"}[i.f.Kind]
	}
	return fmt.Sprintf("%s/%s/%d", i.Repo.URL(), section, i.Number)
}

// Edit changes the title and the body. One that is empty stays as it is.
func (i *Issue) Edit(user *User, title, body string) {
	i.f.tb.Helper()
	i.f.driver.edit(i, user, forge.Text{Title: title, Body: body})
}

// Label adds a label, which it first makes if the repository lacks it. The user needs write access.
func (i *Issue) Label(user *User, name string) {
	i.f.tb.Helper()
	i.f.driver.label(i, user, name)
}

// Comment adds to the conversation, and returns the comment's id.
func (i *Issue) Comment(user *User, body string) int64 {
	i.f.tb.Helper()
	return i.f.driver.comment(i, user, body)
}

// CommentMany quickly adds the comments "Comment 1" to "Comment COUNT".
func (i *Issue) CommentMany(user *User, count int) {
	i.f.tb.Helper()
	i.f.driver.commentMany(i, user, count)
}

// Close closes it without a merge.
func (i *Issue) Close(user *User) {
	i.f.tb.Helper()
	i.f.driver.setOpen(i, user, false)
}

// Reopen undoes Close.
func (i *Issue) Reopen(user *User) {
	i.f.tb.Helper()
	i.f.driver.setOpen(i, user, true)
}

// RequestReview asks reviewer for a review.
func (i *Issue) RequestReview(user, reviewer *User) {
	i.f.tb.Helper()
	i.f.driver.requestReview(i, user, reviewer)
}

// Line is a line comment for Review, on a line of the new file. Set its StartLine or Old for another place.
func Line(path string, line int64, body string) forge.LineComment {
	return forge.LineComment{Place: forge.Place{Path: path, Line: line}, Body: body}
}

// Review submits a review of the head. GitHub takes only lines that are in the diff, and Gitea keeps only a range's last line.
func (i *Issue) Review(user *User, verdict forge.Verdict, body string, lines ...forge.LineComment) {
	i.f.tb.Helper()
	i.f.driver.review(i, user, verdict, body, lines)
}

// StartReview writes line comments without submitting them. The user's next Review does that.
func (i *Issue) StartReview(user *User, lines ...forge.LineComment) {
	i.f.tb.Helper()
	i.f.driver.review(i, user, "", "", lines)
}

// Reply answers a line comment that Reviews has listed, as a browser does.
func (i *Issue) Reply(user *User, to forge.LineComment, body string) {
	i.f.tb.Helper()
	i.f.driver.reply(i, user, to, body)
}

// Merge merges a pull request that is not a draft, and returns the base's new tip.
func (i *Issue) Merge(user *User, style MergeStyle) string {
	i.f.tb.Helper()
	i.f.driver.merge(i, user, style)
	return i.Repo.Tip(i.Pull().Base)
}

// Get reads it as an issue.
func (i *Issue) Get() forge.Issue {
	i.f.tb.Helper()
	issue, err := i.Repo.Observer().Issue(i.f.tb.Context(), i.Repo.Repo, i.Number)
	i.f.check(err)
	return issue
}

// Pull reads it as a pull request.
func (i *Issue) Pull() forge.Pull {
	i.f.tb.Helper()
	pull, err := i.Repo.Observer().Pull(i.f.tb.Context(), i.Repo.Repo, i.Number)
	i.f.check(err)
	return pull
}

// Comments reads the conversation.
func (i *Issue) Comments() []forge.Comment {
	i.f.tb.Helper()
	comments, err := i.Repo.Observer().Comments(i.f.tb.Context(), i.Repo.Repo, i.Number, time.Time{})
	i.f.check(err)
	return comments
}

// Reviews reads the submitted reviews.
func (i *Issue) Reviews() []forge.Review {
	i.f.tb.Helper()
	reviews, err := i.Repo.Observer().Reviews(i.f.tb.Context(), i.Repo.Repo, i.Number)
	i.f.check(err)
	return reviews
}

// NextSecond waits until the clock's second changes, and returns the new one. Forges cannot order what happens within a second.
func NextSecond() time.Time {
	next := time.Now().Truncate(time.Second).Add(time.Second)
	time.Sleep(time.Until(next))
	return next
}
