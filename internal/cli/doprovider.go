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
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/runner/provider/codex"
)

// prepareProvider makes sure that the agent's program is there and can sign in, before an issue is made for it.
func (s *session) prepareProvider(ctx context.Context, agent *org.Settings, newEndpoint bool) error {
	// Another machine's server has its own programs.
	local := s.home != ""
	if len(agent.Command) > 0 && local && !strings.Contains(agent.Command[0], "/") && agent.Command[0] != "belay" {
		if _, err := exec.LookPath(agent.Command[0]); err != nil {
			return fmt.Errorf("%s is not on PATH; install it, or give its path, as in ./%[1]s", agent.Command[0])
		}
	}
	if agent.Provider == org.ProviderCommand {
		return nil
	}
	if agent.Provider != org.ProviderCodex {
		return fmt.Errorf("this Belay cannot run the provider %s; choose a codex or command agent", agent.Provider)
	}
	if _, err := exec.LookPath("codex"); err != nil && local && len(agent.Command) == 0 {
		return errors.New("no agent program is on PATH; install Codex with `npm install -g @openai/codex`, give a command after --, or try `belay demo`")
	}
	return s.signInCodex(ctx, agent, newEndpoint)
}

// signInCodex prefers the environment's key, then a stored one, then Codex's login. Each endpoint has
// a secret of its own, so that neither the vendor's key nor its login goes to another one unasked.
// An agent that a person has set up to sign in some other way is left alone.
func (s *session) signInCodex(ctx context.Context, agent *org.Settings, newEndpoint bool) error {
	current, hasKey := agent.Env[codex.KeyVariable]
	if !newEndpoint && (agent.HomeMode == "preconfigured" || hasKey && !strings.HasPrefix(current.Secret, codex.KeyVariable)) {
		return nil
	}
	key := codex.KeyVariable
	if agent.BaseURL != "" {
		key += "." + manifest.Digest([]byte(agent.BaseURL))[:8]
	}
	if hasKey && !newEndpoint {
		key = current.Secret
	}
	secrets, err := listIn[secret.Secret](ctx, s, "/secrets", nil, client.All)
	if err != nil {
		return err
	}
	stored := slices.IndexFunc(secrets, func(s secret.Secret) bool { return s.Key == key })
	value := secret.Patch{Value: strings.TrimSpace(os.Getenv(codex.KeyVariable))}
	switch {
	case value.Value != "" && stored >= 0:
		_, err = client.Send[secret.Secret](ctx, s.Client, http.MethodPatch, client.Path("/api/secrets/%s", secrets[stored].ID), value)
	case value.Value != "":
		_, err = postIn[secret.Secret](ctx, s, "/secrets", secret.Draft{Key: key, Patch: value})
	case (agent.Auth == "login" && !newEndpoint || stored < 0 && agent.BaseURL == "") && hasCodexLogin():
		agent.Auth = "login"
		delete(agent.Env, codex.KeyVariable)
		return nil
	case stored < 0 && agent.BaseURL != "":
		return fmt.Errorf("there is no key for %s; set %s, to any value if it checks none", agent.BaseURL, codex.KeyVariable)
	case stored < 0:
		return fmt.Errorf("there is no key and no login for Codex; set %s, or run `codex login`", codex.KeyVariable)
	}
	agent.Auth, agent.Env[codex.KeyVariable] = "api_key", org.EnvValue{Secret: key}
	return err
}

func hasCodexLogin() bool {
	dir, err := os.UserHomeDir()
	if err == nil {
		_, err = os.Stat(filepath.Join(dir, ".codex", "auth.json"))
	}
	return err == nil
}
