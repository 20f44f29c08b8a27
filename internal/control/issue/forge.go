package issue

import (
	"context"
	"fmt"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// PullState is how far an issue's pull request is.
type PullState string

// The states of a pull request. A wanted one opens once the issue has work and no run.
const (
	PullWanted PullState = "wanted"
	PullDraft  PullState = "draft"
	PullOpen   PullState = "open"
	PullMerged PullState = "merged"
	PullClosed PullState = "closed"
)

// PullRequest is an issue's pull request, as Belay last saw it.
type PullRequest struct {
	State   PullState `json:"state" enum:"wanted,draft,open,merged,closed"`
	Number  int64     `json:"number,omitempty"`
	URL     string    `json:"url,omitempty"`
	Problem string    `json:"problem,omitempty" doc:"Why it is not up to date. Belay keeps trying"`
}

// Ended reports whether the pull request was merged or closed.
func (p *PullRequest) Ended() bool {
	return p != nil && (p.State == PullMerged || p.State == PullClosed)
}

// InWords returns a phrase such as "#12 (draft)". It is empty for nil.
func (p *PullRequest) InWords() string {
	switch {
	case p == nil:
		return ""
	case p.Number == 0:
		return "not open yet"
	}
	return fmt.Sprintf("#%d (%s)", p.Number, p.State)
}

// ForgeSource is the issue or pull request on a forge that a task came from.
type ForgeSource struct {
	URL    string `json:"url"`
	Review bool   `json:"review,omitempty" doc:"It is a pull request, and the task is to review it"`
}

// OnForge is what an issue has on a forge.
type OnForge struct {
	PullRequest *PullRequest `json:"pullRequest,omitempty"`
	ForgeSource *ForgeSource `json:"forgeSource,omitempty"`
}

// IsReview reports whether the issue is the review of someone else's pull request. Its runs are given no secrets.
func (f OnForge) IsReview() bool { return f.ForgeSource != nil && f.ForgeSource.Review }

// ForgeOf returns what the issue has on a forge.
func ForgeOf(row db.Issue) (f OnForge) {
	if row.Forge != "" {
		f, _ = jsonx.Decode[OnForge](row.Forge) // only SaveForge writes it
	}
	return f
}

// SaveForge changes what the issue has on a forge.
func SaveForge(ctx context.Context, tx *store.Tx, row *db.Issue, change func(*OnForge)) error {
	f := ForgeOf(*row)
	change(&f)
	row.Forge = jsonx.Encode(f)
	return tx.SetIssueForge(ctx, row.ID, row.Forge)
}

// LinkRole says what a forge's issue or pull request is to the issue that is linked to it.
type LinkRole string

// The roles of a link.
const (
	// LinkPull is the issue's own pull request.
	LinkPull LinkRole = "pull"
	// LinkSource is the forge's issue that asked for the work.
	LinkSource LinkRole = "source"
	// LinkReview is the pull request to review.
	LinkReview LinkRole = "review"
)

// WantPullRequest has the issue's work sent as a pull request, unless one is open or wanted already.
func WantPullRequest(ctx context.Context, tx *store.Tx, row *db.Issue) error {
	if known := ForgeOf(*row).PullRequest; known != nil && !known.Ended() {
		return nil
	}
	tx.Notify(store.TopicForges)
	link := db.ForgeLink{ID: store.NewID(), CompanyID: row.CompanyID, IssueID: row.ID, Role: string(LinkPull), Active: true, State: "{}"}
	if err := tx.SaveForgeLink(ctx, db.SaveForgeLinkParams(link)); err != nil {
		return err
	}
	return SaveForge(ctx, tx, row, func(f *OnForge) { f.PullRequest = &PullRequest{State: PullWanted} })
}

// wantsPullRequest reports whether a new issue gets one. A sub-issue's work goes into its parent's, so it does not by default.
func wantsPullRequest(ctx context.Context, tx *store.Tx, row db.Issue, asked *bool) (bool, error) {
	if asked != nil || row.ProjectID == nil || row.ParentID != nil {
		return asked != nil && *asked, nil
	}
	project, err := tx.GetProjectBrief(ctx, *row.ProjectID)
	return project.PullRequests, err
}

// TellForge marks the issue as changed, if a forge shows it.
func TellForge(ctx context.Context, tx *store.Tx, row db.Issue) error {
	if row.Forge == "" {
		return nil
	}
	tx.Notify(store.TopicForges)
	return tx.TouchIssueForgeLinks(ctx, row.ID)
}

// checkMayActAs keeps a member from having work pushed with another person's credential, by making that person responsible for it.
func checkMayActAs(ctx context.Context, tx *store.Tx, actor control.Actor, userID string) error {
	if userID == "" || userID == actor.UserID || actor.IsOwnerOrOperator() || actor.Type == control.ActorSystem {
		return nil
	}
	signedIn, err := tx.HasForgeCredential(ctx, userID)
	if signedIn {
		return fault.New(fault.Forbidden,
			"responsibleUserId: that person's forge account would send the work, so only they or an owner may set this")
	}
	return err
}
