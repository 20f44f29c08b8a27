package forgetest

import (
	"crypto/rand"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

const maxJWTLife = 10 * time.Minute

// accountWith returns nil for a token that is unknown or has expired.
func (s *standIn) accountWith(secret string) *account {
	if token := s.tokens[secret]; token != nil && (token.expires.IsZero() || time.Now().Before(token.expires)) {
		return token.account
	}
	return nil
}

func (s *standIn) authenticate(r *http.Request, asApp bool) (*account, error) {
	_, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	user := s.accountWith(secret)
	if asApp {
		user = nil
		var claims jwt.RegisteredClaims
		_, err := jwt.ParseWithClaims(secret, &claims, func(*jwt.Token) (any, error) { return &appKey().PublicKey, nil },
			jwt.WithValidMethods([]string{"RS256"}), jwt.WithExpirationRequired(), jwt.WithIssuedAt())
		if err == nil && time.Until(claims.ExpiresAt.Time) <= maxJWTLife {
			user = s.apps[claims.Issuer]
		}
	}
	if user == nil {
		return nil, &apiError{status: http.StatusUnauthorized, message: "Bad credentials"}
	}
	return user, nil
}

func (a *account) isBot() bool { return strings.HasSuffix(a.login, botSuffix) }

func (a *account) slug() string { return strings.TrimSuffix(a.login, botSuffix) }

func (s *standIn) getUser(c *call) (any, error) {
	if c.user.isBot() {
		return nil, forbidden("Resource not accessible by integration")
	}
	return fields(c.site.user(c.user), object{"user_view_type": "public", "created_at": longAgo, "updated_at": longAgo},
		each(nil, "bio blog company email hireable location name"), each(0, "followers following public_gists public_repos")), nil
}

func (s *standIn) getApp(c *call) (any, error) { return c.app(c.user.id, c.user.slug()), nil }

func (i installation) permissions() object {
	contents := "read"
	if i.repo.canPush(i.app) {
		contents = "write"
	}
	return fields(object{"contents": contents}, each("write", "issues pull_requests statuses"), each("read", "actions checks metadata"))
}

func (s *standIn) getInstallation(c *call) (any, error) {
	installed := installation{app: c.user, repo: c.repo}
	index := slices.Index(s.installations, installed)
	if index < 0 {
		return nil, errNotFound
	}
	return fields(object{
		"id": index + 1, "app_id": c.user.id, "app_slug": c.user.slug(), "target_id": c.repo.owner.id, "target_type": "User",
		"repository_selection": "selected", "events": []string{},
		"permissions": installed.permissions(), "created_at": longAgo, "updated_at": longAgo,
	}, each(nil, "account single_file_name suspended_by suspended_at"), c.links("access_tokens html repositories")), nil
}

func (s *standIn) mintToken(c *call) (any, error) {
	id := c.id("installation_id")
	if id < 1 || id > int64(len(s.installations)) || s.installations[id-1].app != c.user {
		return nil, errNotFound
	}
	secret, minted := "ghs_"+rand.Text(), &token{account: c.user, expires: now().Add(s.tokenLife)}
	s.tokens[secret] = minted
	return object{"token": secret, "expires_at": minted.expires, "permissions": s.installations[id-1].permissions()}, nil
}
