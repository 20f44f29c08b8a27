package wire

// Job asks a runner for work on a repository outside any run. Exactly one of the fields after Start is set.
type Job struct {
	// Start describes the issue, and the agent whose sandbox and environment are used for a check. Its lease, context
	// and task are empty.
	Start Start `json:"start,omitzero"`

	Changes *ChangesJob `json:"changes,omitempty"`
	Merge   *MergeJob   `json:"merge,omitempty"`
	Deliver *DeliverJob `json:"deliver,omitempty"`
	Collect *CollectJob `json:"collect,omitempty"`
	Diff    *DiffJob    `json:"diff,omitempty"`
	Read    *ReadJob    `json:"read,omitempty"`

	Remotes   *RemotesJob   `json:"remotes,omitempty"`
	Publish   *PublishJob   `json:"publish,omitempty"`
	Conflicts *ConflictsJob `json:"conflicts,omitempty"`

	Commits *CommitsJob `json:"commits,omitempty"`
	Vet     *VetJob     `json:"vet,omitempty"`
}

// JobResult is the reply to Job. Only the fields for that kind of job are set.
type JobResult struct {
	Changes *Changes     `json:"changes,omitempty"`
	Merge   *MergeResult `json:"merge,omitempty"`
	// Prepared and Delivered are the reply to a DeliverJob. They mean the same as in a run's prepared and end events.
	Prepared  *Prepared   `json:"prepared,omitempty"`
	Delivered *Result     `json:"delivered,omitempty"`
	Collected []Collected `json:"collected,omitempty"`
	Diff      *Diff       `json:"diff,omitempty"`
	Read      *ReadResult `json:"read,omitempty"`

	Remotes   []string   `json:"remotes,omitempty"`
	Published *Published `json:"published,omitempty"`
	Conflicts []string   `json:"conflicts,omitempty"`

	Commits []PastCommit `json:"commits,omitempty"`
	Vetted  *Vetted      `json:"vetted,omitempty"`
}

// ChangesJob asks what merging the issue's branch would change in its target.
type ChangesJob struct {
	// RunIDs lists the issue's runs. A commit whose trailer names one of them counts as the issue's own.
	RunIDs  []string `json:"runIds"`
	NoPatch bool     `json:"noPatch,omitempty"`
}

// MaxChangesPatchBytes is the size at which a runner truncates Changes.Patch.
const MaxChangesPatchBytes = 4 << 20

// Changes describes what merging an issue's branch now would change in its target.
type Changes struct {
	TargetBranch string          `json:"targetBranch"`
	TargetCommit string          `json:"targetCommit"`
	HeadCommit   string          `json:"headCommit" doc:"The branch's tip, which a merge must name. Empty if there is no branch"`
	Tree         string          `json:"tree" doc:"The tree that the target would have"`
	Commits      []ChangedCommit `json:"commits" doc:"Oldest first"`
	Files        []ChangedFile   `json:"files"`
	Conflicts    []string        `json:"conflicts" doc:"The paths that keep it from being merged"`
	Patch        string          `json:"patch"`
	Truncated    bool            `json:"truncated" doc:"The patch was cut at 4 MiB"`
	// Merge is set if the branch is already merged into the target.
	Merge *Merge `json:"merge,omitempty" hidden:"true"`
	// Undone means that the server has a merge on record that is no longer in the target.
	Undone bool `json:"undone,omitempty" hidden:"true"`
}

// ChangedCommit is a commit that a merge would bring.
type ChangedCommit struct {
	Commit  string `json:"commit"`
	Subject string `json:"subject"`
	Author  string `json:"author"`
	Own     bool   `json:"own" doc:"One of the issue's runs made it"`
}

// ChangedFile is a file that a merge would change.
type ChangedFile struct {
	Path         string `json:"path"`
	OldPath      string `json:"oldPath,omitempty" doc:"Set for a rename"`
	LinesAdded   int    `json:"linesAdded"`
	LinesRemoved int    `json:"linesRemoved"`
	Binary       bool   `json:"binary,omitempty"`
}

// Merge records that a branch was merged.
type Merge struct {
	// Head is the tip of the branch that was merged. Commit is the first commit on the target branch, Into, that
	// contains its changes.
	Head   string `json:"head"`
	Commit string `json:"commit"`
	Into   string `json:"into"`
	// Elsewhere means that the merge was made in another clone and has not been seen in the project's repository yet.
	Elsewhere bool `json:"elsewhere,omitempty"`
}

