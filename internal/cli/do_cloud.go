package cli

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/control/secret"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/route"
	"github.com/belay/belay/internal/runner/provider"
)

// variablesOf reads an agent's env. For a secret it gives the secret's name, which shows only that the variable is set.
func variablesOf(agent *org.Settings) provider.Getenv {
	return func(name string) string { return agent.Env[name].Text + agent.Env[name].Secret }
}

// signInToCloud follows the shell to or from a platform such as Bedrock. It reports whether the agent now uses one. An agent
// that the user has named keeps its way of signing in, and gets only fresh credentials for that.
func (s *session) signInToCloud(ctx context.Context, program provider.Program, agent *org.Settings, choice endpointChoice) (bool, error) {
	current, usesCloud := program.CloudIn(variablesOf(agent))
	offered, shellHasCloud := program.CloudIn(os.Getenv)
	mayChange := choice.followShell && !hasOwnSignIn(program, agent) && !hasOwnSecrets(current, agent)
	switch {
	case shellHasCloud && !choice.byFlag && (mayChange || offered.Switch == current.Switch && !hasOwnSecrets(current, agent)):
		if err := offered.Check(os.Getenv); err != nil {
			return false, err
		}
		forgetCredentials(program, agent)
		agent.BaseURL, agent.Auth = "", enum.AuthAPIKey
		s.app.err.styled(dim, "Using %s, which %s selects.", offered.Title, offered.Switch)
		return true, s.copyCloudVariables(ctx, offered, agent)
	case usesCloud && mayChange && (choice.byFlag || keyInEnvironment(program) != ""):
		forgetCredentials(program, agent)
		return false, nil
	}
	return usesCloud, nil
}

func cloudSecretName(cloud provider.Cloud, variable string) string {
	return cloud.Switch + "." + variable
}

func hasOwnSecrets(cloud provider.Cloud, agent *org.Settings) bool {
	return slices.ContainsFunc(cloud.Secrets, func(name string) bool {
		value, set := agent.Env[name]
		return set && value.Secret != cloudSecretName(cloud, name)
	})
}

// forgetCredentials removes the agent's model key, and the variables of the platform that it uses.
func forgetCredentials(program provider.Program, agent *org.Settings) {
	names := program.KeyVariables()
	if cloud, used := program.CloudIn(variablesOf(agent)); used {
		names = append(names, cloud.Variables()...)
	}
	for _, name := range names {
		delete(agent.Env, name)
	}
}

func (s *session) copyCloudVariables(ctx context.Context, cloud provider.Cloud, agent *org.Settings) (err error) {
	secrets, err := listIn(ctx, s, route.ListSecrets, client.All)
	for _, name := range cloud.Variables() {
		switch value := strings.TrimSpace(os.Getenv(name)); {
		case err != nil:
			return err
		case value == "":
		case slices.Contains(cloud.Secrets, name):
			agent.Env[name] = org.EnvValue{Secret: cloudSecretName(cloud, name)}
			err = s.storeSecret(ctx, secrets, cloudSecretName(cloud, name), value)
		case slices.Contains(cloud.Files, name):
			value, err = filepath.Abs(value)
			agent.Env[name] = org.EnvValue{Text: value}
		default:
			agent.Env[name] = org.EnvValue{Text: value}
		}
	}
	return err
}

// storeSecret creates a secret, or updates it if it is among the existing ones.
func (s *session) storeSecret(ctx context.Context, existing []secret.Secret, key, value string) (err error) {
	patch := secret.Patch{Value: value}
	if at := slices.IndexFunc(existing, func(s secret.Secret) bool { return s.Key == key }); at >= 0 {
		_, err = client.Send(ctx, s.Client, route.UpdateSecret.At(existing[at].ID), patch)
	} else {
		_, err = sendIn(ctx, s, route.CreateSecret, secret.Draft{Key: key, Patch: patch})
	}
	return err
}
