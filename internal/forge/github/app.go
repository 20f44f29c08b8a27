package github

import (
	"context"
	"crypto/rsa"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/golang-jwt/jwt/v5"
	gh "github.com/google/go-github/v93/github"
	"golang.org/x/sync/semaphore"

	"github.com/belay/belay/internal/forge"
	"github.com/belay/belay/internal/forge/forgehttp"
)

// minTokenLife leaves a token enough time for a long push.
const minTokenLife = 10 * time.Minute

// app is a GitHub App's key, and the installation tokens that were minted with it.
type app struct {
	id  string
	key *rsa.PrivateKey
	// minting makes calls that start together share one token.
	minting *semaphore.Weighted

	mu     sync.Mutex
	tokens map[string]*gh.InstallationToken
}

func newApp(credential forge.Credential) (*app, error) {
	key, err := jwt.ParseRSAPrivateKeyFromPEM([]byte(credential.PrivateKey))
	if err != nil || credential.AppID == "" {
		return nil, forgehttp.Errorf(forge.Unauthorized, "a GitHub App needs its id and its RSA private key, as the PEM file that GitHub gave")
	}
	return &app{id: credential.AppID, key: key, minting: semaphore.NewWeighted(1), tokens: map[string]*gh.InstallationToken{}}, nil
}

func tokenKey(repo forge.Repo) string { return strings.ToLower(repo.String()) }

func (a *app) usableToken(repo forge.Repo) *gh.InstallationToken {
	a.mu.Lock()
	defer a.mu.Unlock()
	if token := a.tokens[tokenKey(repo)]; time.Until(token.GetExpiresAt().Time) > minTokenLife {
		return token
	}
	return nil
}

func (a *app) keep(repo forge.Repo, token *gh.InstallationToken) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.tokens[tokenKey(repo)] = token
}

func (a *app) forget(repo forge.Repo) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.tokens, tokenKey(repo))
}

// appAPI returns the library's client that acts as the App itself, and not as one of its installations.
func (c *client) appAPI() *gh.Client {
	return c.library(func(request *http.Request) (*http.Response, error) {
		// GitHub allows ten minutes. The rest is room for a clock that is wrong.
		now := time.Now()
		signed, err := jwt.NewWithClaims(jwt.SigningMethodRS256, jwt.RegisteredClaims{
			Issuer: c.app.id, IssuedAt: jwt.NewNumericDate(now.Add(-time.Minute)), ExpiresAt: jwt.NewNumericDate(now.Add(8 * time.Minute)),
		}).SignedString(c.app.key)
		if err != nil {
			return nil, forgehttp.Errorf(forge.Unauthorized, "cannot sign with the App's private key: %v", err)
		}
		return c.server.Transport("Bearer " + signed)(request)
	})
}

func (c *client) installationToken(ctx context.Context, repo forge.Repo) (*gh.InstallationToken, error) {
	if token := c.app.usableToken(repo); token != nil {
		return token, nil
	}
	if err := c.app.minting.Acquire(ctx, 1); err != nil {
		return nil, forgehttp.Failure(err)
	}
	defer c.app.minting.Release(1)
	if token := c.app.usableToken(repo); token != nil {
		return token, nil
	}
	apps := c.appAPI().Apps
	installation, _, err := apps.GetRepositoryInstallation(ctx, repo.Owner, repo.Name)
	if forge.Is(err, forge.NotFound) {
		return nil, forgehttp.Errorf(forge.NotFound, "%s does not exist, or the App is not installed on it: %v", repo, forgehttp.Failure(err))
	}
	if err != nil {
		return nil, forgehttp.Failure(err)
	}
	token, _, err := apps.CreateInstallationToken(ctx, installation.GetID(), &gh.InstallationTokenOptions{})
	if err != nil {
		return nil, forgehttp.Failure(err)
	}
	c.app.keep(repo, token)
	return token, nil
}
