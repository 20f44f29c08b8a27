// Package gitea is the forge.Client for Gitea and Forgejo.
package gitea

import (
	"context"
	"fmt"
	"net/http"
	"net/url"

	sdk "code.gitea.io/sdk/gitea"

	"github.com/belay/belay/internal/forge"
	"github.com/belay/belay/internal/forge/forgehttp"
)

type client struct {
	server     *forgehttp.Server
	url, token string
}

// New returns a client for the Gitea or Forgejo whose web address is webURL. It makes no request.
func New(webURL string, credential forge.Credential) (forge.Client, error) {
	server, err := forgehttp.New(webURL)
	if err != nil {
		return nil, err
	}
	if credential.AppID != "" || credential.PrivateKey != "" {
		return nil, forgehttp.Errorf(forge.Unauthorized, "only GitHub has Apps: give a token")
	}
	if err := forgehttp.CheckToken(credential.Token); err != nil {
		return nil, err
	}
	return &client{server: server, url: webURL, token: credential.Token}, nil
}

func (c *client) authorization() string { return "token " + c.token }

func (c *client) http() *http.Client {
	return &http.Client{Transport: c.server.Transport(c.authorization())}
}

// api returns the library's client for one call, since it holds the context. The empty version keeps it from asking the server for one.
func (c *client) api(ctx context.Context) *sdk.Client {
	library, err := sdk.NewClient(c.url, sdk.SetGiteaVersion(""), sdk.SetContext(ctx), sdk.SetHTTPClient(c.http()))
	if err != nil {
		panic(err) // none of these options can fail
	}
	return library
}

// webURL is the address of a repository's web page, or of something below it.
func (c *client) webURL(repo forge.Repo, format string, args ...any) string {
	return c.url + repoPath(repo) + fmt.Sprintf(format, args...)
}

// apiURL is the address of a repository's route that the library lacks, or reads wrongly.
func (c *client) apiURL(repo forge.Repo, format string, args ...any) string {
	return c.url + "/api/v1/repos" + repoPath(repo) + fmt.Sprintf(format, args...)
}

func repoPath(repo forge.Repo) string {
	return "/" + url.PathEscape(repo.Owner) + "/" + url.PathEscape(repo.Name)
}

func (c *client) Self(ctx context.Context) (forge.User, error) {
	user, _, err := c.api(ctx).GetMyUserInfo()
	if err != nil {
		return forge.User{}, forgehttp.Failure(err)
	}
	return toUser(user), nil
}

// GitCredential gives any name, since Gitea knows the account from the token.
func (c *client) GitCredential(context.Context, forge.Repo) (username, password string, err error) {
	return "x-access-token", c.token, nil
}

// toUser goes by the id, which is negative for a deleted account and for Gitea Actions. The API marks no other account as a bot.
func toUser(user *sdk.User) forge.User {
	if user == nil {
		return forge.User{Login: "Ghost", Bot: true}
	}
	return forge.User{Login: user.UserName, Bot: user.ID <= 0}
}

// toAuthor does not credit what was imported from another forge to the account that imported it.
func toAuthor(poster *sdk.User, originalAuthor string) forge.User {
	if originalAuthor != "" {
		return toUser(nil)
	}
	return toUser(poster)
}
