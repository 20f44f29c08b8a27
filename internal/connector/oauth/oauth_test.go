package oauth_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/internal/connector/oauth"
	"github.com/belay/belay/internal/connector/oauth/oauthtest"
	"github.com/belay/belay/internal/fault"
)

const callback = "http://127.0.0.1/callback"

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func protected(t *testing.T) (*oauthtest.Server, string) {
	issuer := oauthtest.New(t)
	return issuer, serve(t, issuer.Protect(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})).ServeHTTP) + "/mcp"
}

// stored returns the value as it would be after being saved in the database and loaded again.
func stored[T any](t *testing.T, value T, err error) (back T) {
	t.Helper()
	data, _ := json.Marshal(value)
	if err != nil || json.Unmarshal(data, &back) != nil {
		t.Fatal(err)
	}
	return back
}

func wantFault(t *testing.T, err error, code fault.Code, mention string) {
	t.Helper()
	if !fault.Is(err, code) || !strings.Contains(err.Error(), mention) {
		t.Errorf("got %v, want %s mentioning %q", err, code, mention)
	}
}

func TestATokenIsGotAndRenewedWithRotation(t *testing.T) {
	issuer, resource := protected(t)
	works := func(token oauth.Token) bool {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, resource, nil)
		request.Header.Set("Authorization", "Bearer "+token.AccessToken)
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		return response.StatusCode == http.StatusOK
	}
	for name, client := range map[string]oauth.Client{
		"registered": {},
		"known":      {ID: oauthtest.ClientID, Secret: oauthtest.ClientSecret},
		"spelled out": {
			ID: oauthtest.ClientID, Secret: oauthtest.ClientSecret, Scopes: []string{"tools"},
			AuthorizationURL: issuer.URL + "/authorize", TokenURL: issuer.URL + "/token",
		},
	} {
		page, pending, err := oauth.Begin(t.Context(), resource, callback, "s", client)
		token, err := oauth.Finish(t.Context(), stored(t, pending, err), issuer.Approve(t, page).Query())
		if token = stored(t, token, err); !works(token) || token.Expired() ||
			!strings.Contains(page, "scope=tools") || !slices.Contains(token.Secrets(), token.RefreshToken) {
			t.Errorf("%s: the page %s gave %+v", name, page, token)
		}
		issuer.Expire()
		renewed, err := oauth.Refresh(t.Context(), token)
		if renewed = stored(t, renewed, err); works(token) || !works(renewed) {
			t.Errorf("%s: the renewal gave %+v", name, renewed)
		}
		_, err = oauth.Refresh(t.Context(), token)
		wantFault(t, err, fault.CredentialRejected, "invalid_grant")
		if _, err = oauth.Refresh(t.Context(), renewed); err != nil {
			t.Error(err)
		}
	}
	if !(oauth.Token{RenewAt: time.Now()}).Expired() || (oauth.Token{}).Expired() {
		t.Error("a token ends at its time, and never without one")
	}
	_, err := oauth.Refresh(t.Context(), oauth.Token{AccessToken: "a"})
	wantFault(t, err, fault.CredentialRejected, "cannot be renewed")
}

func TestAnAnswerThatDoesNotFitIsRefused(t *testing.T) {
	issuer, resource := protected(t)
	page, pending, err := oauth.Begin(t.Context(), resource, callback, "s", oauth.Client{})
	pending = stored(t, pending, err)
	for _, c := range []struct {
		change  func(url.Values)
		code    fault.Code
		mention string
	}{
		{func(q url.Values) { q.Set("state", "other") }, fault.Invalid, "another"},
		{func(q url.Values) { q.Set("iss", "https://other.invalid") }, fault.CredentialRejected, "issuer"},
		{func(q url.Values) { q.Del("iss") }, fault.CredentialRejected, "issuer"},
		{func(q url.Values) { q.Set("error", "access_denied") }, fault.CredentialRejected, "access_denied"},
		{func(q url.Values) { q.Set("code", "guess") }, fault.CredentialRejected, "invalid_grant"},
	} {
		query := issuer.Approve(t, page).Query()
		c.change(query)
		_, err := oauth.Finish(t.Context(), pending, query)
		wantFault(t, err, c.code, c.mention)
	}
}

func TestMetadataForAnotherResourceIsRefused(t *testing.T) {
	issuer, other := protected(t)
	_, _, err := oauth.Begin(t.Context(), serve(t, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"resource":%q,"authorization_servers":[%q]}`, other, issuer.URL)
	}), callback, "s", oauth.Client{})
	wantFault(t, err, fault.ConnectionProtocol, "another resource")
	_, _, err = oauth.Begin(t.Context(), serve(t, http.NotFound), callback, "s", oauth.Client{})
	wantFault(t, err, fault.ConnectionProtocol, "no OAuth metadata")
}

func TestSecretsGoOnlyToTheTokenURLAndNeverInTheClear(t *testing.T) {
	elsewhere := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") })
	renew := func(handler http.HandlerFunc) error {
		_, err := oauth.Refresh(t.Context(), oauth.Token{RefreshToken: "r", Endpoint: oauth.Endpoint{TokenURL: serve(t, handler)}})
		return err
	}
	wantFault(t, renew(http.RedirectHandler(elsewhere, http.StatusTemporaryRedirect).ServeHTTP), fault.ConnectionProtocol, "307")
	wantFault(t, renew(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(503) }), fault.ConnectionUnavailable, "later")

	// All endpoints and the client id are given, so Begin makes no discovery or registration request.
	_, _, err := oauth.Begin(t.Context(), elsewhere, callback, "s", oauth.Client{
		ID: "a", AuthorizationURL: elsewhere, TokenURL: "http://plain.invalid/token",
	})
	wantFault(t, err, fault.Invalid, "https")
}

func TestASignInAsksForOfflineAccessAsANativeOrAWebClient(t *testing.T) {
	_, resource := protected(t)
	for _, back := range []string{callback, "https://belay.example.com/callback"} {
		page, _, err := oauth.Begin(t.Context(), resource, back, "s", oauth.Client{})
		if err != nil || !strings.Contains(page, "scope=tools+offline_access&") || !strings.Contains(page, "prompt=consent") {
			t.Errorf("%s: got %s, %v", back, page, err)
		}
	}
	if plain := serve(t, http.NotFound); !oauth.Offered(t.Context(), resource) || oauth.Offered(t.Context(), plain) {
		t.Error("a service with OAuth is not told from one without")
	}
}
