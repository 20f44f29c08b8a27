package cli

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/control/secret"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/route"
	"github.com/belay/belay/internal/runner/provider"
	"github.com/belay/belay/internal/runner/provider/acp"
	"github.com/belay/belay/internal/runner/provider/all"
)

// prepareProvider checks that the agent's program is installed, and sets up its credentials. It runs before the issue is created.
func (s *session) prepareProvider(ctx context.Context, agent *org.Settings, choice endpointChoice) error {
	// Searching PATH for a program makes sense only if the server runs on this machine.
	local := s.home != ""
	if len(agent.Command) > 0 && local && !strings.Contains(agent.Command[0], "/") && agent.Command[0] != "belay" {
		if _, err := exec.LookPath(agent.Command[0]); err != nil {
			return fmt.Errorf("%s is not on PATH; install it, or give its path, as in ./%[1]s", agent.Command[0])
		}
	}
	program, known := all.Program(agent.Provider)
	// Gemini CLI is the only ACP agent whose credentials Belay knows how to set up.
	if !known || agent.Provider == acp.Program().Provider && !acp.IsGemini(agent.Command) {
		return nil
	}
	if local && len(agent.Command) == 0 && !onPath(program) {
		return notInstalled(program)
	}
	return s.signIn(ctx, program, agent, choice)
}

// pickProvider chooses a provider. With a local server, it considers only providers whose program is on PATH or whose
// default agent has its own command. In order, it prefers a provider whose default agent (the agent named after the
// provider) already exists, one with an API key in the environment, one with a login, and then any other.
func (s *session) pickProvider(agents []org.Agent) (enum.Provider, error) {
	programs := all.Programs()
	if s.home != "" {
		programs = slices.DeleteFunc(programs, func(p provider.Program) bool {
			return !onPath(p) && !slices.ContainsFunc(agents, func(a org.Agent) bool { return a.Name == string(p.Provider) && len(a.Command) > 0 })
		})
	}
	if len(programs) == 0 {
		var installs []string
		for _, p := range all.Programs() {
			installs = append(installs, "`"+p.Install+"`")
		}
		return "", fmt.Errorf("no agent program is on PATH; install one with %s, give a command after --, or try `belay demo`",
			strings.Join(installs, " or "))
	}
	for _, suits := range []func(provider.Program) bool{
		func(p provider.Program) bool {
			return slices.ContainsFunc(agents, func(a org.Agent) bool { return a.Name == string(p.Provider) })
		},
		func(p provider.Program) bool {
			_, selected := p.CloudIn(os.Getenv)
			return selected || keyInEnvironment(p) != ""
		},
		s.hasLogin,
	} {
		if i := slices.IndexFunc(programs, suits); i >= 0 {
			return programs[i].Provider, nil
		}
	}
	return programs[0].Provider, nil
}

// endpointChoice holds the facts that decide which base URL an agent uses for this command.
type endpointChoice struct {
	// previous is the baseUrl that the agent had before this command.
	previous string
	// byFlag is true if this command gives --base-url.
	byFlag bool
	// followShell lets an agent that has no baseUrl use the provider's base URL from the environment.
	followShell bool
}

// signIn sets up how the agent authenticates to its model. It prefers an API key from the environment, then a stored key,
// then a login. Each endpoint's key is stored in a separate secret, so that no key or login is sent to an endpoint that it
// was not meant for. signIn does not change an agent whose authentication a person has set up in some other way.
func (s *session) signIn(ctx context.Context, program provider.Program, agent *org.Settings, choice endpointChoice) error {
	if usesCloud, err := s.signInToCloud(ctx, program, agent, choice); usesCloud || err != nil {
		return err
	}
	if agent.BaseURL == choice.previous && hasOwnSignIn(program, agent) {
		return nil
	}
	shell, err := endpointInEnvironment(program)
	if err != nil {
		return err
	}
	fromShell := agent.BaseURL == "" && choice.followShell && shell.isGateway(program)
	if fromShell {
		agent.BaseURL = shell.url
	}
	secrets, err := listIn(ctx, s, route.ListSecrets, client.All)
	if err != nil {
		return err
	}
	isStored := func(variable string) bool {
		return slices.ContainsFunc(secrets, func(s secret.Secret) bool { return s.Key == keySecretName(variable, agent.BaseURL) })
	}
	var token provider.Token
	var value string
	// Use the environment's API key only for the endpoint that the environment names. If the environment names no endpoint,
	// assume that the key is for the vendor's own endpoint, or for this command's --base-url.
	if shell.url == endpointOf(program, agent.BaseURL) || shell.url == "" && (agent.BaseURL == "" || choice.byFlag) {
		token, value = program.KeyIn(os.Getenv)
	}
	if value == "" {
		// The kind of key that the agent has comes before any other that is stored.
		current, _ := program.KeyIn(variablesOf(agent))
		candidates := append([]string{current.Variable}, program.KeyVariables()...)
		token.Variable = candidates[max(slices.IndexFunc(candidates, isStored), 0)]
	}
	key, stored := keySecretName(token.Variable, agent.BaseURL), isStored(token.Variable)
	keepsLogin := agent.Auth == enum.AuthLogin && agent.BaseURL == choice.previous
	switch {
	case value != "":
		err = s.storeSecret(ctx, secrets, key, value)
	case (keepsLogin || !stored && agent.BaseURL == "") && s.hasLogin(program):
		agent.Auth = enum.AuthLogin
		forgetCredentials(program, agent)
		return nil
	case !stored:
		return missingKey(program, agent.BaseURL, shell)
	}
	if err != nil {
		return err
	}
	forgetCredentials(program, agent)
	agent.Env[token.Variable] = org.EnvValue{Secret: key}
	if agent.Auth == enum.AuthLogin {
		agent.Auth = enum.AuthAPIKey
	}
	if fromShell {
		s.app.err.styled(dim, "Using %s, which %s names.", shell.url, shell.variable)
	}
	return nil
}

