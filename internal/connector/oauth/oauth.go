// Package oauth gets and renews a connection's token by OAuth 2.1. It keeps no state: its caller
// stores Pending and Token, both of which hold secrets.
package oauth

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"net/url"
	"slices"
	"strings"

	"github.com/belay/belay/internal/fault"
)

// Client holds the OAuth settings that the operator configured. Settings that are empty are discovered from the service's metadata.
type Client struct {
	ID, Secret                 string
	Scopes                     []string
	AuthorizationURL, TokenURL string
}

// Endpoint is a token endpoint, with the client credentials to use there.
type Endpoint struct {
	TokenURL     string `json:"tokenUrl"`
	ClientID     string `json:"clientId"`
	ClientSecret string `json:"clientSecret,omitempty"`
	// SecretInBody sends the client secret in the request body, for a server that does not support HTTP Basic authentication.
	SecretInBody bool   `json:"secretInBody,omitempty"`
	Resource     string `json:"resource"`
}

// Pending is an authorization that has begun, and waits for the user to approve it in a browser.
type Pending struct {
	Endpoint
	RedirectURL string `json:"redirectUrl"`
	State       string `json:"state"`
	Verifier    string `json:"verifier"`
	Issuer      string `json:"issuer,omitempty"`
	// IssuerRequired is set if the server's metadata says that its callbacks include the iss parameter.
	IssuerRequired bool `json:"issuerRequired,omitempty"`
}

// Begin starts an authorization. It returns the URL of the page on which a person grants access to the resource, and the
// state that Finish needs.
func Begin(ctx context.Context, resourceURL, redirectURL, state string, c Client) (pageURL string, p Pending, err error) {
	resource, err := secureURL("the connection's URL", resourceURL)
	if err != nil {
		return "", p, err
	}
	server, err := findServer(ctx, resource, c)
	if err != nil {
		return "", p, err
	}
	page, err := secureURL("the authorization URL", server.AuthorizationEndpoint)
	if err != nil {
		return "", p, err
	}
	if _, err := secureURL("the token URL", server.TokenEndpoint); err != nil {
		return "", p, err
	}
	endpoint, err := server.endpointFor(ctx, c, redirectURL)
	if err != nil {
		return "", p, err
	}
	p = Pending{
		Endpoint: endpoint, RedirectURL: redirectURL, State: state, Verifier: rand.Text() + rand.Text(),
		Issuer: server.Issuer, IssuerRequired: server.AuthorizationResponseIssParameterSupported,
	}
	challenge := sha256.Sum256([]byte(p.Verifier))
	query := page.Query()
	query.Set("response_type", "code")
	query.Set("client_id", p.ClientID)
	query.Set("redirect_uri", redirectURL)
	query.Set("state", state)
	query.Set("resource", p.Resource)
	query.Set("code_challenge", base64.RawURLEncoding.EncodeToString(challenge[:]))
	query.Set("code_challenge_method", "S256")
	if len(server.scopes) > 0 {
		query.Set("scope", strings.Join(server.scopes, " "))
	}
	if slices.Contains(server.scopes, offlineAccess) && !query.Has("prompt") {
		query.Set("prompt", "consent") // OpenID Connect ignores the scope without it
	}
	page.RawQuery = query.Encode()
	return page.String(), p, nil
}

// Finish validates the callback's query and exchanges its code for a token.
func Finish(ctx context.Context, p Pending, query url.Values) (Token, error) {
	switch {
	case subtle.ConstantTimeCompare([]byte(query.Get("state")), []byte(p.State)) != 1:
		return Token{}, fault.New(fault.Invalid, "the answer belongs to another authorization; begin again")
	case p.Issuer != "" && (p.IssuerRequired || query.Has("iss")) && query.Get("iss") != p.Issuer:
		return Token{}, fault.New(fault.CredentialRejected, "the answer does not come from the issuer %s; begin again", p.Issuer)
	case query.Has("error"):
		return Token{}, fault.New(fault.CredentialRejected, "the authorization was refused: %.100q %.300q",
			query.Get("error"), query.Get("error_description"))
	case query.Get("code") == "":
		return Token{}, fault.New(fault.Invalid, "the answer holds no code; begin again")
	}
	return p.ask(ctx, url.Values{
		"grant_type": {"authorization_code"}, "code": {query.Get("code")},
		"redirect_uri": {p.RedirectURL}, "code_verifier": {p.Verifier},
	})
}
