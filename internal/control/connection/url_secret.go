package connection

import (
	"context"
	"net/url"
	"regexp"
	"strings"

	"github.com/belay/belay/internal/connector"
	"github.com/belay/belay/internal/control/org"
)

// urlSecret matches ${secrets.KEY}, which stands for a secret's value in the query of an MCP server's URL.
var urlSecret = regexp.MustCompile(`\$\{secrets\.([\w.-]+)\}`)

// URLSecretKeys returns the keys of the secrets that a URL refers to.
func URLSecretKeys(address string) (keys []string) {
	for _, found := range urlSecret.FindAllStringSubmatch(address, -1) {
		keys = append(keys, found[1])
	}
	return keys
}

// WithoutURLSecrets returns a URL with its references to secrets taken out.
func WithoutURLSecrets(address string) string { return urlSecret.ReplaceAllString(address, "") }

// hasMisplacedURLSecret reports whether a URL refers to a secret where none is filled in.
func (r Reach) hasMisplacedURLSecret() bool {
	beforeQuery, _, _ := strings.Cut(r.URL, "?")
	return urlSecret.MatchString(beforeQuery+r.OpenAPIURL) || r.Transport != connector.MCPRemote && urlSecret.MatchString(r.URL)
}

// resolveURL returns the connection's URL with its secrets filled in, and their values.
func (sess *Session) resolveURL(ctx context.Context) (address string, secrets []string, err error) {
	given := map[string]org.EnvValue{}
	for _, key := range URLSecretKeys(sess.config.URL) {
		given[key] = org.EnvValue{Secret: key}
	}
	values, secrets, err := sess.resolve(ctx, given)
	return fillURL(sess.config.URL, values), secrets, err
}

func fillURL(address string, secrets map[string]string) string {
	return urlSecret.ReplaceAllStringFunc(address, func(reference string) string {
		return url.QueryEscape(strings.TrimSpace(secrets[URLSecretKeys(reference)[0]]))
	})
}
