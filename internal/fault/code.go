package fault

import "net/http"

// Code names a kind of failure. Codes are public: never rename one.
type Code string

// General failures.
const (
	Invalid      Code = "invalid"
	Unauthorized Code = "unauthorized"
	Forbidden    Code = "forbidden"
	NotFound     Code = "not_found"
	Conflict     Code = "conflict"
	TooLarge     Code = "too_large"
	LimitReached Code = "limit_reached"
	Unavailable  Code = "unavailable"
	Internal     Code = "internal"

	RangeNotSatisfiable Code = "range_not_satisfiable"
)

// Refusals of a run's calls.
const (
	ReadOnlyMode         Code = "read_only_mode"
	LifecycleRestricted  Code = "lifecycle_restricted"
	CredentialRestricted Code = "credential_restricted"
	AdminRestricted      Code = "admin_restricted"
	ProtocolOperation    Code = "protocol_operation"
	ReplayRestricted     Code = "replay_restricted"
	SelfDelete           Code = "self_delete"
	BindingNotAuthorized Code = "binding_not_authorized"
	ToolNotAdvertised    Code = "tool_not_advertised"
	CallIDReused         Code = "call_id_reused"
)

// Refusals and failures of a connection's tools.
const (
	ToolQuarantined    Code = "tool_quarantined"
	ToolDenied         Code = "tool_denied"
	ApprovalRequired   Code = "approval_required"
	ApprovalRejected   Code = "approval_rejected"
	CredentialMissing  Code = "credential_missing"
	CredentialRejected Code = "credential_rejected"

	InstallationDrift     Code = "connector_installation_drift"
	ConnectorRuntime      Code = "connector_runtime_error"
	ConnectionUnavailable Code = "connection_unavailable"
	ConnectionTimeout     Code = "connection_timeout"
	ConnectionProtocol    Code = "connection_protocol_error"
)

// Command-line errors that have their own exit status.
const (
	Usage   Code = "usage"
	Waiting Code = "waiting"
)

var statuses = map[Code]int{
	Invalid:      http.StatusBadRequest,
	Unauthorized: http.StatusUnauthorized,
	Forbidden:    http.StatusForbidden,
	NotFound:     http.StatusNotFound,
	Conflict:     http.StatusConflict,
	TooLarge:     http.StatusRequestEntityTooLarge,
	LimitReached: http.StatusTooManyRequests,
	Unavailable:  http.StatusServiceUnavailable,
	Usage:        http.StatusBadRequest,

	RangeNotSatisfiable: http.StatusRequestedRangeNotSatisfiable,

	ReadOnlyMode:         http.StatusForbidden,
	LifecycleRestricted:  http.StatusForbidden,
	CredentialRestricted: http.StatusForbidden,
	AdminRestricted:      http.StatusForbidden,
	ProtocolOperation:    http.StatusForbidden,
	ReplayRestricted:     http.StatusForbidden,
	SelfDelete:           http.StatusForbidden,
	BindingNotAuthorized: http.StatusForbidden,
	ToolNotAdvertised:    http.StatusForbidden,
	CallIDReused:         http.StatusConflict,

	ToolQuarantined:    http.StatusForbidden,
	ToolDenied:         http.StatusForbidden,
	ApprovalRequired:   http.StatusForbidden,
	ApprovalRejected:   http.StatusForbidden,
	CredentialMissing:  http.StatusFailedDependency,
	CredentialRejected: http.StatusFailedDependency,

	InstallationDrift:     http.StatusFailedDependency,
	ConnectorRuntime:      http.StatusFailedDependency,
	ConnectionUnavailable: http.StatusFailedDependency,
	ConnectionTimeout:     http.StatusFailedDependency,
	ConnectionProtocol:    http.StatusFailedDependency,
}

// Refusal reports whether the code means that a tool call was denied before it ran, as opposed to failing in the operation itself.
func (c Code) Refusal() bool {
	switch c {
	case ReadOnlyMode, LifecycleRestricted, CredentialRestricted, AdminRestricted, ProtocolOperation,
		ReplayRestricted, SelfDelete, BindingNotAuthorized, ToolNotAdvertised, CallIDReused, LimitReached:
		return true
	default:
		return false
	}
}
