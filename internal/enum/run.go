package enum

// RunStatus is the state of a run. Every status except queued and running is final.
type RunStatus string

// The values of RunStatus.
const (
	RunQueued      RunStatus = "queued"
	RunRunning     RunStatus = "running"
	RunSucceeded   RunStatus = "succeeded"
	RunFailed      RunStatus = "failed"
	RunCancelled   RunStatus = "cancelled"
	RunTimedOut    RunStatus = "timed_out"
	RunInterrupted RunStatus = "interrupted"
)

// RunRole says whether a run's agent is the assignee, or was only mentioned in it.
type RunRole string

// The values of RunRole.
const (
	RoleAssignee  RunRole = "assignee"
	RoleConsulted RunRole = "consulted"
)
