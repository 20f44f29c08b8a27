package openapi

import (
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/publicsuffix"
)

// baseOf returns the URL below which an operation's path lies. That is the connection's, unless the document knows better: it
// adds its base path to a URL that has none, and may send an operation to another host of the same domain, as vendors do with uploads.
func (r *reader) baseOf(path string, item, declared node) (*url.URL, error) {
	base, general, own := *r.connection.URL, r.serversOf(r.root), r.serversOf(declared)
	if len(own) == 0 {
		own = r.serversOf(item)
	}
	if _, query, found := strings.Cut(withoutFragment(path), "?"); found && !strings.Contains(query, "{") {
		base.RawQuery = strings.Trim(base.RawQuery+"&"+query, "&")
	}
	isHere := func(server *url.URL) bool { return server.Host == "" || strings.EqualFold(server.Host, base.Host) }
	isNamed := slices.ContainsFunc(general, func(server *url.URL) bool { return strings.EqualFold(server.Host, base.Host) })
	if len(own) > 0 && isNamed && !slices.ContainsFunc(own, isHere) {
		if own[0].Scheme != base.Scheme || !sameDomain(own[0].Hostname(), base.Hostname()) {
			return nil, fmt.Errorf("it is served by %.100s, which is not given the credential; add a connection for that host", own[0].Host)
		}
		base.Host, base.Path, base.RawPath = own[0].Host, own[0].Path, own[0].RawPath
		return &base, nil
	}
	isGeneral := slices.ContainsFunc(general, func(server *url.URL) bool {
		return isHere(server) && strings.Trim(server.Path, "/") == strings.Trim(base.Path, "/")
	})
	if at := slices.IndexFunc(own, isHere); at >= 0 && (isGeneral || strings.Trim(base.Path, "/") == "") {
		base.Path, base.RawPath = own[at].Path, own[at].RawPath
	} else if at := slices.IndexFunc(general, isHere); at >= 0 && !isGeneral && strings.Trim(base.Path, "/") == "" {
		base.Path, base.RawPath = general[at].Path, general[at].RawPath
	}
	return &base, nil
}

// serversOf returns the servers that a part of the document names, with their variables' defaults.
func (r *reader) serversOf(part node) (servers []*url.URL) {
	if r.swagger && part["swagger"] != nil {
		return []*url.URL{{Host: part.text("host"), Path: part.text("basePath")}}
	}
	for _, listed := range part.list("servers") {
		server := asNode(listed)
		address := server.text("url")
		for name, variable := range server.object("variables") {
			address = strings.ReplaceAll(address, "{"+name+"}", fmt.Sprint(asNode(variable)["default"]))
		}
		parsed, err := url.Parse(address)
		if err == nil && (parsed.Host != "" || strings.HasPrefix(parsed.Path, "/")) && !strings.Contains(parsed.Path, "{") {
			servers = append(servers, parsed)
		}
	}
	return servers
}

// sameDomain reports whether two names lie under one registered domain.
func sameDomain(a, b string) bool {
	ofA, errA := publicsuffix.EffectiveTLDPlusOne(strings.ToLower(a))
	ofB, errB := publicsuffix.EffectiveTLDPlusOne(strings.ToLower(b))
	return errA == nil && errB == nil && ofA == ofB && net.ParseIP(a) == nil
}
