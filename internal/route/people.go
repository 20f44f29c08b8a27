package route

import (
	"net/http"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/connection"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/enum"
)

// Users, their tokens, agents' keys, and approvals.
var (
	ListUsers  = List[org.User](company + "/users")
	CreateUser = Post[org.UserDraft, org.User](company + "/users")
	GetUser    = Get[org.User]("/api/users/{id}")
	UpdateUser = Patch[org.UserPatch, org.User]("/api/users/{id}")
	DeleteUser = Delete[org.User]("/api/users/{id}")

	ListTokens       = List[org.Token](company + "/tokens")
	CreateToken      = Post[org.TokenDraft, org.Token](company + "/tokens")
	GetToken         = Get[org.Token]("/api/tokens/{id}")
	RenameToken      = Patch[org.TokenLabel, org.Token]("/api/tokens/{id}")
	RevokeToken      = Delete[org.Token]("/api/tokens/{id}")
	CreateSignInLink = Post[*org.SignInLinkDraft, org.SignInLink]("/api/sign-in-links")

	ListAgentKeys  = List[org.Token]("/api/agents/{id}/keys")
	CreateAgentKey = Post[*org.TokenLabel, org.Token]("/api/agents/{id}/keys")

	ListApprovals  = ListBy[ApprovalQuery, connection.Approval](company + "/approvals")
	GetApproval    = Get[connection.Approval]("/api/approvals/{id}")
	Approve        = New[connection.ApprovalScopeQuery, None, connection.Approval](http.MethodPost, "/api/approvals/{id}/approve")
	RejectApproval = Post[None, connection.Approval]("/api/approvals/{id}/reject")
	RevokeApproval = Post[None, connection.Approval]("/api/approvals/{id}/revoke")
)

// ApprovalQuery selects approvals.
type ApprovalQuery struct {
	Status enum.ApprovalStatus `query:"status" enum:"pending,approved,rejected"`
	control.PageRequest
}
