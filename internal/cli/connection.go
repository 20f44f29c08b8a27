package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/connector"
	"github.com/belay/belay/internal/control/connection"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/route"
	"github.com/belay/belay/internal/stringx"
	"github.com/belay/belay/internal/textfile"
)

var connectionNoun = noun[connection.Connection]{
	singular: "connection", plural: "connections", header: []string{"NAME", "TRANSPORT", "STATE", "HEALTH"},
	listRoute: route.ListConnections, getRoute: route.GetConnection,
	names: func(c connection.Connection) []string { return []string{c.ID, c.Name} },
	row: func(c connection.Connection) []string {
		state := c.Status
		if !c.Enabled {
			state = "disabled"
		}
		health := string(c.Health)
		if c.Quarantined > 0 {
			health += fmt.Sprintf(", %d in quarantine", c.Quarantined)
		}
		return []string{c.Name, c.Transport, string(state), health}
	},
	details: func(c connection.Connection) []string {
		pairs := []string{
			"Reason", ptr.Value(c.HealthReason), "URL", c.URL, "Credential", c.CredentialPolicy, "Available", c.Availability,
			"Settings", strings.Join(slices.Sorted(maps.Keys(c.Settings)), ", "), "Headers", strings.Join(slices.Sorted(maps.Keys(c.Headers)), ", "),
			"Risks", labelsText(c.Risks), "Instructions", stringx.Clip(c.Instructions, foldedBytes),
		}
		pairs = append(pairs, voiceDetails(c)...)
		for _, rule := range c.Rules {
			pairs = append(pairs, "Rule", jsonx.Encode(rule))
		}
		for _, warning := range c.Warnings {
			pairs = append(pairs, "Warning", warning)
		}
		return pairs
	},
}

func (a *app) connectionCommand() *cobra.Command {
	n := connectionNoun
	return group("connection", "Connect agents to MCP servers, connectors and APIs",
		n.list(a), n.show(a), a.connectionAdd(), a.connectionEdit(), n.rm(a, route.DeleteConnection),
		a.connectionTools(), a.connectionReview(), a.connectionLogin(), a.connectionLogout(),
		a.connectionPost("refresh", route.RefreshConnection, "Check a connection's health and tools now"),
		a.connectionPost("rotate", route.RotateInboundSecret, "Make a new secret for the inbound route, and print it this once"),
		a.connectionOptIn(), a.connectionOptOut(),
	)
}

func (a *app) connectionAdd() *cobra.Command {
	var draft connection.Draft
	command := &cobra.Command{
		Use: "add NAME", Short: "Create a connection, and check it", Args: exactly("NAME"),
	}
	f := newForm(command, func(f *form) { connectionFlags(f, &draft.Fields, func() bool { return draft.ConnectorID == "" }) })
	command.Flags().StringVar(&draft.ConnectorID, "connector", "", "the installed connector that it uses")
	command.Flags().StringVar(&draft.Transport, "transport", "",
		"mcp_remote, local_stdio, cli, rest_api or twilio; by default it follows from the other flags")
	command.MarkFlagsOneRequired("url", "connector", "account-sid")
	command.RunE = a.connected(func(ctx context.Context, s *session, args []string) (err error) {
		if err := f.fill(ctx, s); err != nil {
			return err
		}
		transport := connector.MCPRemote
		if draft.OpenAPI != nil || draft.OpenAPIURL != nil {
			transport = connector.RESTAPI
		}
		if draft.AccountSID != nil {
			transport = connector.Twilio
		}
		if draft.ConnectorID != "" {
			transport = connector.LocalStdio
			if draft.ConnectorID, err = connectorNoun.id(ctx, s, draft.ConnectorID); err != nil {
				return err
			}
		}
		draft.Name, draft.Transport = args[0], cmp.Or(draft.Transport, transport)
		made, err := s.addConnection(ctx, draft)
		if err != nil {
			return err
		}
		return s.reportConnection(ctx, made)
	})
	return command
}

func (s *session) addConnection(ctx context.Context, draft connection.Draft) (connection.Connection, error) {
	defer s.app.showProgress("Checking " + draft.Name).end()
	return sendIn(ctx, s, route.CreateConnection, draft)
}

func (a *app) connectionEdit() *cobra.Command {
	var patch connection.Patch
	var f *form
	var remote bool
	command := connectionNoun.on(a, "edit", "Change one connection",
		func(ctx context.Context, s *session, c connection.Connection) (err error) {
			remote = c.ConnectorID == nil
			if err := f.fillSome(ctx, s); err != nil {
				return err
			}
			if c, err = client.Send(ctx, s.Client, route.UpdateConnection.At(c.ID), patch); err != nil {
				return err
			}
			return s.reportConnection(ctx, c)
		})
	f = newForm(command, func(f *form) {
		f.text(&patch.Name, "name", "its new name")
		connectionFlags(f, &patch.Fields, func() bool { return remote })
	})
	return command
}

func (a *app) connectionPost(verb string, at route.Endpoint[route.None, connection.Connection], short string) *cobra.Command {
	return connectionNoun.on(a, verb, short, func(ctx context.Context, s *session, c connection.Connection) (err error) {
		if c, err = sendWithProgress(ctx, s, "Checking "+c.Name, at.At(c.ID), route.None{}); err == nil {
			err = s.reportConnection(ctx, c)
		}
		if err == nil && verb == "refresh" && c.Health == enum.HealthUnhealthy {
			return fmt.Errorf("%s is not healthy", c.Name)
		}
		return err
	})
}

