package org

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/ptr"
)

// Settings says how an agent's program is run.
type Settings struct {
	Provider       enum.Provider       `json:"provider"`
	Command        []string            `json:"command"`
	Model          string              `json:"model"`
	BaseURL        string              `json:"baseUrl"`
	Env            map[string]EnvValue `json:"env"`
	Auth           enum.AuthMode       `json:"auth"`
	HomeMode       enum.HomeMode       `json:"homeMode"`
	WorkingCopy    enum.WorkingCopy    `json:"workingCopy"`
	Sandbox        SandboxPaths        `json:"sandbox"`
	TimeoutSeconds int                 `json:"timeoutSeconds"`
	SilenceSeconds int                 `json:"silenceSeconds"`
	RunnerLabels   map[string]string   `json:"runnerLabels"`

	Effort           enum.Effort `json:"effort" doc:"Empty for the program's default"`
	RepositoryConfig bool        `json:"repositoryConfig"`
	Fallback         []Fallback  `json:"fallback"`
}

func defaultSettings() Settings {
	return Settings{
		Command: []string{}, Env: map[string]EnvValue{}, Auth: enum.AuthAPIKey, HomeMode: enum.HomeIsolated, WorkingCopy: enum.WorkingCopyNone,
		Sandbox:        SandboxPaths{Network: enum.NetworkAllowlist},
		TimeoutSeconds: 2 * 60 * 60, SilenceSeconds: 15 * 60, RunnerLabels: map[string]string{},
		RepositoryConfig: true, Fallback: []Fallback{},
	}
}

// decodeSettings reads an agent's stored settings. One that they lack has its default.
func decodeSettings(stored string) (Settings, error) {
	settings := defaultSettings()
	if err := json.Unmarshal([]byte(stored), &settings); err != nil {
		return settings, fmt.Errorf("the database holds damaged settings of an agent: %w", err)
	}
	settings.Sandbox = settings.Sandbox.WithDefaults()
	return settings, nil
}

// SandboxPaths is what an agent may reach besides its own folders and its issue's project: paths, projects and hosts.
type SandboxPaths struct {
	Read     []string     `json:"read,omitempty" maxItems:"100"`
	Write    []string     `json:"write,omitempty" maxItems:"100"`
	Projects []string     `json:"projects,omitempty" maxItems:"100" doc:"Other projects that its runs may see and change, by id; in belay.yaml by name"`
	Network  enum.Network `json:"network,omitempty" enum:"allowlist,open,none" doc:"By default allowlist: its model, the project's registries and the allowed hosts"`
	Allow    []string     `json:"allow,omitempty" doc:"HOST[:PORT] that it may reach; localhost:PORT opens that port of the runner's machine"`
}

// WithDefaults names the default network if none is named.
func (s SandboxPaths) WithDefaults() SandboxPaths {
	s.Network = cmp.Or(s.Network, enum.NetworkAllowlist)
	return s
}

// HostPatch holds the settings that run a command on a host or name a path there. Only the operator may set them.
type HostPatch struct {
	Command  *[]string            `json:"command,omitempty" doc:"The argv of a command agent; for another provider, the program to start"`
	BaseURL  *string              `json:"baseUrl,omitempty" maxLength:"2000" doc:"The model's endpoint, if not the vendor's"`
	Env      *map[string]EnvValue `json:"env,omitempty" doc:"Variables: a text, or {secret: KEY}"`
	Auth     *enum.AuthMode       `json:"auth,omitempty" enum:"api_key,direct_key,login" doc:"direct_key gives the program the real key; login uses the login in the runner's home"`
	HomeMode *enum.HomeMode       `json:"homeMode,omitempty" enum:"isolated,preconfigured"`
	Sandbox  *SandboxPaths        `json:"sandbox,omitempty" doc:"More absolute paths that the agent may read or write, more projects that it may see, and its network"`
}