// hasOwnSignIn reports whether a person has set up the agent's sign-in: a preconfigured home, a key of their choice, or an
// endpoint in its env.
func hasOwnSignIn(program provider.Program, agent *org.Settings) bool {
	token, _ := program.KeyIn(variablesOf(agent))
	key, hasKey := agent.Env[token.Variable]
	hasURL := slices.ContainsFunc(program.URLVariables, func(name string) bool {
		_, found := agent.Env[name]
		return found
	})
	return agent.HomeMode == enum.HomePreconfigured ||
		hasKey && key.Secret != keySecretName(token.Variable, agent.BaseURL) || hasURL && agent.BaseURL == ""
}

// keySecretName returns the name of the secret in which belay do stores the API key for an endpoint.
func keySecretName(variable, baseURL string) string {
	if baseURL == "" {
		return variable
	}
	return variable + "." + manifest.Digest([]byte(baseURL))[:8]
}

// endpointOf normalizes an agent's endpoint, so that it can be compared with a shellEndpoint's url.
func endpointOf(program provider.Program, baseURL string) string {
	return strings.TrimRight(cmp.Or(baseURL, program.VendorURL), "/")
}

func missingKey(program provider.Program, baseURL string, shell shellEndpoint) error {
	endpoint := endpointOf(program, baseURL)
	switch {
	case shell.url != "" && shell.url != endpoint:
		return fmt.Errorf("there is no key for %s, and %s says that this shell's %s is for %s; set both for the endpoint that you mean",
			endpoint, shell.variable, program.KeyVariable, shell.url)
	case shell.isGateway(program):
		return fmt.Errorf("there is no key for %s, which %s names; set %s, to any value if it checks none, or unset %[2]s",
			endpoint, shell.variable, program.KeyVariable)
	case baseURL != "":
		return fmt.Errorf("there is no key for %s; give it with --base-url and set %s, to any value if it checks none",
			endpoint, program.KeyVariable)
	}
	hostHome, _ := os.UserHomeDir() // without a home folder, no login is found
	return fmt.Errorf("there is no key and no login for %s%s; set %s, or run `belay login %s`",
		program.Title, program.HostLoginNote(hostHome), program.KeyVariable, program.Provider)
}

func (s *session) hasLogin(program provider.Program) bool {
	return all.Login(program, string(s.home)) != ""
}

// shellEndpoint is a provider's base URL from the environment, with the name of the variable that sets it. The environment's
// API key is meant for this URL. Both fields are empty if no such variable is set.
type shellEndpoint struct{ variable, url string }

func (e shellEndpoint) isGateway(program provider.Program) bool {
	return e.url != "" && e.url != program.VendorURL
}

func endpointInEnvironment(program provider.Program) (shellEndpoint, error) {
	variable, value := program.URLFrom(os.Getenv)
	if value == "" {
		return shellEndpoint{}, nil
	}
	// The error does not include the value, which may contain a password.
	parsed, err := url.Parse(value)
	if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Host == "" || parsed.User != nil {
		return shellEndpoint{}, fmt.Errorf("%s must be an http or https URL with no user or password; correct it, or unset it", variable)
	}
	return shellEndpoint{variable, value}, nil
}

func keyInEnvironment(program provider.Program) string {
	_, value := program.KeyIn(os.Getenv)
	return value
}

func onPath(program provider.Program) bool {
	_, err := exec.LookPath(program.Command)
	return err == nil
}
