package cli

import (
	"context"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/control/connection"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/route"
)

const signInPoll = 250 * time.Millisecond

func (a *app) connectionLogin() *cobra.Command {
	var agent, field string
	command := connectionNoun.on(a, "login", "Give a connection a credential: by OAuth, or a key from stdin",
		func(ctx context.Context, s *session, c connection.Connection) error {
			owner, err := s.credentialOwner(ctx, agent)
			if err != nil {
				return err
			}
			if c.OAuth != nil && field == "" {
				err = s.signInByOAuth(ctx, c, owner)
			} else {
				err = s.signInByKey(ctx, c, owner, field)
			}
			if err == nil {
				c, err = connectionNoun.find(ctx, s, c.ID)
			}
			if err != nil {
				return err
			}
			return s.reportConnection(ctx, c)
		})
	command.Flags().StringVar(&agent, "agent", "", "whose it is, under per_agent")
	command.Flags().StringVar(&field, "field", "", "read only this one of its credential fields; by default stdin has a line for each")
	return command
}

func (a *app) connectionLogout() *cobra.Command {
	var agent string
	command := connectionNoun.on(a, "logout", "Forget a credential", func(ctx context.Context, s *session, c connection.Connection) error {
		owner, err := s.credentialOwner(ctx, agent)
		if err != nil {
			return err
		}
		gone, err := client.Call(ctx, s.Client, route.DeleteCredential.Where(owner).At(c.ID))
		if err != nil {
			return err
		}
		return a.report(gone, "Forgot the credential for %s.", c.Name)
	})
	command.Flags().StringVar(&agent, "agent", "", "whose it is, under per_agent")
	return command
}

func (s *session) credentialOwner(ctx context.Context, agent string) (owner connection.Owner, err error) {
	if agent != "" {
		owner.OwnerID, err = agentNoun.id(ctx, s, agent)
	}
	return owner, err
}

func (s *session) signInByKey(ctx context.Context, c connection.Connection, owner connection.Owner, field string) error {
	fields := c.CredentialFields
	if field != "" {
		fields = []string{field}
	}
	if len(fields) == 0 {
		return fault.New(fault.Usage, "%s takes no credential; name its setting with `belay connection edit %[1]s --credential-field NAME`",
			c.Name)
	}
	s.app.err.styled(dim, "Reading %s from stdin.", strings.Join(fields, ", "))
	text, err := textOrStdin("-")
	if err != nil {
		return err
	}
	draft := connection.CredentialDraft{Owner: owner, Values: map[string]string{}}
	for i, line := range strings.SplitN(strings.TrimSpace(text), "\n", len(fields)) {
		draft.Values[fields[i]] = strings.TrimSpace(line)
	}
	_, err = client.Send(ctx, s.Client, route.PutCredential.At(c.ID), draft)
	return err
}

// signInByOAuth prints the sign-in URL and polls until the credential arrives. The waiting also keeps a background server
// alive for the OAuth callback.
func (s *session) signInByOAuth(ctx context.Context, c connection.Connection, owner connection.Owner) error {
	before, err := client.Call(ctx, s.Client, route.ListCredentials.At(c.ID))
	if err != nil {
		return err
	}
	began, err := client.Send(ctx, s.Client, route.BeginOAuth.At(c.ID), &owner)
	if err != nil {
		return err
	}
	show := s.app.out
	if s.app.json {
		show = s.app.err
	}
	if page, err := url.Parse(began.AuthorizationURL); err == nil && c.OAuth.ClientID != "" {
		s.app.err.styled(dim, "The client must accept the redirect address %s", page.Query().Get("redirect_uri"))
	}
	show.line("Open this page to sign in:\n%s", began.AuthorizationURL)
	for time.Now().Before(began.ExpiresAt) {
		if err := pause(ctx, signInPoll); err != nil {
			return err
		}
		held, err := client.Call(ctx, s.Client, route.ListCredentials.At(c.ID))
		if err != nil || slices.ContainsFunc(held, func(now connection.Credential) bool {
			return !slices.ContainsFunc(before, func(was connection.Credential) bool { return jsonx.Encode(was) == jsonx.Encode(now) })
		}) {
			return err
		}
	}
	return fault.New(fault.Waiting, "nobody finished the sign-in; run this again")
}
