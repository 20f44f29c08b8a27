package oauth

import (
	"errors"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/belay/belay/internal/fault"
)

// web is the HTTP client for OAuth. It follows redirects only within an origin, and keeps no idle connections since it is
// rarely used.
var web = &http.Client{
	Timeout:   30 * time.Second,
	Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true},
	CheckRedirect: func(next *http.Request, via []*http.Request) error {
		if len(via) > 5 || origin(next.URL) != origin(via[0].URL) {
			return http.ErrUseLastResponse
		}
		return nil
	},
}

func origin(u *url.URL) string { return u.Scheme + "://" + strings.ToLower(u.Host) }

func isLoopback(u *url.URL) bool {
	address, err := netip.ParseAddr(u.Hostname())
	return u.Hostname() == "localhost" || err == nil && address.IsLoopback()
}

func secureURL(what, raw string) (*url.URL, error) {
	u, err := url.Parse(raw)
	if err != nil || u.Host == "" || u.Scheme != "https" && (u.Scheme != "http" || !isLoopback(u)) {
		return nil, fault.New(fault.Invalid, "for OAuth, %s must be an https URL, or an http one on loopback", what)
	}
	return u, nil
}

// checkNamed validates URLs from a service's metadata. They must be secure, and a remote service must not point Belay at
// this machine's loopback.
func checkNamed(resource *url.URL, named ...string) error {
	for _, raw := range named {
		if raw == "" {
			continue
		}
		if u, err := secureURL("", raw); err != nil || isLoopback(u) && !isLoopback(resource) {
			return fault.New(fault.ConnectionProtocol, "the service's OAuth metadata names an address that is not https, or is on this machine")
		}
	}
	return nil
}

// unreachable wraps a network error. It leaves out the URL, whose query may hold a secret.
func unreachable(host string, err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	}
	return fault.New(fault.ConnectionUnavailable, "cannot reach %s: %w", host, err)
}
