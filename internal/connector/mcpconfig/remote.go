package mcpconfig

import (
	"errors"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/belay/belay/internal/credential"
)

// SecretReference returns the text that stands for a plan's secret in its URL or its arguments.
func SecretReference(name string) string { return "${secrets." + name + "}" }

func (p *planner) finishRemote() error {
	base, query, hasQuery := strings.Cut(p.URL, "?")
	if err := p.checkAddress(base); err != nil {
		return err
	}
	if o := p.OAuth; o != nil {
		if err := p.server.requireSet(append([]string{o.ClientID, o.ClientSecret, o.AuthorizationURL, o.TokenURL}, o.Scopes...)...); err != nil {
			return err
		}
	}
	if hasQuery {
		p.URL = base + "?" + p.withoutKeys(query)
	}
	for _, name := range slices.Sorted(maps.Keys(p.headers)) {
		if value := strings.TrimSpace(p.headers[name]); value != "" && value != "Bearer" {
			p.keep(name, value)
		}
	}
	return nil
}

// checkAddress checks a URL up to its query. No secret can stand there.
func (p *planner) checkAddress(base string) error {
	if err := p.server.requireSet(base); err != nil {
		return err
	}
	if placeholder := addressPlaceholder.FindString(base); placeholder != "" && !credential.InText(placeholder) {
		return holdsPlaceholder("url", placeholder)
	}
	if credential.InText(base) || p.server.holdsKey(base) {
		return errors.New("its url holds a key; move that to a header or the query, or if it is none use `belay connection add`")
	}
	if address, err := url.Parse(base); err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
		return errors.New("its url is not an http or https address; give it one")
	}
	return nil
}

// withoutKeys returns a query with a reference to a secret for each key, and for each value that is missing.
func (p *planner) withoutKeys(query string) string {
	pairs := strings.Split(query, "&")
	for i, pair := range pairs {
		parameter, written, named := strings.Cut(pair, "=")
		prefix := parameter + "="
		if !named {
			parameter, prefix, written = "", "", pair
		}
		value, err := url.PathUnescape(written) // a plus sign in a key is meant as it is
		if err != nil {
			value = written
		}
		name := strings.TrimSuffix("QUERY_"+notInName.ReplaceAllString(parameter, "_"), "_")
		for strings.Contains(strings.Join(pairs[:i], "&"), SecretReference(name)) {
			name += "_2"
		}
		if p.server.unsetIn(value) == "" && addressPlaceholder.FindString(value) == value && value != "" && !strings.Contains(value, `"`) {
			value = "<placeholder>"
		}
		switch {
		case p.await(name, parameter, value):
		case p.server.isKey(parameter, value) || p.server.holdsKey(written):
			p.Secret[name] = value
		default:
			continue
		}
		pairs[i] = prefix + SecretReference(name)
	}
	return strings.Join(pairs, "&")
}
