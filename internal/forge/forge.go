// Package forge is what Belay needs of GitHub, Gitea and Forgejo, as one interface. It knows no database.
package forge

import (
	"context"
	"time"
)

// Client is one account's access to a forge. It is safe for concurrent use, and never repeats a write. A failure is an *Error.
// Every list is whole, however many pages that takes.
type Client interface {
	// Self returns the account that the credential belongs to.
	Self(ctx context.Context) (User, error)
	// GitCredential returns what git sends over HTTP to reach the repository. It may expire, so ask at each use.
	GitCredential(ctx context.Context, repo Repo) (username, password string, err error)

	// Repository follows a rename, so the answer may name another Repo.
	Repository(ctx context.Context, repo Repo) (Repository, error)
	// Fork returns the account's fork of the repository, which it makes if there is none.
	Fork(ctx context.Context, repo Repo) (Repo, error)
	// CanWrite reports whether that user may push to the repository. It fails with Forbidden if the forge does not tell this account.
	CanWrite(ctx context.Context, repo Repo, login string) (bool, error)
	// WritingReviewers lists those of a pull request's latest reviewers whom the forge shows to everyone as able to push.
	WritingReviewers(ctx context.Context, repo Repo, number int64) (logins []string, err error)
	// BranchTip returns the commit that a branch is at.
	BranchTip(ctx context.Context, repo Repo, branch string) (string, error)

	// Updated lists the issues and pull requests, open or closed, that have changed at or after since. A comment, a review,
	// a label, a request for a review, a merge and a closing are all changes.
	Updated(ctx context.Context, repo Repo, since time.Time) ([]Issue, error)
	// Issue returns an issue, or a pull request seen as one.
	Issue(ctx context.Context, repo Repo, number int64) (Issue, error)
	// TextAt returns the title and body that an issue or pull request had at that time. Forges count in seconds, so an edit in the
	// same second counts as later. It fails with Edited if the text may have changed since, and the forge does not give the older one.
	TextAt(ctx context.Context, repo Repo, number int64, at time.Time) (Text, error)
	// Events lists who has added a label or asked for a review, oldest first.
	Events(ctx context.Context, repo Repo, number int64) ([]Event, error)

	// Comments lists the conversation's comments that were written or edited at or after since, oldest first. The zero time lists all.
	Comments(ctx context.Context, repo Repo, number int64, since time.Time) ([]Comment, error)
	AddComment(ctx context.Context, repo Repo, number int64, body string) (Comment, error)
	EditComment(ctx context.Context, repo Repo, id int64, body string) error

	Pull(ctx context.Context, repo Repo, number int64) (Pull, error)
	// FindPull returns the open pull request from head into the branch base.
	FindPull(ctx context.Context, repo Repo, head Branch, base string) (Pull, error)
	// OpenPull fails with Exists if FindPull would find one.
	OpenPull(ctx context.Context, repo Repo, draft PullDraft) (Pull, error)
	EditPull(ctx context.Context, repo Repo, number int64, patch PullPatch) error
	// Diff returns a pull request's changes as git prints them, up to MaxDiffBytes.
	Diff(ctx context.Context, repo Repo, number int64) (string, error)

	// Reviews lists a pull request's submitted reviews, oldest first, each with all of its line comments. A reply is in a review too.
	Reviews(ctx context.Context, repo Repo, number int64) ([]Review, error)
	// AddReview submits a review that neither approves nor asks for changes.
	AddReview(ctx context.Context, repo Repo, number int64, draft ReviewDraft) (Review, error)
	// Reply adds to the thread of a line comment that Reviews has listed. Reviews then lists the reply as a line comment with that body.
	Reply(ctx context.Context, repo Repo, number int64, to LineComment, body string) error

	// Checks lists the newest result of each CI job and commit status on a commit.
	Checks(ctx context.Context, repo Repo, commit string) ([]Check, error)
	// Log returns the last MaxLogBytes of a check's log, as plain text. It is empty if the forge does not hold the log.
	Log(ctx context.Context, repo Repo, commit string, check Check) (string, error)
	// SetStatus adds a commit status. Checks then lists it with the same name, state and description.
	SetStatus(ctx context.Context, repo Repo, commit string, status Check) error
}

// The limits on what is read from a forge and sent to one.
const (
	MaxDiffBytes = 16 << 20
	MaxLogBytes  = 16 << 10
	// MaxBodyBytes is the longest comment or description that every forge takes.
	MaxBodyBytes = 60_000
	// MaxDescriptionRunes is the longest description of a commit status.
	MaxDescriptionRunes = 140
)

// Kind is the API that a forge speaks. Forgejo speaks Gitea's.
type Kind string

// The kinds of forge.
const (
	GitHub Kind = "github"
	Gitea  Kind = "gitea"
)

// Credential is a token, or a GitHub App's id and private key.
type Credential struct {
	Token string `json:"token,omitempty" maxLength:"4096"`
	AppID string `json:"appId,omitempty" maxLength:"100" doc:"A GitHub App's id or client id, in place of a token"`
	// PrivateKey is in PEM.
	PrivateKey string `json:"privateKey,omitempty" maxLength:"16384" doc:"The App's, in PEM"`
}
