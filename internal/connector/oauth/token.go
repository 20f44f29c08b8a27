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
	"time"

	"github.com/belay/belay/internal/fault"
)

// Token is an access token, with what is needed to refresh it.
type Token struct {
	Endpoint
	AccessToken  string `json:"accessToken"`
	RefreshToken string `json:"refreshToken,omitempty"`
	// RenewAt is shortly before the token expires, or zero if that is not known.
	RenewAt time.Time `json:"renewAt,omitzero"`
}

// Expired reports whether the token has expired or is about to.
func (t Token) Expired() bool { return !t.RenewAt.IsZero() && !time.Now().Before(t.RenewAt) }

// Secrets returns the values that must be masked in output.
func (t Token) Secrets() []string {
	return slices.DeleteFunc([]string{t.AccessToken, t.RefreshToken, t.ClientSecret}, func(s string) bool { return s == "" })
}

// Refresh renews a token. A refresh token may be single-use, so the caller must store the result, and must not refresh one
// token concurrently.
func Refresh(ctx context.Context, t Token) (Token, error) {
	if t.RefreshToken == "" {
		return Token{}, fault.New(fault.CredentialRejected, "the token has ended and cannot be renewed; authorize the connection again")
	}
	renewed, err := t.ask(ctx, url.Values{"grant_type": {"refresh_token"}, "refresh_token": {t.RefreshToken}})
	if err != nil {
		return Token{}, err
	}
	renewed.RefreshToken = cmp.Or(renewed.RefreshToken, t.RefreshToken)
	return renewed, nil
}

func (e Endpoint) ask(ctx context.Context, form url.Values) (Token, error) {
	target, err := secureURL("the token URL", e.TokenURL)
	if err != nil {
		return Token{}, err
	}
	form.Set("resource", e.Resource)
	basic := e.ClientSecret != "" && !e.SecretInBody
	if !basic {
		form.Set("client_id", e.ClientID)
		if e.ClientSecret != "" {
			form.Set("client_secret", e.ClientSecret)
		}
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, target.String(), strings.NewReader(form.Encode()))
	if err != nil {
		return Token{}, unreachable(target.Host, err)
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.Header.Set("Accept", "application/json")
	if basic {
		request.SetBasicAuth(url.QueryEscape(e.ClientID), url.QueryEscape(e.ClientSecret))
	}
	response, err := web.Do(request)
	if err != nil {
		return Token{}, unreachable(target.Host, err)
	}
	defer response.Body.Close()
	var answer struct {
		AccessToken  string      `json:"access_token"`
		RefreshToken string      `json:"refresh_token"`
		Type         string      `json:"token_type"`
		ExpiresIn    json.Number `json:"expires_in"`
		Error        string      `json:"error"`
	}
	err = json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&answer)
	switch status := response.StatusCode; {
	case status >= 500, status == http.StatusTooManyRequests:
		return Token{}, fault.New(fault.ConnectionUnavailable, "%s answered %d to the request for a token; try again later", target.Host, status)
	case answer.Error != "", status == http.StatusBadRequest, status == http.StatusUnauthorized, status == http.StatusForbidden:
		// The server's description is left out, since some repeat the token in it.
		return Token{}, fault.New(fault.CredentialRejected, "%s refused to issue a token (%d %.40q); authorize the connection again",
			target.Host, status, answer.Error)
	case err != nil, status != http.StatusOK, answer.AccessToken == "", !strings.EqualFold(cmp.Or(answer.Type, "bearer"), "bearer"):
		return Token{}, fault.New(fault.ConnectionProtocol, "%s answered %d without a bearer token; check the token URL", target.Host, status)
	}
	token := Token{Endpoint: e, AccessToken: answer.AccessToken, RefreshToken: answer.RefreshToken}
	if seconds, _ := answer.ExpiresIn.Float64(); seconds > 0 && seconds < 1e9 {
		life := time.Duration(seconds * float64(time.Second))
		token.RenewAt = time.Now().Add(life - min(life/2, 30*time.Second))
	}
	return token, nil
}
