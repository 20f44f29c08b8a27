package notice

// FinishedWork describes, in words, the unmerged work that a notice is about. The issue has the same as figures.
type FinishedWork struct {
	Identifier     string   `json:"identifier"`
	Title          string   `json:"title"`
	HeadCommit     string   `json:"headCommit"`
	Change         string   `json:"change" example:"2 files +10 -3" doc:"Empty if it has not been measured"`
	Check          string   `json:"check" enum:"passed,failed,not_run"`
	Cost           string   `json:"cost" example:"$0.42"`
	PullRequest    string   `json:"pullRequest,omitempty" example:"#12 (open)"`
	PullRequestURL string   `json:"pullRequestUrl,omitempty"`
	Unusual        []string `json:"unusual" doc:"What to know before merging, such as a refused host or a changed check script"`
}
