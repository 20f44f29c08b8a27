package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/control/secret"
	"github.com/belay/belay/internal/runner/provider/codex"
)

// prepareProvider makes sure that the agent's program is there and can sign in, before an issue is made for it.
func (s *session) prepareProvider(ctx context.Context, agent *org.Settings) error {
	// Another machine's server has its own programs.
	local := s.home != ""
	if len(agent.Command) > 0 && local && !strings.Contains(agent.Command[0], "/") && agent.Command[0] != "belay" {
		if _, err := exec.LookPath(agent.Command[0]); err != nil {
			return fmt.Errorf("%s is not on PATH; install it, or give its path, as in ./%[1]s", agent.Command[0])
		}
	}
	if agent.Provider != org.ProviderCodex {
		return nil
	}
	if _, err := exec.LookPath("codex"); err != nil && local && len(agent.Command) == 0 {
		return errors.New("no agent program is on PATH; install Codex with `npm install -g @openai/codex`, give a command after --, or try `belay demo`")
	}
	return s.signInCodex(ctx, agent)
}

// signInCodex prefers the environment's key, then what the agent has, then a stored key, then Codex's login.
// It leaves alone an agent that a person has set up to sign in some other way.
func (s *session) signInCodex(ctx context.Context, agent *org.Settings) error {
	fromSecret := org.EnvValue{Secret: codex.KeyVariable}
	current, hasKey := agent.Env[codex.KeyVariable]
	if agent.HomeMode == "preconfigured" || hasKey && current != fromSecret {
		return nil
	}
	secrets, err := listIn[secret.Secret](ctx, s, "/secrets", nil, client.All)
	if err != nil {
		return err
	}
	stored := slices.IndexFunc(secrets, func(s secret.Secret) bool { return s.Key == codex.KeyVariable })
	value := secret.Patch{Value: strings.TrimSpace(os.Getenv(codex.KeyVariable))}
	switch {
	case value.Value != "" && stored >= 0:
		_, err = client.Send[secret.Secret](ctx, s.Client, http.MethodPatch, client.Path("/api/secrets/%s", secrets[stored].ID), value)
	case value.Value != "":
		_, err = postIn[secret.Secret](ctx, s, "/secrets", secret.Draft{Key: codex.KeyVariable, Patch: value})
	case (stored < 0 || agent.Auth == "login") && hasCodexLogin():
		agent.Auth = "login"
		delete(agent.Env, codex.KeyVariable)
		return nil
	case stored < 0:
		return errors.New("Codex has no key and no login; set " + codex.KeyVariable + ", or run `codex login`") //nolint:staticcheck // a name
	}
	agent.Auth, agent.Env[codex.KeyVariable] = "api_key", fromSecret
	return err
}

func hasCodexLogin() bool {
	dir, err := os.UserHomeDir()
	if err == nil {
		_, err = os.Stat(filepath.Join(dir, ".codex", "auth.json"))
	}
	return err == nil
}
