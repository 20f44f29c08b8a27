// Package oauthtest is a strict OAuth authorization server on loopback, for tests. Its user consents to every request.
package oauthtest

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/oauthex"
)

// The credentials of a client that every Server accepts without registration.
const (
	ClientID     = "known-client"
	ClientSecret = "known secret+/="
)

// Server issues tokens, and rotates refresh tokens.
type Server struct {
	URL string

	mu sync.Mutex
	// clients maps each client's id to its secret.
	clients map[string]string
	// These map each code or token to the query of the authorization request that it came from.
	codes, access, refresh map[string]url.Values
	refreshes              int
}

// New starts a Server for the length of the test.
func New(t testing.TB) *Server {
	s := &Server{
		clients: map[string]string{ClientID: ClientSecret},
		codes:   map[string]url.Values{}, access: map[string]url.Values{}, refresh: map[string]url.Values{},
	}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /.well-known/oauth-authorization-server", s.metadata)
	routes.HandleFunc("POST /register", s.register)
	routes.HandleFunc("GET /authorize", s.authorize)
	routes.HandleFunc("POST /token", s.token)
	listening := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		routes.ServeHTTP(w, r)
	}))
	t.Cleanup(listening.Close)
	s.URL = listening.URL
	return s
}

// Protect serves the protected resource's metadata, and passes on only requests with a token issued for that resource.
func (s *Server) Protect(next http.Handler) http.Handler {
	const wellKnown = "/.well-known/oauth-protected-resource"
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		self := "http://" + r.Host
		if r.URL.Path == wellKnown {
			respond(w, http.StatusOK, oauthex.ProtectedResourceMetadata{
				Resource: self, AuthorizationServers: []string{s.URL}, ScopesSupported: []string{"tools"},
			})
			return
		}
		s.mu.Lock()
		grant := s.access[strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")]
		s.mu.Unlock()
		if !strings.HasPrefix(grant.Get("resource")+"/", self+"/") {
			w.Header().Set("WWW-Authenticate", `Bearer resource_metadata="`+self+wellKnown+`"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// Approve visits the authorization page and consents, as a user would, and returns the redirect URL.
func (s *Server) Approve(t testing.TB, pageURL string) *url.URL {
	t.Helper()
	answer := httptest.NewRecorder()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.authorize(answer, httptest.NewRequest(http.MethodGet, pageURL, nil))
	back, err := url.Parse(answer.Header().Get("Location"))
	if err != nil || answer.Code != http.StatusFound || !strings.HasPrefix(pageURL, s.URL+"/authorize?") {
		t.Fatalf("the page %s answered %d", pageURL, answer.Code)
	}
	return back
}

// Expire invalidates every access token.
func (s *Server) Expire() {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.access)
}

// Revoke invalidates every access token and refresh token.
func (s *Server) Revoke() {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.access)
	clear(s.refresh)
}

// Refreshes returns how many times a token has been refreshed.
func (s *Server) Refreshes() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.refreshes
}

func (s *Server) metadata(w http.ResponseWriter, _ *http.Request) {
	respond(w, http.StatusOK, oauthex.AuthServerMeta{
		Issuer: s.URL, AuthorizationEndpoint: s.URL + "/authorize", TokenEndpoint: s.URL + "/token", RegistrationEndpoint: s.URL + "/register",
		ScopesSupported:        []string{"tools", "offline_access"},
		ResponseTypesSupported: []string{"code"}, CodeChallengeMethodsSupported: []string{"S256"},
		TokenEndpointAuthMethodsSupported: []string{"none", "client_secret_basic"}, AuthorizationResponseIssParameterSupported: true,
	})
}

// register follows OpenID Connect, in which only a native client may redirect to plain http.
func (s *Server) register(w http.ResponseWriter, r *http.Request) {
	var client oauthex.ClientRegistrationMetadata
	if json.NewDecoder(r.Body).Decode(&client) != nil || len(client.RedirectURIs) != 1 ||
		strings.HasPrefix(client.RedirectURIs[0], "http:") != (client.ApplicationType == "native") {
		respond(w, http.StatusBadRequest, map[string]string{"error": "invalid_redirect_uri"})
		return
	}
	id := rand.Text()
	s.clients[id] = ""
	respond(w, http.StatusCreated, map[string]string{"client_id": id})
}

func (s *Server) authorize(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	back, err := url.Parse(query.Get("redirect_uri"))
	if _, known := s.clients[query.Get("client_id")]; err != nil || !known ||
		query.Get("response_type") != "code" || query.Get("code_challenge_method") != "S256" || query.Get("resource") == "" {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	code := rand.Text()
	s.codes[code] = query
	back.RawQuery = url.Values{"code": {code}, "state": {query.Get("state")}, "iss": {s.URL}}.Encode()
	http.Redirect(w, r, back.String(), http.StatusFound)
}

func (s *Server) token(w http.ResponseWriter, r *http.Request) {
	id, secret, basic := r.BasicAuth()
	secret, _ = url.QueryUnescape(secret) // a malformed secret matches no client
	if !basic {
		id = r.PostFormValue("client_id")
	}
	var grant url.Values
	renewal := r.PostFormValue("grant_type") == "refresh_token"
	if renewal {
		grant = s.refresh[r.PostFormValue("refresh_token")]
		delete(s.refresh, r.PostFormValue("refresh_token"))
	} else {
		grant = s.codes[r.PostFormValue("code")]
		delete(s.codes, r.PostFormValue("code"))
		proof := sha256.Sum256([]byte(r.PostFormValue("code_verifier")))
		if grant.Get("code_challenge") != base64.RawURLEncoding.EncodeToString(proof[:]) ||
			grant.Get("redirect_uri") != r.PostFormValue("redirect_uri") {
			grant = nil
		}
	}
	if grant == nil || grant.Get("client_id") != id || s.clients[id] != secret || grant.Get("resource") != r.PostFormValue("resource") {
		respond(w, http.StatusBadRequest, map[string]string{"error": "invalid_grant"})
		return
	}
	if renewal {
		s.refreshes++
	}
	access, refresh := "access-"+rand.Text(), "refresh-"+rand.Text()
	s.access[access], s.refresh[refresh] = grant, grant
	respond(w, http.StatusOK, map[string]any{"access_token": access, "refresh_token": refresh, "token_type": "Bearer", "expires_in": 3600})
}

func respond(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // fails only if the caller has gone
}
