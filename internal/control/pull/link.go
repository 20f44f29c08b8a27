package pull

import (
	"context"
	"errors"
	"time"

	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/control/notice"
	"github.com/belay/belay/internal/forge"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// link is a row of forge_links with its state decoded.
type link struct {
	db.ForgeLink
	linkState
}

// linkState is what Belay has sent and seen. Each role uses a part of it.
type linkState struct {
	Failure failure `json:"failure,omitzero"`

	Push        pushState        `json:"push,omitzero"`
	Description descriptionState `json:"description,omitzero"`
	Read        readState        `json:"read,omitzero"`
	CI          roundState       `json:"ci,omitzero"`
	Conflict    roundState       `json:"conflict,omitzero"`
	// Comment is the one comment that is kept up to date: the attestation on a pull request, or the progress on an issue.
	Comment keptComment `json:"comment,omitzero"`
	// FailedChecks names the checks that caused the last round of CI.
	FailedChecks []string `json:"failedChecks,omitempty"`
	// Merged is set once the pull request is.
	Merged bool `json:"merged,omitempty"`
	// ReportedRunID is the last run whose summary the pull request has.
	ReportedRunID string `json:"reportedRunId,omitempty"`

	// Note is what the agent wants the forge's issue to show while it works.
	Note string `json:"note,omitempty"`
	// Silent is set for a forge's issue that gets no comment, since the account is only a visitor there.
	Silent bool `json:"silent,omitempty"`

	// ReviewCommit is the commit to review, and ReviewLines are the comments so far.
	ReviewCommit string              `json:"reviewCommit,omitempty"`
	ReviewLines  []forge.LineComment `json:"reviewLines,omitempty"`
}

// pushState says where an issue's branch is on the forge.
type pushState struct {
	// Fork is empty if the branch is in the repository itself.
	Fork   string `json:"fork,omitempty"`
	Branch string `json:"branch,omitempty"`
	Base   string `json:"base,omitempty"`
	// Head is the last commit that was pushed, and Before is the one before it, which the forge may show for a moment more.
	Head   string `json:"head,omitempty"`
	Before string `json:"before,omitempty"`
	// Status identifies the last commit status that was set.
	Status string `json:"status,omitempty"`
	// AskedFor is the issue's head when a person last asked for the pull request.
	AskedFor string `json:"askedFor,omitempty"`
}

// readState says how far a pull request's comments have been read.
type readState struct {
	// UpdatedAt is by the forge's clock, and SeenAt, when Belay first saw that, is by its own.
	UpdatedAt time.Time `json:"updatedAt"`
	SeenAt    time.Time `json:"seenAt"`
	// Settled is set once they were read late enough that no more can arrive within the second of UpdatedAt.
	Settled bool `json:"settled,omitempty"`
}

// slowestComment is how long a busy forge may take to show a comment, counted from the second that it has stamped it with.
const slowestComment = 10 * time.Second

// next returns the state after a reading that began at the given time, and found the forge's time to be updatedAt.
func (r readState) next(updatedAt, began time.Time) readState {
	if !r.UpdatedAt.Equal(updatedAt) {
		return readState{UpdatedAt: updatedAt, SeenAt: time.Now()}
	}
	r.Settled = began.Sub(r.SeenAt).Abs() > slowestComment
	return r
}

func (r readState) covers(updatedAt time.Time) bool {
	return r.Settled && !updatedAt.After(r.UpdatedAt)
}

func decodeLink(row db.ForgeLink) (l link, err error) {
	l.ForgeLink = row
	l.linkState, err = jsonx.Decode[linkState](row.State)
	return l, err
}

func (l *link) role() issue.LinkRole { return issue.LinkRole(l.Role) }

func (l *link) baseRepo() forge.Repo {
	repo, _ := forge.ParseRepo(l.Repository) // it is empty, or was a Repo
	return repo
}

// headRepo is the repository that has the issue's branch.
func (l *link) headRepo() forge.Repo {
	if fork, found := forge.ParseRepo(l.Push.Fork); found {
		return fork
	}
	return l.baseRepo()
}

func (l *link) save(ctx context.Context, tx *store.Tx) error {
	l.State = jsonx.Encode(l.linkState)
	return tx.SaveForgeLink(ctx, db.SaveForgeLinkParams(l.ForgeLink))
}

// newestLink returns the issue's newest link in one of the roles, active or not. Its ID is empty if there is none.
func newestLink(ctx context.Context, q *db.Queries, issueID string, roles ...issue.LinkRole) (link, error) {
	rows, err := q.ListIssueForgeLinks(ctx, issueID)
	for _, role := range roles {
		for _, row := range rows {
			if row.Role == string(role) {
				return decodeLink(row)
			}
		}
	}
	return link{}, err
}

// errLinkEnded ends the work on a link that was deleted or abandoned meanwhile.
var errLinkEnded = errors.New("the link has ended")

// work is one turn at bringing a link and its forge up to date with each other.
type work struct {
	account
	link
	issue db.Issue
	// reviewers and unknown are set by trustsHere.
	reviewers *[]string
	unknown   string
}

// update changes the link and its issue in one transaction. Both are read again first, and the link is saved afterwards.
func (w *work) update(ctx context.Context, change func(context.Context, *store.Tx) error) error {
	link, on := w.link, w.issue
	err := w.service.Store.Write(ctx, w.CompanyID, func(ctx context.Context, tx *store.Tx) error {
		if err := w.reload(ctx, tx.Queries); err != nil {
			return err
		}
		if err := change(ctx, tx); err != nil {
			return err
		}
		return w.save(ctx, tx)
	})
	if err != nil {
		w.link, w.issue = link, on
	}
	return err
}

// record is update for a change to the link alone.
func (w *work) record(ctx context.Context, change func()) error {
	return w.update(ctx, func(context.Context, *store.Tx) error {
		change()
		return nil
	})
}

func (w *work) reload(ctx context.Context, q *db.Queries) error {
	row, err := q.GetForgeLink(ctx, w.ID)
	if store.IsNoRows(err) || err == nil && !row.Active {
		return errLinkEnded
	}
	if err == nil {
		w.link, err = decodeLink(row)
	}
	if err == nil {
		w.issue, err = q.GetIssue(ctx, row.IssueID)
	}
	return err
}

// showPull changes what the issue shows of its pull request, and has the forge's issue show that too.
func (w *work) showPull(ctx context.Context, tx *store.Tx, change func(*issue.PullRequest)) error {
	known := issue.ForgeOf(w.issue).PullRequest
	if w.role() != issue.LinkPull || known == nil {
		return nil
	}
	changed := *known
	change(&changed)
	if changed == *known {
		return nil
	}
	if err := issue.SaveForge(ctx, tx, &w.issue, func(f *issue.OnForge) { f.PullRequest = &changed }); err != nil {
		return err
	}
	tx.Notify(store.TopicForges)
	return tx.TouchIssueSourceLink(ctx, w.IssueID)
}

// deactivate ends the link, with the notices about it.
func (w *work) deactivate(ctx context.Context, tx *store.Tx) error {
	w.Active, w.Synced = false, w.Revision
	if err := w.recover(ctx, tx); err != nil {
		return err
	}
	if err := notice.Clear(ctx, tx, w.unknownSubject(), notice.Forge); err != nil {
		return err
	}
	return notice.Clear(ctx, tx, w.roundsSubject(), notice.Forge)
}

// abandon ends a link whose forge is being removed.
func abandon(ctx context.Context, tx *store.Tx, row db.ForgeLink) error {
	w := work{link: link{ForgeLink: row}}
	if err := w.reload(ctx, tx.Queries); err != nil {
		return err
	}
	if err := w.deactivate(ctx, tx); err != nil {
		return err
	}
	if w.role() == issue.LinkPull {
		if err := issue.SaveForge(ctx, tx, &w.issue, func(f *issue.OnForge) { f.PullRequest = nil }); err != nil {
			return err
		}
	}
	return w.save(ctx, tx)
}
