package server

import (
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/server/api"
)

// onlyOwnHosts refuses cross-origin requests and unknown Host headers, to stop cross-site request forgery and DNS rebinding.
func onlyOwnHosts(allowed []string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case !ownHost(r, allowed):
			api.WriteError(w, fault.New(fault.Forbidden, "the Host header is not this server's; if it should be, add it to BELAY_ALLOWED_HOSTS"))
		case !ownOrigin(r):
			api.WriteError(w, fault.New(fault.Forbidden, "requests from another site's pages are refused"))
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func ownHost(r *http.Request, allowed []string) bool {
	name := strings.ToLower((&url.URL{Host: r.Host}).Hostname())
	if name == "localhost" || slices.Contains(allowed, name) {
		return true
	}
	ip, err := netip.ParseAddr(name)
	if err != nil {
		return false
	}
	local, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	return ip.IsLoopback() || local != nil && local.AddrPort().Addr().Unmap() == ip.Unmap()
}

func ownOrigin(r *http.Request) bool {
	header := r.Header.Get("Origin")
	origin, err := url.Parse(header)
	return header == "" || err == nil && strings.EqualFold(origin.Host, r.Host)
}
