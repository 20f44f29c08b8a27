package control

// An issue's statuses.
const (
	IssueBacklog    = "backlog"
	IssueTodo       = "todo"
	IssueInProgress = "in_progress"
	IssueInReview   = "in_review"
	IssueBlocked    = "blocked"
	IssueDone       = "done"
	IssueCancelled  = "cancelled"
)

// Closed reports whether an issue with this status needs no more work.
func Closed(status string) bool { return status == IssueDone || status == IssueCancelled }

// An issue's work modes.
const (
	ModeStandard = "standard"
	ModePlanning = "planning"
	ModeAsk      = "ask"
)

// An agent's statuses.
const (
	AgentActive          = "active"
	AgentPaused          = "paused"
	AgentPendingApproval = "pending_approval"
	AgentTerminated      = "terminated"
)

// A live run's statuses. The final ones are wire's endings.
const (
	RunQueued  = "queued"
	RunRunning = "running"
)

// A run's roles.
const (
	RoleAssignee  = "assignee"
	RoleConsulted = "consulted"
)

// A user's roles.
const (
	UserOwner  = "owner"
	UserMember = "member"
	UserViewer = "viewer"
)

// CallTool is the tool through which a run that has very many calls those of its connections.
const CallTool = "call_tool"
