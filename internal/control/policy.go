package control

import (
	"net/http"
	"strings"

	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
)

// Policy says what runs and agent keys may do with an operation.
type Policy string

// The policies that an operation can have.
const (
	PolicyRead       Policy = "read"
	PolicyWrite      Policy = "write"
	PolicyLifecycle  Policy = "lifecycle"
	PolicyCredential Policy = "credential"
	PolicyAdmin      Policy = "admin"
	PolicyProtocol   Policy = "protocol"
)

// Permit returns an error if the policy forbids an agent's call in the given work mode. tool is the built-in tool that does
// the same job as the operation; if it is not empty, the error suggests it.
func (p Policy) Permit(method string, mode enum.WorkMode, tool string) error {
	refusal := p.refusal(method, mode)
	switch {
	case refusal == nil:
		return nil
	case tool != "":
		cause, _, _ := strings.Cut(refusal.Message, ";")
		return fault.New(refusal.Code, "%s; the tool for this is %s, if you have it", cause, tool)
	}
	return refusal
}

func (p Policy) refusal(method string, mode enum.WorkMode) *fault.Error {
	switch {
	case p == PolicyCredential:
		return fault.New(fault.CredentialRestricted, "agents cannot use secrets, keys or tokens through the API; ask a person for what you need")
	case p == PolicyProtocol:
		return fault.New(fault.ProtocolOperation,
			"this operation is a stream or a hook, which agents cannot call; use search_api to find its plain form")
	case method == http.MethodGet:
		return nil
	case p == PolicyLifecycle:
		return fault.New(fault.LifecycleRestricted,
			"agents cannot change runs, schedules, approvals or an agent's state; end your own run with finish_task or block_task")
	case p == PolicyAdmin:
		return fault.New(fault.AdminRestricted, "agents cannot change agents, skills, users or other settings; ask a person with report_progress")
	case mode != enum.ModeStandard:
		return fault.New(fault.ReadOnlyMode,
			"this task is in %s mode, so the API is read-only; say what you would change with report_progress", mode)
	}
	return nil
}

// PermitUser refuses a call that the user's role does not allow. Credential operations and admin changes, which agents may
// never use, are only for owners.
func (p Policy) PermitUser(method string, user Actor) error {
	switch {
	case user.IsOwnerOrOperator() || method == http.MethodGet && p != PolicyCredential:
		return nil
	case p == PolicyCredential || p == PolicyAdmin:
		return fault.New(fault.Forbidden, "this is for owners, and you are a %s; ask an owner", user.Role)
	case user.Role != enum.UserMember:
		return fault.New(fault.Forbidden, "a %s can only read; ask an owner for the role member", user.Role)
	}
	return nil
}

// APITools is the server-wide setting that enables or disables the API tools (see IsAPITool).
type APITools struct {
	Disabled bool
	// CompanyIDs, if it is not nil, restricts the API tools to these companies.
	CompanyIDs map[string]bool
}

// Enabled reports whether an agent of the company may use the API tools. agentSetting is the agent's own on/off setting.
func (s APITools) Enabled(companyID string, agentSetting bool) bool {
	return !s.Disabled && agentSetting && (s.CompanyIDs == nil || s.CompanyIDs[companyID])
}

// PermitRun returns an error if the run may not use an API operation. It applies both to call_api and to HTTP requests made
// with the run's token.
func (s APITools) PermitRun(b *Binding, policy Policy, method, tool string) error {
	if !s.Enabled(b.CompanyID, b.APITools) || !b.HasTool("call_api") {
		return fault.New(fault.ToolNotAdvertised, "the API is switched off for this run; use the other tools")
	}
	return policy.Permit(method, b.Mode(), tool)
}

// IsAPITool reports whether a built-in tool is removed when the API tools are switched off, by the operator or for one agent.
func IsAPITool(name string) bool {
	return name == "hire_agent" || name == "search_api" || name == "call_api"
}
