package connection

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/belay/belay/internal/connector"
	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/ptr"
)

// The credential policies, which say whose credential a call uses.
const (
	Shared   = "shared"
	PerUser  = "per_user"
	PerAgent = "per_agent"
)

// The values of Config.Availability, which say which runs may use a connection.
const (
	availableAlways   = "always"
	availableToOrigin = "origin"
	availableToOptIn  = "responsible_user"
)

// Status is a connection's lifecycle state. A connection's tools can be used only while it is active.
type Status string

// The values of Status.
const (
	StatusDraft    Status = "draft"
	StatusActive   Status = "active"
	StatusArchived Status = "archived"
)

// Config holds a connection's settings.
type Config struct {
	Reach
	Status       Status  `json:"status" enum:"draft,active,archived"`
	Enabled      bool    `json:"enabled"`
	Availability string  `json:"availability" enum:"always,origin,responsible_user"`
	Instructions string  `json:"instructions" doc:"Lists leave it out"`
	ToolPrefix   *string `json:"toolPrefix" doc:"null means the connection's name and two underscores"`

	CallsPerDay int `json:"callsPerDay,omitempty"`

	Risks map[string]string `json:"risks"`
	Rules []Rule            `json:"rules"`

	InboundAgentID   *string `json:"inboundAgentId"`
	InboundProjectID *string `json:"inboundProjectId"`
}

// Reach holds the settings that say where the service is and how to authenticate to it.
type Reach struct {
	Transport        string                  `json:"transport" enum:"mcp_remote,local_stdio,cli,rest_api,twilio"`
	URL              string                  `json:"url"`
	Settings         map[string]org.EnvValue `json:"settings" doc:"Only the operator sees their text"`
	Headers          map[string]org.EnvValue `json:"headers" doc:"Only the operator sees their text"`
	CredentialPolicy string                  `json:"credentialPolicy" enum:"shared,per_user,per_agent"`
	CredentialFields []string                `json:"credentialFields"`
	OAuth            *OAuth                  `json:"oauth"`
	OpenAPIURL       string                  `json:"openapiUrl"`
	OpenAPIDigest    string                  `json:"openapiDigest" doc:"Of the document that was given as openapi"`
	TimeoutSeconds   int                     `json:"timeoutSeconds"`
	VoiceAccount
}

// SecretKeys returns the keys of the secrets that the settings refer to.
func (r Reach) SecretKeys() []string {
	keys := slices.Concat(org.SecretKeys(r.Settings), org.SecretKeys(r.Headers), URLSecretKeys(r.URL))
	if r.OAuth != nil {
		keys = append(keys, r.OAuth.ClientSecret)
	}
	if r.IsVoice() {
		keys = append(keys, r.AuthTokenSecret)
	}
	return keys
}

// OAuth holds the settings of an OAuth sign-in. If they are all empty, the endpoints are discovered and a client is registered.
type OAuth struct {
	ClientID         string   `json:"clientId,omitempty" maxLength:"2000"`
	ClientSecret     string   `json:"clientSecret,omitempty" maxLength:"128" doc:"The key of the secret that holds it"`
	Scopes           []string `json:"scopes,omitempty" maxItems:"100"`
	AuthorizationURL string   `json:"authorizationUrl,omitempty" maxLength:"2000" doc:"With tokenUrl, for a service that publishes no metadata"`
	TokenURL         string   `json:"tokenUrl,omitempty" maxLength:"2000"`
}

// HostFields are the settings that determine what runs on the server, where the server sends requests, or how much a tool is
// trusted. Only the operator may set them.
type HostFields struct {
	URL              *string                  `json:"url,omitempty" maxLength:"2000" doc:"The MCP endpoint, or the API's base. Another host forgets every credential"`
	Settings         *map[string]org.EnvValue `json:"settings,omitempty" doc:"A connector's settings: a text, or {secret: KEY}"`
	Headers          *map[string]org.EnvValue `json:"headers,omitempty" doc:"Sent with each request: a text, or {secret: KEY}. An Authorization of one word gets Bearer before it"`
	CredentialFields *[]string                `json:"credentialFields,omitempty" maxItems:"20" doc:"The settings or headers that a credential gives; by default Authorization for a remote service"`
	CredentialPolicy *string                  `json:"credentialPolicy,omitempty" enum:"shared,per_user,per_agent"`
	OAuth            *OAuth                   `json:"oauth,omitempty"`
	OpenAPI          *string                  `json:"openapi,omitempty" doc:"An OpenAPI 3 or Swagger 2 document, in JSON or YAML"`
	OpenAPIURL       *string                  `json:"openapiUrl,omitempty" maxLength:"2000" doc:"Where to read the document, on the connection's own host"`
	Risks            *map[string]string       `json:"risks,omitempty" doc:"read, write or destructive, by a tool's name, in place of what the service says"`

	AccountSID      *string `json:"accountSid,omitempty" maxLength:"100" doc:"For twilio: the account's SID"`
	AuthTokenSecret *string `json:"authTokenSecret,omitempty" maxLength:"128" doc:"For twilio: the key of the secret that holds the auth token; TWILIO_AUTH_TOKEN by default"`
	FromNumber      *string `json:"fromNumber,omitempty" maxLength:"100" doc:"For twilio: the account's number that calls come from"`
}

