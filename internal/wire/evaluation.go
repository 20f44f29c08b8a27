package wire

// Answer is the merged work that a trial of an evaluation is judged by, and must not see.
type Answer struct {
	Commit string `json:"commit"`
	// TestPaths are the project's patterns. If there are none, the usual ones apply.
	TestPaths []string `json:"testPaths,omitempty"`
}

// CommitsJob asks for the newest commits of the project's base branch that changed both tests and code.
type CommitsJob struct {
	Limit     int      `json:"limit"`
	TestPaths []string `json:"testPaths,omitempty"`
}

// PastCommit is a commit that may serve as a task.
type PastCommit struct {
	Commit  string `json:"commit"`
	Parent  string `json:"parent"`
	Message string `json:"message"`
}

// VetJob runs a past task's check once, to find out whether it tells the task's base from its answer.
type VetJob struct {
	// Base is where the work started, and Head where it ended. Merged, if set, is the target's commit that took it in.
	Base      string   `json:"base"`
	Head      string   `json:"head"`
	Merged    string   `json:"merged,omitempty"`
	TestPaths []string `json:"testPaths,omitempty"`
	Setup     string   `json:"setup,omitempty"`
	Check     string   `json:"check"`
	// AtBase checks the base with the answer's tests laid over it, in place of the answer.
	AtBase bool `json:"atBase,omitempty"`
}

// Vetted is the reply to VetJob. Base and Answer are two commits that differ by the task's work.
type Vetted struct {
	Base   string `json:"base"`
	Answer string `json:"answer"`
	Check  Check  `json:"check"`
}
