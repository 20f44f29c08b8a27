package control

import (
	"net/http"

	"github.com/belay/belay/internal/fault"
)

// Policy says what runs and agent keys may do with an operation.
type Policy string

// The policies.
const (
	PolicyRead       Policy = "read"
	PolicyWrite      Policy = "write"
	PolicyLifecycle  Policy = "lifecycle"
	PolicyCredential Policy = "credential"
	PolicyAdmin      Policy = "admin"
	PolicyProtocol   Policy = "protocol"
)

// Permit refuses an agent's call that the policy forbids in the given work mode.
func (p Policy) Permit(method, mode string) error {
	switch {
	case p == PolicyCredential:
		return fault.New(fault.CredentialRestricted, "agents cannot use secrets, keys or tokens through the API; ask a person for what you need")
	case p == PolicyProtocol:
		return fault.New(fault.ProtocolOperation, "this operation is a stream or a hook, which agents cannot call; use search_api to find its plain form")
	case method == http.MethodGet:
		return nil
	case p == PolicyLifecycle:
		return fault.New(fault.LifecycleRestricted, "agents cannot change runs, schedules, approvals or an agent's state; end your own run with finish_task or block_task")
	case p == PolicyAdmin:
		return fault.New(fault.AdminRestricted, "agents cannot change agents, skills, users or other settings; ask a person with report_progress")
	case mode != ModeStandard:
		return fault.New(fault.ReadOnlyMode, "this task is in %s mode, so the API is read-only; say what you would change with report_progress", mode)
	}
	return nil
}

// APITools is the operator's switch for the API tools.
type APITools struct {
	Disabled bool
	// CompanyIDs, if it is not nil, lists the only companies that have them.
	CompanyIDs map[string]bool
}

// Enabled reports whether an agent of the company, with its own setting, has the API tools.
func (s APITools) Enabled(companyID string, agentSetting bool) bool {
	return !s.Disabled && agentSetting && (s.CompanyIDs == nil || s.CompanyIDs[companyID])
}

// PermitRun refuses a run's use of an operation, whether by call_api or with its token.
func (s APITools) PermitRun(b *Binding, policy Policy, method string) error {
	if !s.Enabled(b.CompanyID, b.APITools) || !b.Pinned("call_api") {
		return fault.New(fault.ToolNotAdvertised, "the API is switched off for this run; use the other tools")
	}
	return policy.Permit(method, b.Mode())
}