// Fields holds the settings that Draft and Patch share.
type Fields struct {
	HostFields
	Status           *Status         `json:"status,omitempty" enum:"draft,active,archived"`
	Enabled          *bool           `json:"enabled,omitempty"`
	Availability     *string         `json:"availability,omitempty" enum:"always,origin,responsible_user"`
	Instructions     *string         `json:"instructions,omitempty" maxLength:"65536" doc:"Joins the context of each run that has the connection"`
	ToolPrefix       *string         `json:"toolPrefix,omitempty" pattern:"^([A-Za-z][A-Za-z0-9_-]{0,23})?$" doc:"What its tools' names start with; may be empty"`
	Rules            *[]Rule         `json:"rules,omitempty" maxItems:"200"`
	TimeoutSeconds   *int            `json:"timeoutSeconds,omitempty" minimum:"1" maximum:"3600" doc:"How long one call may take; 120 by default"`
	CallsPerDay      *int            `json:"callsPerDay,omitempty" minimum:"1" maximum:"100" doc:"For twilio: the most calls to one person in 24 hours; 5 by default"`
	InboundAgentID   jsonx.Clearable `json:"inboundAgentId,omitzero" doc:"Who is assigned the issues that the inbound route makes"`
	InboundProjectID jsonx.Clearable `json:"inboundProjectId,omitzero"`
}

// DefaultConfig returns the settings that a new connection gets for omitted fields.
func DefaultConfig(transport string) Config {
	c := Config{
		Reach: Reach{
			Transport: transport, Settings: map[string]org.EnvValue{}, Headers: map[string]org.EnvValue{},
			CredentialPolicy: Shared, CredentialFields: []string{}, TimeoutSeconds: 120,
		},
		Status: StatusActive, Enabled: true, Availability: availableAlways, Risks: map[string]string{}, Rules: []Rule{},
	}
	if c.remote() {
		c.CredentialFields = []string{"Authorization"}
	}
	if c.IsVoice() {
		c.setVoiceDefaults()
	}
	return c
}

func (r Reach) remote() bool {
	return r.Transport == connector.MCPRemote || r.Transport == connector.RESTAPI || r.IsVoice()
}

// riskOf returns a tool's risk: the operator's override if there is one, or else the risk that the service declared.
func (c Config) riskOf(name, exposedName, declared string) string {
	return cmp.Or(c.Risks[name], c.Risks[exposedName], declared)
}

func (c Config) usable() bool { return c.Status == StatusActive && c.Enabled }

