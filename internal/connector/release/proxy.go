package release

import (
	"cmp"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
)

var (
	proxyVariables = []string{"HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY"}
	// caVariables name the files and folders of the certificates that a company has added.
	caVariables = []string{"SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"}
	// webPermissions are those that reach the web, which behind a proxy takes the proxy.
	webPermissions = []string{network, network + ":443", network + ":80"}
	defaultPorts   = map[string]string{"http": "80", "https": "443", "socks5": "1080", "socks5h": "1080"}
)

// wayOut returns the server's proxy and certificate variables for a connector that may use the network, and the permissions that
// following them takes.
func (h *Host) wayOut(permissions []string) (env map[string]string, more []string) {
	env = map[string]string{}
	if !Holds(permissions, network) {
		return env, nil
	}
	for _, name := range caVariables {
		for _, path := range filepath.SplitList(h.getenv(name)) {
			if filepath.IsAbs(path) {
				env[name], more = h.getenv(name), append(more, filesRead+":"+path)
			}
		}
	}
	if !slices.ContainsFunc(permissions, func(held string) bool { return slices.Contains(webPermissions, held) }) {
		return env, more
	}
	// Programs differ in which case they read.
	set := func(name, value string) { env[name], env[strings.ToLower(name)] = value, value }
	get := func(name string) string { return cmp.Or(h.getenv(name), h.getenv(strings.ToLower(name))) }
	for _, name := range proxyVariables {
		address := get(name)
		if address == "" {
			continue
		}
		if !strings.Contains(address, "://") {
			address = "http://" + address
		}
		set(name, address)
		set("NO_PROXY", strings.TrimPrefix(get("NO_PROXY")+",localhost,127.0.0.1", ","))
		env["NODE_USE_ENV_PROXY"] = "1"
		if proxy, err := url.Parse(address); err == nil {
			if port := cmp.Or(proxy.Port(), defaultPorts[proxy.Scheme]); portOf(port) != 0 {
				more = append(more, network+":"+port)
			}
		}
	}
	if get("NO_PROXY") == "*" { // it has that meaning only by itself
		set("NO_PROXY", "*")
	}
	return env, more
}
