package enum

// IssueStatus is the state of an issue.
type IssueStatus string

// The values of IssueStatus.
const (
	IssueBacklog    IssueStatus = "backlog"
	IssueTodo       IssueStatus = "todo"
	IssueInProgress IssueStatus = "in_progress"
	IssueInReview   IssueStatus = "in_review"
	IssueBlocked    IssueStatus = "blocked"
	IssueDone       IssueStatus = "done"
	IssueCancelled  IssueStatus = "cancelled"
)

// Closed reports whether an issue with this status needs no more work.
func (s IssueStatus) Closed() bool { return s == IssueDone || s == IssueCancelled }

// Priority is how urgent an issue is.
type Priority string

// The values of Priority.
const (
	PriorityCritical Priority = "critical"
	PriorityHigh     Priority = "high"
	PriorityMedium   Priority = "medium"
	PriorityLow      Priority = "low"
)

// WorkMode says what an issue's runs may change. Only in standard mode are their edits kept.
type WorkMode string

// The values of WorkMode.
const (
	ModeStandard WorkMode = "standard"
	ModePlanning WorkMode = "planning"
	ModeAsk      WorkMode = "ask"
)

// InteractionStatus is the state of a question or a request for confirmation.
type InteractionStatus string

// The values of InteractionStatus.
const (
	InteractionPending   InteractionStatus = "pending"
	InteractionAnswered  InteractionStatus = "answered"
	InteractionAccepted  InteractionStatus = "accepted"
	InteractionRejected  InteractionStatus = "rejected"
	InteractionCancelled InteractionStatus = "cancelled"
)

// ThreadStatus is the state of an annotation thread.
type ThreadStatus string

// The values of ThreadStatus.
const (
	ThreadOpen     ThreadStatus = "open"
	ThreadResolved ThreadStatus = "resolved"
)

// RoutineStatus says whether a routine fires.
type RoutineStatus string

// The values of RoutineStatus.
const (
	RoutineActive RoutineStatus = "active"
	RoutinePaused RoutineStatus = "paused"
)