// reportConnection prints a connection's state, and what to do next.
func (s *session) reportConnection(ctx context.Context, c connection.Connection) error {
	if s.app.json {
		return s.app.out.json(c)
	}
	out := s.app.out
	if c.InboundSecret != "" {
		out.line("Sign posts to %s with this secret, which is shown once:\n%s", route.DeliverInbound.At(c.ID).Path, c.InboundSecret)
	}
	for _, warning := range c.Warnings {
		out.styled(yellow, "%s", warning)
	}
	if c.Health != enum.HealthHealthy || !c.Enabled || c.Status != connection.StatusActive {
		out.styled(yellow, "The connection %s is %s, and its health is %s. %s",
			c.Name, connectionNoun.row(c)[2], c.Health, ptr.Value(c.HealthReason))
		return nil
	}
	if c.IsVoice() {
		out.line("The connection %s is healthy. To be called, each person runs: belay connection opt-in %[1]s --phone NUMBER", c.Name)
		return nil
	}
	tools, err := s.toolsOf(ctx, c)
	if err != nil {
		return err
	}
	out.line("The connection %s is healthy, with %d tools. Give them to an agent with: belay agent grant AGENT %[1]s", c.Name, len(tools))
	if held := len(slices.DeleteFunc(tools, func(t connection.Tool) bool { return t.Status != connection.ToolQuarantined })); held > 0 {
		out.styled(yellow, "%d of them are new or changed, and wait for: belay connection review %s", held, c.Name)
	}
	return nil
}

func connectionFlags(f *form, to *connection.Fields, remote func() bool) {
	flags := f.command.Flags()
	f.text(&to.URL, "url", "the MCP endpoint, or the API's base URL")
	f.text(&to.CredentialPolicy, "credential", "whose credential a call uses: shared, per_user or per_agent")
	optional(f, &to.CredentialFields, "credential-field",
		flags.StringArray("credential-field", nil, "a setting or header that each credential gives; may be repeated"))
	f.text(&to.Availability, "availability", "always, origin or responsible_user")
	named(f, &to.Status, "status", "draft, active or archived")
	f.boolean(&to.Enabled, "enabled", "let runs use it (by default true)")
	f.longText(&to.Instructions, "instructions", "text for the context of each run that has it")
	f.text(&to.ToolPrefix, "prefix", "what its tools' names start with; by default NAME__")
	f.number(&to.TimeoutSeconds, "timeout", "the seconds that one call may take")
	f.clearable(&to.InboundAgentID, "inbound-agent", "who gets the issues that its inbound route makes", agentNoun.id)
	f.clearable(&to.InboundProjectID, "inbound-project", "the project of those issues", projectNoun.id)

	texts := flags.StringArray("set", nil, "a header, or a connector's setting, as NAME=TEXT; --set and --secret together replace all")
	secrets := flags.StringArray("secret", nil, "the same from a secret, as NAME=KEY")
	setValues := func(context.Context, *session) error {
		values, err := envOf(*texts, *secrets)
		if err != nil {
			return fault.New(fault.Usage, "--set takes NAME=TEXT")
		}
		if remote() {
			to.Headers = &values
		} else {
			to.Settings = &values
		}
		return nil
	}
	f.when("set", setValues)
	f.when("secret", setValues)

	document := flags.String("openapi", "", "a REST service's OpenAPI or Swagger document: a file, or a URL on the service's own host")
	f.when("openapi", func(context.Context, *session) error {
		if strings.Contains(*document, "://") {
			to.OpenAPIURL = document
			return nil
		}
		content, err := textfile.Read(*document)
		to.OpenAPI = &content
		return err
	})

	signIn := &connection.OAuth{}
	flags.Bool("oauth", false, "sign in by OAuth, with belay connection login")
	flags.StringVar(&signIn.ClientID, "client-id", "", "the OAuth client, if the service registers none")
	flags.StringVar(&signIn.ClientSecret, "client-secret", "", "the key of the secret that holds the client's")
	flags.StringArrayVar(&signIn.Scopes, "scope", nil, "an OAuth scope; may be repeated")
	flags.StringVar(&signIn.AuthorizationURL, "authorization-url", "", "with --token-url, for a service that publishes no OAuth metadata")
	flags.StringVar(&signIn.TokenURL, "token-url", "", "see --authorization-url")
	for _, flag := range []string{"oauth", "client-id", "client-secret", "scope", "authorization-url", "token-url"} {
		optional(f, &to.OAuth, flag, signIn)
	}
	governanceFlags(f, to)
	voiceFlags(f, to)
}

func governanceFlags(f *form, to *connection.Fields) {
	risks := f.command.Flags().StringArray("risk", nil, "a tool's risk, as TOOL=read|write|destructive; together they replace all")
	f.when("risk", func(context.Context, *session) error {
		to.Risks = &map[string]string{}
		for _, entry := range *risks {
			if at := strings.LastIndex(entry, "="); at > 0 {
				(*to.Risks)[entry[:at]] = entry[at+1:]
			} else if entry != "" {
				return fault.New(fault.Usage, "--risk takes TOOL=RISK, as in write_file=write")
			}
		}
		return nil
	})
	rules := f.command.Flags().StringArray("rule", nil,
		`a rule as JSON, such as {"effect":"deny","argument":"path","matches":"env$"}; together they replace all`)
	f.when("rule", func(context.Context, *session) error {
		to.Rules = &[]connection.Rule{}
		for _, text := range slices.DeleteFunc(*rules, func(text string) bool { return text == "" }) {
			var rule connection.Rule
			strict := json.NewDecoder(strings.NewReader(text))
			strict.DisallowUnknownFields()
			if err := strict.Decode(&rule); err != nil {
				return fault.New(fault.Usage, "--rule takes JSON with effect, tool, argument, matches and unless: %w", err)
			}
			*to.Rules = append(*to.Rules, rule)
		}
		return nil
	})
}