// SettingsPatch changes only the settings that are set.
type SettingsPatch struct {
	HostPatch
	Provider       *enum.Provider     `json:"provider,omitempty" enum:"codex,claude,acp,command" doc:"By default command if there is a command, else codex"`
	Model          *string            `json:"model,omitempty" maxLength:"200"`
	WorkingCopy    *enum.WorkingCopy  `json:"workingCopy,omitempty" enum:"none,entry,files"`
	TimeoutSeconds *int               `json:"timeoutSeconds,omitempty" minimum:"1" maximum:"604800" doc:"How long a run may take; 2 hours by default"`
	SilenceSeconds *int               `json:"silenceSeconds,omitempty" minimum:"1" maximum:"604800" doc:"How long a run may show no activity; 15 minutes by default"`
	RunnerLabels   *map[string]string `json:"runnerLabels,omitempty"`

	Effort           *enum.Effort `json:"effort,omitempty" enum:",low,medium,high,xhigh,max" doc:"How much the model reasons; empty for the program's default"`
	RepositoryConfig *bool        `json:"repositoryConfig,omitempty" doc:"false keeps out the instructions, skills, hooks and settings that the repository has for agents"`
	Fallback         *[]Fallback  `json:"fallback,omitempty" maxItems:"10" doc:"Who takes over, in this order, when the model's vendor refuses work"`
}

func (s *Settings) apply(actor control.Actor, patch SettingsPatch) error {
	if given := audit.SetFieldNames(patch.HostPatch); len(given) > 0 {
		if err := actor.RequireOperator("set " + strings.Join(given, ", ")); err != nil {
			return err
		}
	}
	if patch.Provider != nil && s.Provider != "" && *patch.Provider != s.Provider && len(s.Command)+len(s.Env) > 0 {
		// A different provider would run the operator's command differently, or pass the operator's variables to another program.
		if err := actor.RequireOperator("change the provider of an agent that has a command or env"); err != nil {
			return err
		}
	}
	ptr.SetFields(s, patch)
	if s.Provider == "" {
		s.Provider = DefaultProvider(s.Command)
	}
	s.Sandbox = s.Sandbox.WithDefaults()
	return s.validate()
}

// DefaultProvider is the provider of an agent that names none.
func DefaultProvider(command []string) enum.Provider {
	if len(command) > 0 {
		return enum.ProviderCommand
	}
	return enum.ProviderCodex
}

var envName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

func (s *Settings) validate() error {
	if (s.Provider == enum.ProviderCommand && len(s.Command) == 0) || (len(s.Command) > 0 && s.Command[0] == "") {
		return fault.New(fault.Invalid, `command must name the program to run, as in ["./agent.sh", "--flag"]`)
	}
	if s.BaseURL != "" {
		if u, err := url.Parse(s.BaseURL); err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Host == "" || u.User != nil {
			return fault.New(fault.Invalid, "baseUrl must be an http or https URL with no password in it")
		}
	}
	for name := range s.Env {
		if !envName.MatchString(name) || strings.HasPrefix(name, "BELAY_") {
			return fault.New(fault.Invalid, "env: a variable's name has letters, digits and underscores, and does not start with a digit or BELAY_")
		}
	}
	for _, path := range slices.Concat(s.Sandbox.Read, s.Sandbox.Write) {
		if !filepath.IsAbs(path) {
			return fault.New(fault.Invalid, "sandbox: each path must be absolute")
		}
	}
	return nil
}

// EnvValue is a variable's value: a plain text, or the key of a secret.
type EnvValue struct {
	Text   string
	Secret string
}

// SecretKeys returns the keys of the secrets that the values refer to.
func SecretKeys(values map[string]EnvValue) (keys []string) {
	for _, value := range values {
		if value.Secret != "" {
			keys = append(keys, value.Secret)
		}
	}
	return keys
}

type secretRef struct {
	Secret string `json:"secret"`
}

// MarshalJSON writes a string or {"secret": KEY}.
func (v EnvValue) MarshalJSON() ([]byte, error) {
	if v.Secret != "" {
		return json.Marshal(secretRef{v.Secret})
	}
	return json.Marshal(v.Text)
}

// UnmarshalJSON accepts a string or {"secret": KEY}.
func (v *EnvValue) UnmarshalJSON(data []byte) error {
	*v = EnvValue{}
	if json.Unmarshal(data, &v.Text) == nil {
		return nil
	}
	var ref secretRef
	err := json.Unmarshal(data, &ref)
	v.Secret = ref.Secret
	return err
}

// Schema describes the value in OpenAPI, as either a string or {"secret": KEY}.
func (EnvValue) Schema(huma.Registry) *huma.Schema {
	ref := &huma.Schema{
		Type: huma.TypeObject, Required: []string{"secret"}, AdditionalProperties: false,
		Properties: map[string]*huma.Schema{"secret": {Type: huma.TypeString, MinLength: new(1)}},
	}
	return &huma.Schema{OneOf: []*huma.Schema{{Type: huma.TypeString}, ref}}
}
