package cli

import (
	"context"
	"html"
	"os"
	"os/exec"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/route"
)

func (a *app) openCommand() *cobra.Command {
	var printOnly bool
	command := &cobra.Command{
		Use: "open", Short: "Open the console, with a new sign-in link", Args: noArgs,
		RunE: a.connected(func(ctx context.Context, s *session, _ []string) error {
			var landing string
			if a.wantedCompany() != "" {
				company, err := s.chooseCompany(ctx)
				if err != nil {
					return err
				}
				landing = "?company=" + company.IssuePrefix
			}
			link, err := s.printSignInLink(ctx, org.SignInLinkDraft{}, landing)
			if err == nil && a.out.terminal && !a.json && !printOnly {
				// The link has been printed, so it does not matter if no browser starts.
				if browser, err := browserCommand(link.URL); err == nil && browser.Start() == nil {
					a.err.styled(dim, "If no browser shows the console, paste the link into one.")
				}
			}
			return err
		}),
	}
	command.Flags().BoolVar(&printOnly, "print", false, "print the link, and start no browser")
	return command
}

// browserCommand returns the command that opens a sign-in link in a browser. It passes the link in a private file and not as
// an argument, since any process, including an agent, could read the arguments and use the link first.
func browserCommand(link string) (*exec.Cmd, error) {
	h, err := openHome()
	if err != nil {
		return nil, err
	}
	path := h.Path("sign-in.html")
	page := `<!DOCTYPE html><title>Belay</title><meta http-equiv="refresh" content="0;url=` + html.EscapeString(link) + `">`
	opener := "xdg-open"
	if runtime.GOOS == "darwin" {
		opener = "open"
	}
	return exec.Command(opener, path), os.WriteFile(path, []byte(page), 0o600)
}

func (a *app) userInvite() *cobra.Command {
	return &cobra.Command{
		Use: "invite USER", Short: "Make a link that signs a user in to the console", Args: exactly("USER"),
		RunE: a.connected(func(ctx context.Context, s *session, args []string) error {
			user, err := userNoun.find(ctx, s, args[0])
			if err == nil {
				_, err = s.printSignInLink(ctx, org.SignInLinkDraft{UserID: user.ID}, "")
			}
			return err
		}),
	}
}

func (s *session) printSignInLink(ctx context.Context, draft org.SignInLinkDraft, query string) (org.SignInLink, error) {
	link, err := client.Send(ctx, s.Client, route.CreateSignInLink.At(), &draft)
	if err != nil {
		return link, err
	}
	link.URL = strings.Replace(link.URL, "#", query+"#", 1)
	if s.app.json {
		return link, s.app.out.json(link)
	}
	s.app.out.line("%s", link.URL)
	s.app.err.styled(dim, "It works once, until %s.", when(link.ExpiresAt))
	return link, nil
}
