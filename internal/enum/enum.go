// Package enum holds the named sets of values that the database, the API and the runners share.
package enum

// UserRole decides what a person may do in a company.
type UserRole string

// The values of UserRole.
const (
	UserOwner  UserRole = "owner"
	UserMember UserRole = "member"
	UserViewer UserRole = "viewer"
)

// ApprovalStatus is the state of a request for approval.
type ApprovalStatus string

// The values of ApprovalStatus.
const (
	ApprovalPending  ApprovalStatus = "pending"
	ApprovalApproved ApprovalStatus = "approved"
	ApprovalRejected ApprovalStatus = "rejected"
)

// ApprovalScope says which calls an approval covers.
type ApprovalScope string

// The values of ApprovalScope.
const (
	ApproveCall   ApprovalScope = "call"
	ApproveIssue  ApprovalScope = "issue"
	ApproveAlways ApprovalScope = "always"
)

// BudgetStatus says how much of a budget is used.
type BudgetStatus string

// The values of BudgetStatus.
const (
	BudgetOK        BudgetStatus = "ok"
	BudgetWarning   BudgetStatus = "warning"
	BudgetExhausted BudgetStatus = "exhausted"
)

// WebhookStatus is the state of an outgoing webhook's delivery.
type WebhookStatus string

// The values of WebhookStatus.
const (
	WebhookPending   WebhookStatus = "pending"
	WebhookDelivered WebhookStatus = "delivered"
	WebhookFailed    WebhookStatus = "failed"
)

// Health is the result of a connection's last check.
type Health string

// The values of Health.
const (
	HealthUnknown   Health = "unknown"
	HealthHealthy   Health = "healthy"
	HealthUnhealthy Health = "unhealthy"
)
