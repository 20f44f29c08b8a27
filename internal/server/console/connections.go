package console

import (
	"slices"
	"strings"

	"github.com/belay/belay/internal/connector"
	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/connection"
	"github.com/belay/belay/internal/control/install"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/route"
)

var transports = []option{
	{connector.MCPRemote, "Remote MCP server"},
	{connector.RESTAPI, "REST API"},
	{connector.Twilio, "Phone calls"},
	{connector.LocalStdio, "Connector's MCP server"},
	{connector.CLI, "Connector's commands"},
}

var credentialPolicies = []option{
	{connection.Shared, "One for everyone"}, {connection.PerUser, "Each person's own"}, {connection.PerAgent, "Each agent's own"},
}

func connectionListPage(v *visit) screen {
	return screen{title: "Connections", section: "connections", body: connectionListView(v,
		all(v, route.ListConnections.At(v.company.ID)), all(v, route.ListConnectors.At(v.company.ID)))}
}

func newConnectionPage(v *visit) screen {
	var on *install.Connector
	if id := v.query("connector"); id != "" {
		on = new(get(v, route.GetConnector.At(id)))
		v.own("connector", on.CompanyID)
	}
	return screen{title: "New connection", section: "connections", body: newConnectionView(v, on, v.secretOptions())}
}

// transportsOf lists the transports that a connector supports.
func transportsOf(c install.Connector) []option {
	return slices.DeleteFunc(slices.Clone(transports), func(o option) bool {
		return (o.value != connector.LocalStdio || !c.MCP) && (o.value != connector.CLI || !c.CLI)
	})
}

type connectionData struct {
	connection.Connection
	accepted, quarantined []connection.Tool
	next                  string
	credentials           []connection.Credential
	// optIn and secrets are loaded only for a voice connection.
	optIn   connection.OptIn
	secrets []option
}

func (v *visit) connection() (c connectionData) {
	c.Connection = get(v, route.GetConnection.At(v.PathValue("id")))
	v.own("connection", c.CompanyID)
	return c
}

func connectionPage(v *visit) screen {
	c := v.connection()
	if c.IsVoice() {
		c.optIn = get(v, route.GetOptIn.At(c.ID))
		return screen{title: c.Name, section: "connections", body: connectionView(v, c, "Calls", voiceView(v, c))}
	}
	var tools []connection.Tool
	tools, c.next = paged(v, route.ListConnectionTools.At(c.ID), control.DefaultPageSize)
	for _, tool := range tools {
		if tool.Status != connection.ToolQuarantined {
			c.accepted = append(c.accepted, tool)
		}
	}
	if c.Quarantined > 0 {
		c.quarantined = slices.DeleteFunc(all(v, route.ListConnectionTools.At(c.ID)), func(t connection.Tool) bool {
			return t.Status != connection.ToolQuarantined
		})
	}
	c.credentials = get(v, route.ListCredentials.At(c.ID))
	return screen{title: c.Name, section: "connections", body: connectionView(v, c, "Tools", connectionToolsView(v, c))}
}

func connectionSettingsPage(v *visit) screen {
	c := v.connection()
	if c.IsVoice() && v.actor.Operator {
		c.secrets = v.secretOptions()
		if current := (option{c.AuthTokenSecret, c.AuthTokenSecret}); !slices.Contains(c.secrets, current) {
			c.secrets = append(c.secrets, current)
		}
	}
	return screen{title: c.Name, section: "connections", body: connectionView(v, c, "Settings", connectionSettingsView(v, c))}
}

// stateOf returns why runs cannot use a connection (draft, archived or disabled) or some of its tools, or else its health.
func stateOf(c connection.Connection) string {
	switch {
	case c.Status != connection.StatusActive:
		return string(c.Status)
	case !c.Enabled:
		return "disabled"
	case c.Quarantined > 0 && c.Health != enum.HealthUnhealthy:
		return string(connection.ToolQuarantined)
	}
	return string(c.Health)
}

// maySignIn reports whether this person may set a credential for the connection. Anyone may set their own per-user
// credential. Only an owner or the operator may set a shared credential or an agent's.
func (c connectionData) maySignIn(v *visit) bool {
	return c.CredentialPolicy == connection.PerUser || v.actor.IsOwnerOrOperator()
}

func (c connectionData) holder(v *visit, held connection.Credential) string {
	switch {
	case held.OwnerID == nil:
		return "Everyone"
	case c.CredentialPolicy == connection.PerAgent:
		return v.who(held.OwnerID, nil)
	}
	return v.who(nil, held.OwnerID)
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	return line
}
