package forge

import "time"

// User is an account on a forge.
type User struct {
	Login string
	// Bot is set for an App, for the forge's own CI, and for a deleted account.
	Bot bool
}

// Repository is what an account sees of a repository.
type Repository struct {
	Repo
	DefaultBranch string
	// CanPush is for the account itself. It is false if the repository is archived.
	CanPush bool
}

// Text is what the author of an issue or pull request wrote.
type Text struct{ Title, Body string }

// Issue is an issue, or a pull request seen as one.
type Issue struct {
	Text
	Number       int64
	URL          string
	Author       User
	Labels       []string
	IsPull, Open bool
	// CreatedAt is not set in a Pull.
	CreatedAt, UpdatedAt time.Time
}

// EventKind is what happened in an Event.
type EventKind string

// The kinds of event.
const (
	Labeled         EventKind = "labeled"
	ReviewRequested EventKind = "review_requested"
)

// Event is something that a user did to an issue or pull request.
type Event struct {
	ID    int64
	Kind  EventKind
	Actor User
	// Subject is the label's name, or the login of the user who was asked.
	Subject string
	At      time.Time
}

// Comment is a message in the conversation of an issue or pull request.
type Comment struct {
	ID        int64
	URL, Body string
	Author    User
	CreatedAt time.Time
}

// Branch is a branch of some repository.
type Branch struct {
	Repo Repo
	Name string
}

// Pull is a pull request. Its Title has no prefix that marks a draft.
type Pull struct {
	Issue
	// Head.Repo is empty if the fork was deleted.
	Head       Branch
	HeadCommit string
	Base       string
	Draft      bool
	// MergeCommit is set only once it is merged: the merge, the squash, or the tip after a rebase.
	MergeCommit string
}

// PullDraft is a pull request to open.
type PullDraft struct {
	Text
	Head  Branch
	Base  string
	Draft bool
}

// PullPatch changes only the fields that are set.
type PullPatch struct {
	Title, Body *string
	Draft       *bool
	Close       bool
}

// Verdict is what a review concludes.
type Verdict string

// The verdicts of a review. One that was dismissed counts as Commented.
const (
	Approved         Verdict = "approved"
	ChangesRequested Verdict = "changes_requested"
	Commented        Verdict = "commented"
)

// Review is a submitted review. Its CreatedAt is when it was submitted.
type Review struct {
	Comment
	Verdict Verdict
	Lines   []LineComment
}

// Place is a line, or a range of lines, in a pull request's changes.
type Place struct {
	Path string `json:"path"`
	// Line is the last line, or 0 for the whole file. StartLine is 0 unless it is a range.
	Line      int64 `json:"line,omitempty"`
	StartLine int64 `json:"startLine,omitempty"`
	// Old means that the numbers are those of the file before the change.
	Old bool `json:"old,omitempty"`
}

// LineComment is a review's comment on a place.
type LineComment struct {
	Place
	ID int64 `json:"id"`
	// ThreadID is the ID of the first comment of its thread.
	ThreadID int64 `json:"threadId"`
	// Commit is the head whose lines Place counts. Hunk is the part of the diff that ends at the place.
	Commit string `json:"commit"`
	Hunk   string `json:"hunk,omitempty"`
	Body   string `json:"body"`
	URL    string `json:"url,omitempty"`
}

// ReviewDraft is a review of a commit. Of each of its Lines, only Place and Body are sent.
type ReviewDraft struct {
	Commit, Body string
	Lines        []LineComment
}

// CheckState is how far a check is.
type CheckState string

// The states of a check. One that was skipped, cancelled or is only a warning has CheckPassed, since no change to the code mends it.
const (
	CheckPending CheckState = "pending"
	CheckPassed  CheckState = "passed"
	CheckFailed  CheckState = "failed"
)

// Check is a CI job or a commit status.
type Check struct {
	Name             string
	State            CheckState
	Description, URL string
	// JobID names the log, where Checks already knows it.
	JobID int64
}