func (c *Config) apply(actor control.Actor, f Fields, openAPIDigest string) error {
	if given := audit.SetFieldNames(f.HostFields); len(given) > 0 {
		if err := actor.RequireOperator("set " + strings.Join(given, ", ")); err != nil {
			return err
		}
	}
	ptr.Set(&c.URL, f.URL)
	ptr.Set(&c.Settings, f.Settings)
	ptr.Set(&c.Headers, f.Headers)
	ptr.Set(&c.CredentialFields, f.CredentialFields)
	ptr.Set(&c.CredentialPolicy, f.CredentialPolicy)
	ptr.Set(&c.Risks, f.Risks)
	ptr.Set(&c.Status, f.Status)
	ptr.Set(&c.Enabled, f.Enabled)
	ptr.Set(&c.Availability, f.Availability)
	ptr.Set(&c.Instructions, f.Instructions)
	if f.Rules != nil {
		c.Rules = trimmedRules(*f.Rules)
	}
	ptr.Set(&c.TimeoutSeconds, f.TimeoutSeconds)
	ptr.Set(&c.AccountSID, f.AccountSID)
	ptr.Set(&c.AuthTokenSecret, f.AuthTokenSecret)
	ptr.Set(&c.FromNumber, f.FromNumber)
	ptr.Set(&c.CallsPerDay, f.CallsPerDay)
	c.OAuth, c.ToolPrefix = cmp.Or(f.OAuth, c.OAuth), cmp.Or(f.ToolPrefix, c.ToolPrefix)
	if f.OpenAPIURL != nil || f.OpenAPI != nil {
		c.OpenAPIURL, c.OpenAPIDigest = ptr.Value(f.OpenAPIURL), openAPIDigest
	}
	f.InboundAgentID.Apply(&c.InboundAgentID)
	f.InboundProjectID.Apply(&c.InboundProjectID)
	for _, risk := range c.Risks {
		if !slices.Contains([]string{connector.RiskRead, connector.RiskWrite, connector.RiskDestructive}, risk) {
			return fault.New(fault.Invalid, "risks: each is read, write or destructive")
		}
	}
	if err := c.validateVoice(); err != nil {
		return err
	}
	if err := c.validate(); err != nil {
		return err
	}
	return validateRules(c.Rules)
}

var fieldName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_-]*$`)

func (r Reach) validate() error {
	var problem string
	switch {
	case r.remote() && hostOf(r.URL) == "":
		problem = "url must be an http or https URL with no password in it"
	case r.hasMisplacedURLSecret():
		problem = "${secrets.KEY} stands only in the query of an MCP server's url; give the secret as a header"
	case r.remote() && len(r.Settings) > 0:
		problem = "settings are for a connector; give a remote service headers"
	case !r.remote() && (r.URL != "" || len(r.Headers) > 0 || r.OAuth != nil):
		problem = "url, headers and oauth are for a remote service; give a connector settings"
	case (r.Transport == connector.RESTAPI) != (r.OpenAPIURL+r.OpenAPIDigest != ""):
		problem = "a rest_api connection, and no other, needs openapi or openapiUrl"
	case r.OpenAPIURL != "" && hostOf(r.OpenAPIURL) != hostOf(r.URL):
		problem = "openapiUrl must be on the connection's own host; otherwise give the document as openapi"
	case r.CredentialPolicy != Shared && len(r.CredentialFields) == 0 && r.OAuth == nil:
		problem = "credentialFields must name the settings that each user's or agent's credential gives"
	case slices.ContainsFunc(slices.Concat(r.CredentialFields, slices.Collect(maps.Keys(r.Settings)), slices.Collect(maps.Keys(r.Headers))),
		func(name string) bool { return !fieldName.MatchString(name) }):
		problem = "the name of a setting or a header has letters, digits, underscores and hyphens"
	default:
		return nil
	}
	return fault.New(fault.Invalid, "%s", problem)
}

// hostOf returns a URL's scheme and host. It returns "" unless the URL is a valid http or https URL with no user info.
func hostOf(address string) string {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || u.User != nil || u.Scheme != "http" && u.Scheme != "https" {
		return ""
	}
	return u.Scheme + "://" + strings.ToLower(u.Host)
}

// redacted returns the settings as anyone but the operator sees them. It hides plain-text values and URL paths, which may
// hold credentials.
func (c Config) redacted() Config {
	hide := func(values map[string]org.EnvValue) map[string]org.EnvValue {
		hidden := maps.Clone(values)
		for name, value := range values {
			if value.Secret == "" {
				hidden[name] = org.EnvValue{Text: "[hidden]"}
			}
		}
		return hidden
	}
	c.Settings, c.Headers, c.URL, c.OpenAPIURL = hide(c.Settings), hide(c.Headers), hostOf(c.URL), hostOf(c.OpenAPIURL)
	return c
}

type parsedConfig struct {
	text string
	Config
}

// configOf parses a connection's stored settings, with a cache. The result is shared and must not be modified.
func (s *Service) configOf(id, text string) (Config, error) {
	if known, found := s.configs.Load(id); found && known.(*parsedConfig).text == text {
		return known.(*parsedConfig).Config, nil
	}
	parsed := &parsedConfig{text: text}
	if err := json.Unmarshal([]byte(text), &parsed.Config); err != nil {
		return Config{}, err
	}
	s.configs.Store(id, parsed)
	return parsed.Config, nil
}
