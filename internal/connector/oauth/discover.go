package oauth

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/belay/belay/internal/fault"
)

const offlineAccess = "offline_access"

// server is an authorization server's metadata, with the resource that tokens are requested for.
type server struct {
	oauthex.AuthServerMeta
	resource string
	scopes   []string
}

func findServer(ctx context.Context, resource *url.URL, c Client) (server, error) {
	s := server{resource: origin(resource) + resource.EscapedPath(), scopes: c.Scopes}
	if c.ID == "" || c.AuthorizationURL == "" || c.TokenURL == "" {
		if err := s.discover(ctx, resource); err != nil {
			return s, err
		}
	}
	s.AuthorizationEndpoint = cmp.Or(c.AuthorizationURL, s.AuthorizationEndpoint)
	s.TokenEndpoint = cmp.Or(c.TokenURL, s.TokenEndpoint)
	return s, nil
}

func (s *server) discover(ctx context.Context, resource *url.URL) error {
	// If the resource publishes no metadata, its origin is taken as the authorization server, as in MCP's 2025-03-26 revision.
	issuer := origin(resource)
	described, err := describeResource(ctx, resource)
	if err != nil {
		return err
	}
	if described != nil {
		issuer, s.resource = described.AuthorizationServers[0], described.Resource
		if len(s.scopes) == 0 {
			s.scopes = described.ScopesSupported
		}
	}
	if err := checkNamed(resource, issuer); err != nil {
		return err
	}
	meta, err := auth.GetAuthServerMetadata(ctx, issuer, web)
	switch {
	case err != nil:
		return fault.New(fault.ConnectionProtocol, "the authorization server's metadata cannot be used: %w", err)
	case meta == nil:
		return fault.New(fault.ConnectionProtocol,
			"%s publishes no OAuth metadata; give the client id and the authorization and token URLs", issuer)
	case !slices.Contains(meta.CodeChallengeMethodsSupported, "S256"):
		return fault.New(fault.ConnectionProtocol, "%s does not offer PKCE with S256, which OAuth 2.1 requires", issuer)
	}
	s.AuthServerMeta = *meta
	// Many servers give a refresh token only for this scope. Alone, it would replace the server's default scopes.
	if len(s.scopes) > 0 && slices.Contains(meta.ScopesSupported, offlineAccess) && !slices.Contains(s.scopes, offlineAccess) {
		s.scopes = append(slices.Clone(s.scopes), offlineAccess)
	}
	return checkNamed(resource, meta.AuthorizationEndpoint, meta.TokenEndpoint, meta.RegistrationEndpoint)
}

// describeResource returns the resource's metadata, or nil if it has none.
func describeResource(ctx context.Context, resource *url.URL) (*oauthex.ProtectedResourceMetadata, error) {
	challenge, err := challengeOf(ctx, resource)
	if err != nil {
		return nil, err
	}
	if err := checkNamed(resource, challenge["resource_metadata"]); err != nil {
		return nil, err
	}
	wellKnown := origin(resource) + "/.well-known/oauth-protected-resource"
	for _, location := range slices.Compact([]string{
		challenge["resource_metadata"], wellKnown + strings.TrimSuffix(resource.EscapedPath(), "/"), wellKnown,
	}) {
		var described oauthex.ProtectedResourceMetadata
		if !getJSON(ctx, location, &described) || len(described.AuthorizationServers) == 0 {
			continue
		}
		// The metadata must describe this resource, or a service could obtain a token that is meant for another.
		if named, err := url.Parse(described.Resource); err != nil || origin(named) != origin(resource) ||
			!strings.HasPrefix(resource.Path+"/", strings.TrimSuffix(named.Path, "/")+"/") {
			return nil, fault.New(fault.ConnectionProtocol, "the service's OAuth metadata is for another resource, %.200q", described.Resource)
		}
		if scopes := strings.Fields(challenge["scope"]); len(scopes) > 0 {
			described.ScopesSupported = scopes
		}
		return &described, nil
	}
	return nil, nil
}

// challengeOf returns the parameters of the resource's WWW-Authenticate challenge.
func challengeOf(ctx context.Context, resource *url.URL) (map[string]string, error) {
	for _, method := range []string{http.MethodGet, http.MethodPost} {
		request := (&http.Request{
			Method: method, URL: resource, Header: http.Header{"Accept": {"application/json, text/event-stream"}},
		}).WithContext(ctx)
		response, err := web.Do(request)
		if err != nil {
			return nil, unreachable(resource.Host, err)
		}
		response.Body.Close()
		// on error, the well-known URLs are still tried
		challenges, _ := oauthex.ParseWWWAuthenticate(response.Header.Values("WWW-Authenticate"))
		for _, challenge := range challenges {
			if strings.EqualFold(challenge.Scheme, "bearer") {
				return challenge.Params, nil
			}
		}
		if response.StatusCode != http.StatusMethodNotAllowed {
			break
		}
	}
	return nil, nil
}

func getJSON(ctx context.Context, location string, into any) bool {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, location, nil)
	if err != nil {
		return false
	}
	response, err := web.Do(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK && json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(into) == nil
}

// endpointFor returns the token endpoint with the client's credentials. If the operator gave no client id, it registers a
// client dynamically.
func (s *server) endpointFor(ctx context.Context, c Client, redirectURL string) (Endpoint, error) {
	const basic, post, public = "client_secret_basic", "client_secret_post", "none"
	offered, method := s.TokenEndpointAuthMethodsSupported, basic
	if slices.Contains(offered, post) && !slices.Contains(offered, basic) {
		method = post
	}
	if c.ID == "" {
		if s.RegistrationEndpoint == "" {
			return Endpoint{}, fault.New(fault.Invalid, "%s does not register clients by itself; register %s there and give the client id",
				s.Issuer, redirectURL)
		}
		if slices.Contains(offered, public) {
			method = public
		}
		registered, err := oauthex.RegisterClient(ctx, s.RegistrationEndpoint, &oauthex.ClientRegistrationMetadata{
			ClientName: "Belay", RedirectURIs: []string{redirectURL}, TokenEndpointAuthMethod: method, ApplicationType: applicationType(redirectURL),
			GrantTypes: []string{"authorization_code", "refresh_token"}, ResponseTypes: []string{"code"}, Scope: strings.Join(s.scopes, " "),
		}, web)
		if err != nil {
			return Endpoint{}, fault.New(fault.ConnectionProtocol, "%s did not register a client: %.300s", s.Issuer, err.Error())
		}
		c.ID, c.Secret, method = registered.ClientID, registered.ClientSecret, cmp.Or(registered.TokenEndpointAuthMethod, method)
	}
	return Endpoint{
		TokenURL: s.TokenEndpoint, ClientID: c.ID, ClientSecret: c.Secret, SecretInBody: method != basic, Resource: s.resource,
	}, nil
}

// applicationType is native for a redirect to loopback, which an OpenID provider refuses to a web client.
func applicationType(redirectURL string) string {
	if back, err := url.Parse(redirectURL); err == nil && isLoopback(back) {
		return "native"
	}
	return "web"
}
