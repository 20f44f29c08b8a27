// Package github is the forge.Client for GitHub and GitHub Enterprise.
package github

import (
	"context"
	"net/http"
	"net/url"
	"strings"

	gh "github.com/google/go-github/v93/github"

	"github.com/belay/belay/internal/forge"
	"github.com/belay/belay/internal/forge/forgehttp"
)

type client struct {
	server *forgehttp.Server
	// restURL ends with a slash.
	restURL, graphQLURL string
	// Either token or app is set.
	token string
	app   *app
}

// New returns a client for the GitHub whose web address is webURL. It makes no request.
func New(webURL string, credential forge.Credential) (forge.Client, error) {
	c := &client{token: credential.Token}
	c.restURL, c.graphQLURL = endpoints(webURL)
	var err error
	if c.server, err = forgehttp.New(c.restURL); err != nil {
		return nil, err
	}
	switch {
	case credential.AppID == "" && credential.PrivateKey == "":
		err = forgehttp.CheckToken(credential.Token)
	case credential.Token != "":
		err = forgehttp.Errorf(forge.Unauthorized, "give a token or an App, not both")
	default:
		c.app, err = newApp(credential)
	}
	if err != nil {
		return nil, err
	}
	return c, nil
}

func endpoints(webURL string) (rest, graphQL string) {
	// Enterprise Cloud with data residency is laid out as github.com is.
	host, ok := strings.CutPrefix(strings.ToLower(webURL), "https://")
	if ok && (host == "github.com" || strings.HasSuffix(host, ".ghe.com")) {
		return "https://api." + host + "/", "https://api." + host + "/graphql"
	}
	return webURL + "/api/v3/", webURL + "/api/graphql"
}

// api returns the library's client, with the token that reaches the repository. The token is fetched when a request needs it.
func (c *client) api(repo forge.Repo) *gh.Client {
	return c.library(func(request *http.Request) (*http.Response, error) {
		token, err := c.tokenFor(request.Context(), repo)
		if err != nil {
			return nil, err
		}
		response, err := c.server.Transport("Bearer " + token)(request)
		if c.app != nil && forge.Is(err, forge.Unauthorized) {
			c.app.forget(repo)
		}
		return response, err
	})
}

func (c *client) library(transport forgehttp.RoundTripFunc) *gh.Client {
	library, err := gh.NewClient(gh.WithTransport(transport), gh.WithURLs(&c.restURL, nil), gh.WithDisableRateLimitCheck())
	if err != nil {
		panic(err) // New has checked the URL
	}
	return library
}

func (c *client) tokenFor(ctx context.Context, repo forge.Repo) (string, error) {
	if c.app == nil {
		return c.token, nil
	}
	minted, err := c.installationToken(ctx, repo)
	return minted.GetToken(), err
}

func repoPath(repo forge.Repo) string {
	return "repos/" + url.PathEscape(repo.Owner) + "/" + url.PathEscape(repo.Name)
}

func (c *client) Self(ctx context.Context) (forge.User, error) {
	if c.app != nil {
		app, _, err := c.appAPI().Apps.Get(ctx, "")
		if err != nil {
			return forge.User{}, forgehttp.Failure(err)
		}
		return forge.User{Login: app.GetSlug() + "[bot]", Bot: true}, nil
	}
	user, _, err := c.api(forge.Repo{}).Users.Get(ctx, "")
	if err != nil {
		return forge.User{}, forgehttp.Failure(err)
	}
	return toUser(user), nil
}

func (c *client) GitCredential(ctx context.Context, repo forge.Repo) (username, password string, err error) {
	password, err = c.tokenFor(ctx, repo)
	return "x-access-token", password, err
}

// deletedLogin is the account that GitHub shows in place of a deleted one.
const deletedLogin = "ghost"

func toUser(user *gh.User) forge.User {
	if user.GetLogin() == "" {
		return forge.User{Login: deletedLogin, Bot: true}
	}
	return forge.User{Login: user.GetLogin(), Bot: user.GetType() == "Bot" || user.GetLogin() == deletedLogin}
}
