package cli

import (
	"context"
	"io/fs"
	"net/url"
	"os"
	"os/exec"
	"strings"

	"github.com/charmbracelet/x/term"
	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/control/pull"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/forge"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/route"
)

const appUsage = "sign in as the GitHub App with this id, whose private key is on stdin"

// findForgeCredential looks on stdin, in the environment and in gh's login, and then asks.
// from says where the credential was. It is nil if there is none.
func (a *app) findForgeCredential(
	ctx context.Context, kind forge.Kind, address, appID string,
) (_ *forge.Credential, from string, err error) {
	var piped string
	if stdin, err := os.Stdin.Stat(); err == nil && (stdin.Mode().IsRegular() || stdin.Mode()&fs.ModeNamedPipe != 0) {
		if piped, err = textOrStdin("-"); err != nil {
			return nil, "", err
		}
	}
	switch {
	case appID != "" && strings.TrimSpace(piped) == "":
		return nil, "", fault.New(fault.Usage, "give the App's private key on stdin, as in: --app %s < key.pem", appID)
	case appID != "":
		return &forge.Credential{AppID: appID, PrivateKey: piped}, "the App's key", nil
	case strings.TrimSpace(piped) != "":
		return &forge.Credential{Token: piped}, "the token on stdin", nil
	}
	for _, source := range tokenSources(kind, address) {
		token := os.Getenv(source)
		if at, err := url.Parse(address); err == nil && source == ghLogin {
			printed, _ := exec.CommandContext(ctx, "gh", "auth", "token", "--hostname", at.Host).Output() // gh may have no such login
			token = string(printed)
		}
		if token != "" {
			return &forge.Credential{Token: token}, source, nil
		}
	}
	if !term.IsTerminal(os.Stdin.Fd()) {
		return nil, "", nil
	}
	a.err.write(plain, "Token for "+address+": ")
	typed, err := term.ReadPassword(os.Stdin.Fd())
	a.err.line("")
	if err != nil || len(typed) == 0 {
		return nil, "", err
	}
	return &forge.Credential{Token: string(typed)}, "the token that you typed", nil
}

const ghLogin = "gh's login"

// tokenSources lists the variables to try, and ghLogin. For Enterprise, GITHUB_TOKEN comes last, since it may be for github.com.
func tokenSources(kind forge.Kind, address string) []string {
	switch {
	case kind == forge.Gitea:
		return []string{"GITEA_TOKEN", "FORGEJO_TOKEN"}
	case address == forge.GitHubURL:
		return []string{"GH_TOKEN", "GITHUB_TOKEN", ghLogin}
	}
	return []string{"GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN", ghLogin, "GITHUB_TOKEN"}
}

func noForgeCredential(kind forge.Kind) error {
	if kind == forge.GitHub {
		return fault.New(fault.Usage, "no token was found; run `gh auth login`, set GITHUB_TOKEN, or give one on stdin")
	}
	return fault.New(fault.Usage, "no token was found; set GITEA_TOKEN, or give one on stdin")
}

// forgeOwnerFlags declares the flags that say whose credential is meant, and returns the function that reads them.
func forgeOwnerFlags(command *cobra.Command) func(context.Context, *session) (pull.ForgeOwner, error) {
	var agent jsonx.Clearable
	f := newForm(command, func(f *form) { f.clearable(&agent, "agent", "this agent's, under per_agent", agentNoun.id) })
	shared := command.Flags().Bool("shared", false, "the forge's own, under per_user, which watches for labels and mentions")
	return func(ctx context.Context, s *session) (pull.ForgeOwner, error) {
		err := f.fill(ctx, s)
		return pull.ForgeOwner{OwnerID: ptr.Value(agent.Value), Shared: *shared}, err
	}
}

func (a *app) forgeLogin() *cobra.Command {
	var appID string
	var whose func(context.Context, *session) (pull.ForgeOwner, error)
	command := forgeNoun.on(a, "login", "Give a forge a new credential", func(ctx context.Context, s *session, f pull.Forge) error {
		owner, err := whose(ctx, s)
		if err != nil {
			return err
		}
		credential, from, err := a.findForgeCredential(ctx, f.Kind, f.URL, appID)
		if err != nil {
			return err
		}
		if credential == nil {
			return noForgeCredential(f.Kind)
		}
		account, err := client.Send(ctx, s.Client, route.PutForgeCredential.At(f.ID), pull.ForgeLogin{ForgeOwner: owner, Credential: *credential})
		if err != nil {
			return err
		}
		return a.report(account, "Signed in to %s as %s, with %s.", f.Name, account.Login, from)
	})
	whose = forgeOwnerFlags(command)
	command.Flags().StringVar(&appID, "app", "", appUsage)
	return command
}

func (a *app) forgeLogout() *cobra.Command {
	var whose func(context.Context, *session) (pull.ForgeOwner, error)
	command := forgeNoun.on(a, "logout", "Delete a credential for a forge", func(ctx context.Context, s *session, f pull.Forge) error {
		owner, err := whose(ctx, s)
		if err != nil {
			return err
		}
		account, err := client.Call(ctx, s.Client, route.DeleteForgeCredential.Where(owner).At(f.ID))
		if err != nil {
			return err
		}
		return a.report(account, "Signed %s out of %s.", account.Login, f.Name)
	})
	whose = forgeOwnerFlags(command)
	return command
}
