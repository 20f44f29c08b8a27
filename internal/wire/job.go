package wire

// Job asks a runner for work on a repository outside any run. Exactly one of the fields after Start is set.
type Job struct {
	// Start describes the issue, and the agent whose sandbox and variables a check gets. It has no lease, context or task.
	Start Start `json:"start,omitzero"`

	Changes *ChangesJob `json:"changes,omitempty"`
	Merge   *MergeJob   `json:"merge,omitempty"`
	Deliver *DeliverJob `json:"deliver,omitempty"`
	Collect *CollectJob `json:"collect,omitempty"`
}

// JobResult has the field that answers the job.
type JobResult struct {
	Changes *Changes     `json:"changes,omitempty"`
	Merge   *MergeResult `json:"merge,omitempty"`
	// Prepared and Delivered answer DeliverJob, as they would begin and end a run.
	Prepared  *Prepared   `json:"prepared,omitempty"`
	Delivered *Result     `json:"delivered,omitempty"`
	Collected []Collected `json:"collected,omitempty"`
}

// ChangesJob asks what a merge of the issue's branch would bring.
type ChangesJob struct {
	// RunIDs are the issue's runs, by which its own commits are known.
	RunIDs  []string `json:"runIds"`
	NoPatch bool     `json:"noPatch,omitempty"`
}

// MaxChangesPatchBytes is the most of a merge's patch that a runner reports.
const MaxChangesPatchBytes = 4 << 20

// Changes is what a merge of an issue's branch would bring to its target now.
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
	// Merge is set if the target has the branch's work already.
	Merge *Merge `json:"merge,omitempty" hidden:"true"`
	// Undone says that the target no longer has the merge that the server knows of.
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

// Merge says where a branch's work went.
type Merge struct {
	// Head is the branch's tip that was merged, and Commit the first commit of the branch Into that has its work.
	Head   string `json:"head"`
	Commit string `json:"commit"`
	Into   string `json:"into"`
	// Elsewhere says that it was made in another clone, and has not been seen in the project's repository yet.
	Elsewhere bool `json:"elsewhere,omitempty"`
}

// MergeJob merges the issue's branch into its target, after the check if that has to run.
type MergeJob struct {
	Head   string   `json:"head"`
	Squash bool     `json:"squash,omitempty"`
	RunIDs []string `json:"runIds"`
	// Passed means that the check has passed on Head, so it runs only for another tree.
	Passed  bool `json:"passed,omitempty"`
	NoCheck bool `json:"noCheck,omitempty"`
	// Onto, if set, asks only for the check of the merge with that commit. Nothing is changed.
	Onto string `json:"onto,omitempty"`
}

// MergeResult has no Merge if the check failed, or if only the check was asked for.
type MergeResult struct {
	Tree  string `json:"tree"`
	Check *Check `json:"check,omitempty"`
	Merge *Merge `json:"merge,omitempty"`
}

// DeliverJob commits, checks and pushes what the issue's workspace holds, as the end of a run does.
type DeliverJob struct {
	// Finished says that the agent had handed its work in, with Summary.
	Finished   bool   `json:"finished,omitempty"`
	Summary    string `json:"summary,omitempty"`
	AllowLarge bool   `json:"allowLarge,omitempty"`
	// Checked is the commit whose check has run already.
	Checked string `json:"checked,omitempty"`
}

// CollectJob frees what merged and deleted issues have left.
type CollectJob struct {
	DryRun bool `json:"dryRun,omitempty"`
}

// Collected is what became of one thing that a runner holds for an issue.
type Collected struct {
	Issue  string `json:"issue"`
	What   string `json:"what" enum:"workspace,home,branch,commits"`
	Name   string `json:"name" doc:"Its path, or the branch's name"`
	Freed  bool   `json:"freed" doc:"In a dry run, that it would be"`
	Bytes  int64  `json:"bytes" doc:"Counted for a folder that is freed"`
	Reason string `json:"reason" doc:"Why it is freed or kept"`
}

// Holdings lists the issues that a runner has files or branches for, and tells what it has seen of their branches.
type Holdings struct {
	IssueIDs []string       `json:"issueIds,omitempty"`
	News     []BranchUpdate `json:"news,omitempty"`
}

// BranchUpdate is a change to an issue's branch that a person made with plain git.
type BranchUpdate struct {
	IssueID string `json:"issueId"`
	// Was is the head that the server had, and Head the branch's tip now.
	Was    string `json:"was"`
	Head   string `json:"head"`
	Merge  *Merge `json:"merge,omitempty"`
	Undone bool   `json:"undone,omitempty"`
}

// HeldIssues answers Holdings. It leaves out the issues that the server knows nothing of.
type HeldIssues struct {
	Issues []HeldIssue `json:"issues"`
}

// HeldIssue is an issue as a runner needs to know it, to notice its merge and to free its files.
type HeldIssue struct {
	Issue
	Project Project   `json:"project"`
	State   HeldState `json:"state"`
}

// HeldState says whether an issue's files are still needed.
type HeldState string

// The states.
const (
	HeldWorking HeldState = "working"
	HeldOpen    HeldState = "open"
	HeldClosed  HeldState = "closed"
	HeldDeleted HeldState = "deleted"
)
