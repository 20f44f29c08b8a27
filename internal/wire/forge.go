package wire

// ForgeRequest asks how git reaches an issue's repository on its forge. The hub answers a runner that has had a run of the
// issue, or has a job for it. A runner asks at each use, since the credential may expire.
type ForgeRequest struct {
	IssueID string `json:"issueId"`
}

// ForgeAccess is the reply to ForgeRequest. It is empty if the repository is on no forge of the company's.
type ForgeAccess struct {
	// URL is the repository. PushURL is where the issue's branch goes: the same, or a fork.
	URL      string `json:"url,omitempty"`
	PushURL  string `json:"pushUrl,omitempty"`
	Username string `json:"username,omitempty"`
	Password string `json:"password,omitempty"`

	// Base is the branch that the pull request is for. Branch is its own branch at PushURL, and Pushed the last commit that Belay
	// put there. They are empty before the first push.
	Base   string `json:"base,omitempty"`
	Branch string `json:"branch,omitempty"`
	Pushed string `json:"pushed,omitempty"`
	// Review is the pull request that the issue is to review.
	Review *ForgeReview `json:"review,omitempty"`
}

// ForgeReview is a commit to review, and a ref at the forge that leads to it.
type ForgeReview struct {
	Ref    string `json:"ref"`
	Commit string `json:"commit"`
}

// ReviewBranch is the branch of origin under which a review's clone has the commit to review.
const ReviewBranch = "belay/under-review"

// RemotesJob asks for the remotes of a repository that is a path. It needs no issue.
type RemotesJob struct {
	Repository string `json:"repository"`
	// Branch, if it tracks a remote, makes that one likelier.
	Branch string `json:"branch,omitempty"`
}

// PublishJob pushes a delivered commit to the forge.
type PublishJob struct {
	Head string `json:"head"`
	// DefaultBase stands in for a target branch that the forge does not have.
	DefaultBase string `json:"defaultBase"`
	// Opened means that the pull request exists, so a branch that is gone was deleted on purpose.
	Opened bool `json:"opened,omitempty"`
}

// Published is the reply to PublishJob.
type Published struct {
	Branch string `json:"branch"`
	Base   string `json:"base"`
	// Template is the repository's template for pull requests, from the base.
	Template string `json:"template,omitempty"`
	// Foreign is the branch's tip if someone else's change to it kept it from being pushed.
	Foreign string `json:"foreign,omitempty"`
}

// ConflictsJob asks which paths keep the pull request's branch from being merged into its base, as the forge has them now.
type ConflictsJob struct{}
