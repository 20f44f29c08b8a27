package cli

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/control/secret"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/runner/provider"
	"github.com/belay/belay/internal/runner/provider/acp"
	"github.com/belay/belay/internal/runner/provider/all"
)

// prepareProvider makes sure that the agent's program is there and can sign in, before an issue is made for it.
func (s *session) prepareProvider(ctx context.Context, agent *org.Settings, newEndpoint, endpointGiven bool) error {
	// Another machine's server has its own programs.
	local := s.home != ""
	if len(agent.Command) > 0 && local && !strings.Contains(agent.Command[0], "/") && agent.Command[0] != "belay" {
		if _, err := exec.LookPath(agent.Command[0]); err != nil {
			return fmt.Errorf("%s is not on PATH; install it, or give its path, as in ./%[1]s", agent.Command[0])
		}
	}
	program, known := all.Program(agent.Provider)
	// Belay knows neither the key nor the login of some other ACP agent.
	if !known || agent.Provider == acp.Program().Provider && !acp.IsGemini(agent.Command) {
		return nil
	}
	if local && len(agent.Command) == 0 && !onPath(program) {
		return notInstalled(program)
	}
	return s.signIn(ctx, program, agent, newEndpoint, endpointGiven)
}

// pickProvider chooses among the programs on PATH: one whose usual agent exists, then one with a
// key in the environment, then one with a login, then any.
func (s *session) pickProvider(agents []org.Agent) (string, error) {
	programs := all.Programs()
	if s.home != "" {
		programs = slices.DeleteFunc(programs, func(p provider.Program) bool {
			return !onPath(p) && !slices.ContainsFunc(agents, func(a org.Agent) bool { return a.Name == p.Provider && len(a.Command) > 0 })
		})
	}
	if len(programs) == 0 {
		var installs []string
		for _, p := range all.Programs() {
			installs = append(installs, "`"+p.Install+"`")
		}
		return "", fmt.Errorf("no agent program is on PATH; install one with %s, give a command after --, or try `belay demo`", strings.Join(installs, " or "))
	}
	for _, suits := range []func(provider.Program) bool{
		func(p provider.Program) bool {
			return slices.ContainsFunc(agents, func(a org.Agent) bool { return a.Name == p.Provider })
		},
		func(p provider.Program) bool { return keyInEnvironment(p) != "" },
		s.hasLogin,
	} {
		if i := slices.IndexFunc(programs, suits); i >= 0 {
			return programs[i].Provider, nil
		}
	}
	return programs[0].Provider, nil
}

// signIn prefers the environment's key, then a stored one, then a login. Each endpoint has
// a secret of its own, so that neither the vendor's key nor its login goes to another one unasked.
// An agent that a person has set up to sign in some other way is left alone.
func (s *session) signIn(ctx context.Context, program provider.Program, agent *org.Settings, newEndpoint, endpointGiven bool) error {
	key := program.KeyVariable
	if agent.BaseURL != "" {
		key += "." + manifest.Digest([]byte(agent.BaseURL))[:8]
	}
	if current, hasKey := agent.Env[program.KeyVariable]; !newEndpoint && (agent.HomeMode == "preconfigured" || hasKey && current.Secret != key) {
		return nil
	}
	secrets, err := listIn[secret.Secret](ctx, s, "/secrets", nil, client.All)
	if err != nil {
		return err
	}
	stored := slices.IndexFunc(secrets, func(s secret.Secret) bool { return s.Key == key })
	value := secret.Patch{Value: keyInEnvironment(program)}
	if agent.BaseURL != "" && !endpointGiven {
		value.Value = "" // it is the vendor's, unless this very command names the endpoint
	}
	switch {
	case value.Value != "" && stored >= 0:
		_, err = client.Send[secret.Secret](ctx, s.Client, http.MethodPatch, client.Path("/api/secrets/%s", secrets[stored].ID), value)
	case value.Value != "":
		_, err = postIn[secret.Secret](ctx, s, "/secrets", secret.Draft{Key: key, Patch: value})
	case (agent.Auth == "login" && !newEndpoint || stored < 0 && agent.BaseURL == "") && s.hasLogin(program):
		agent.Auth = "login"
		delete(agent.Env, program.KeyVariable)
		return nil
	case stored < 0 && agent.BaseURL != "":
		return fmt.Errorf("there is no key for %s; give it with --base-url and set %s, to any value if it checks none", agent.BaseURL, program.KeyVariable)
	case stored < 0:
		return fmt.Errorf("there is no key and no login for %s; set %s, or run `belay login %s`", program.Title, program.KeyVariable, program.Provider)
	}
	agent.Auth, agent.Env[program.KeyVariable] = "api_key", org.EnvValue{Secret: key}
	return err
}

func (s *session) hasLogin(program provider.Program) bool {
	hostHome, _ := os.UserHomeDir() // without one, there is no login in it
	return all.Login(program, string(s.home), hostHome) != ""
}

func keyInEnvironment(program provider.Program) string {
	return strings.TrimSpace(os.Getenv(program.KeyVariable))
}

func onPath(program provider.Program) bool {
	_, err := exec.LookPath(program.Command)
	return err == nil
}