// MergeJob merges the issue's branch into its target. It runs the check first, if one is needed.
type MergeJob struct {
	Head   string   `json:"head"`
	Squash bool     `json:"squash,omitempty"`
	RunIDs []string `json:"runIds"`
	// Passed means that the check has already passed on Head. It then runs again only if the merged tree differs from Head's.
	Passed  bool `json:"passed,omitempty"`
	NoCheck bool `json:"noCheck,omitempty"`
	// Onto, if set, is a commit to merge with in place of the target. The job then only runs the check and changes nothing.
	Onto string `json:"onto,omitempty"`
}

// MergeResult has no Merge if the check failed, or if only the check was asked for.
type MergeResult struct {
	Tree string `json:"tree"`
	// Target is the commit with which the branch was merged.
	Target string `json:"target,omitempty"`
	Check  *Check `json:"check,omitempty"`
	Merge  *Merge `json:"merge,omitempty"`
}

// DeliverJob commits, checks and pushes what the issue's workspace holds, as the end of a run does.
type DeliverJob struct {
	// Finished means that the agent had reported its work as done. Summary is that report.
	Finished   bool   `json:"finished,omitempty"`
	Summary    string `json:"summary,omitempty"`
	AllowLarge bool   `json:"allowLarge,omitempty"`
	// Checked is a commit that was already checked. The check is skipped if it is still the branch's tip.
	Checked string `json:"checked,omitempty"`
	// Adopt is set for an issue that has no work of its own, and takes another's.
	Adopt *Adoption `json:"adopt,omitempty"`
}

// Adoption names the work that a DeliverJob makes an issue's branch of. The hub puts its commits into the job's Start.
type Adoption struct {
	FromIssueID string `json:"fromIssueId"`
	Head        string `json:"head"`
}

// CollectJob removes the workspaces, homes and branches of merged and deleted issues.
type CollectJob struct {
	DryRun bool `json:"dryRun,omitempty"`
	// Quick does only what the runner's next regular sweep would.
	Quick bool `json:"quick,omitempty"`
}

// CollectedSpare is the Collected.What of a clone that was made ahead, which belongs to no issue.
const CollectedSpare = "spare"

// Collected says whether one of an issue's leftovers on a runner was removed or kept, and why.
type Collected struct {
	Issue  string `json:"issue" doc:"Empty for a spare clone"`
	What   string `json:"what" enum:"workspace,home,branch,commits,spare"`
	Name   string `json:"name" doc:"Its path, or the branch's name"`
	Freed  bool   `json:"freed" doc:"In a dry run, that it would be"`
	Bytes  int64  `json:"bytes" doc:"Counted for a folder that is freed"`
	Reason string `json:"reason" doc:"Why it is freed or kept"`
}

// Holdings asks the hub for the state of the issues that a runner has files or branches for (IssueIDs), and reports
// changes that the runner has noticed on their branches (News).
type Holdings struct {
	IssueIDs []string       `json:"issueIds,omitempty"`
	News     []BranchUpdate `json:"news,omitempty"`
}

// BranchUpdate is a change to an issue's branch that a person made with plain git.
type BranchUpdate struct {
	IssueID string `json:"issueId"`
	// Was is the branch's tip according to the server, and Head is its actual tip.
	Was    string `json:"was"`
	Head   string `json:"head"`
	Merge  *Merge `json:"merge,omitempty"`
	Undone bool   `json:"undone,omitempty"`
	// Target is set if the target's tip is no longer IssueState.ObstacleTarget. Conflicts are then those with that tip.
	Target    string   `json:"target,omitempty"`
	Conflicts []string `json:"conflicts,omitempty"`
}

// IssueStates is the reply to Holdings. It omits issues that the server does not know.
type IssueStates struct {
	Issues []IssueState `json:"issues"`
	// Revision answers a Holdings that names no issue. It changes with each entry in the activity log, such as a merge or a deletion.
	Revision string `json:"revision,omitempty"`
}

// IssueState is what a runner needs to know about an issue to detect its merge and to remove its files.
type IssueState struct {
	Issue
	Project Project   `json:"project"`
	State   HeldState `json:"state"`
	// ObstacleTarget is the target's tip with which the branch is known to conflict or to fail its check, if there is one.
	ObstacleTarget string `json:"obstacleTarget,omitempty"`
}

// HeldState says whether an issue's files are still needed.
type HeldState string

// The states of an issue whose files a runner has. HeldWorking means that an agent is working on the issue, open or closed.
// HeldDiscarded is for a trial whose work nobody wants any more.
const (
	HeldWorking   HeldState = "working"
	HeldOpen      HeldState = "open"
	HeldClosed    HeldState = "closed"
	HeldDeleted   HeldState = "deleted"
	HeldDiscarded HeldState = "discarded"
)
