package route

import (
	"net/http"

	"github.com/belay/belay/internal/control/connection"
	"github.com/belay/belay/internal/control/phone"
	"github.com/belay/belay/internal/control/signature"
)

// Connections, the grants of their tools, and their credentials.
var (
	ListConnections       = List[connection.Connection](company + "/connections")
	CreateConnection      = Post[connection.Draft, connection.Connection](company + "/connections")
	GetConnection         = Get[connection.Connection]("/api/connections/{id}")
	UpdateConnection      = Patch[connection.Patch, connection.Connection]("/api/connections/{id}")
	DeleteConnection      = Delete[connection.Connection]("/api/connections/{id}")
	RefreshConnection     = Post[None, connection.Connection]("/api/connections/{id}/refresh")
	ListConnectionTools   = List[connection.Tool]("/api/connections/{id}/tools")
	AcceptConnectionTools = Post[connection.Acceptance, connection.Connection]("/api/connections/{id}/accept")
	GetOptIn              = Get[connection.OptIn]("/api/connections/{id}/opt-in")
	OptIn                 = Post[*connection.Consent, connection.OptIn]("/api/connections/{id}/opt-in")
	OptOut                = Delete[connection.OptIn]("/api/connections/{id}/opt-in")

	GetGrants = Get[[]connection.Grant]("/api/agents/{id}/tools")
	PutGrants = Put[[]connection.Grant, []connection.Grant]("/api/agents/{id}/tools")

	GetEffectiveTools = Get[connection.EffectiveTools]("/api/agents/{id}/effective-tools")

	RotateInboundSecret = Post[None, connection.Connection]("/api/connections/{id}/rotate-secret")
	DeliverInbound      = New[signature.Headers, None, connection.InboundResult](http.MethodPost, "/api/connections/{id}/inbound")
	VoiceCallback       = New[phone.Callback, None, Stream](http.MethodPost, "/api/connections/{id}/voice")

	ListCredentials  = Get[[]connection.Credential]("/api/connections/{id}/credentials")
	PutCredential    = Put[connection.CredentialDraft, connection.Credential]("/api/connections/{id}/credentials")
	DeleteCredential = New[connection.Owner, None, connection.Credential](http.MethodDelete, "/api/connections/{id}/credentials")
	BeginOAuth       = Post[*connection.Owner, connection.SignIn]("/api/connections/{id}/oauth")
	OAuthCallback    = Get[Stream]("/api/oauth/callback")
)
