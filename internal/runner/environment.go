package runner

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

var (
	localeVariables = []string{"LANG", "LANGUAGE", "TZ"}
	proxyVariables  = []string{"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy", "all_proxy"}
	// caVariables name files or folders of certificates.
	caVariables = []string{"SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO"}

	// cacheVariables maps each tool's setting to its folder in the project's cache.
	cacheVariables = map[string]string{
		"GOCACHE": "go-build", "GOMODCACHE": "go-mod", "npm_config_cache": "npm",
		"PIP_CACHE_DIR": "pip", "CARGO_HOME": "cargo", "XDG_CACHE_HOME": "xdg",
		"PNPM_HOME": "pnpm", "YARN_GLOBAL_FOLDER": "yarn", "BUN_INSTALL_CACHE_DIR": "bun", "BUNDLE_USER_CACHE": "bundler",
		"GEM_HOME": "gems", // the system's gems are still read, but cannot be written to
	}
)

// environment returns the complete environment of the run's processes. The agent's variables override the inherited
// ones and the cache locations, but not HOME, TMPDIR or the other variables that the run sets last.
func (r *run) environment(f folders) []string {
	env := inherited()
	for name, folder := range cacheVariables {
		env[name] = filepath.Join(f.cache, folder)
	}
	if rustup := rustupHome(r.toolPath()); rustup != "" {
		env["RUSTUP_HOME"] = rustup
	}
	maps.Copy(env, r.start.Agent.Env)
	maps.Copy(env, map[string]string{
		"PATH":               strings.Join(append([]string{f.bin}, r.toolPath()...), string(filepath.ListSeparator)),
		"HOME":               f.home,
		"TMPDIR":             f.temp,
		"XDG_RUNTIME_DIR":    f.temp, // without it, pnpm puts its locks in /tmp, which the sandbox closes
		"BELAY_URL":          r.start.ServerURL,
		"BELAY_TOOLS_URL":    r.toolsURL,
		"BELAY_RUN_TOKEN":    r.start.Token,
		"BELAY_RUN_ID":       r.start.RunID,
		"BELAY_ISSUE":        r.start.Issue.Identifier,
		"BELAY_INSTRUCTIONS": r.bundles.entry,
		"BELAY_SKILLS_DIR":   f.skills,
	})
	var entries []string
	for _, name := range slices.Sorted(maps.Keys(env)) {
		entries = append(entries, name+"="+env[name])
	}
	return entries
}

// inherited picks the locale, proxy and CA settings out of the runner's environment.
func inherited() map[string]string {
	env := map[string]string{}
	proxied := false
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		isProxy := slices.Contains(proxyVariables, name)
		if isProxy || strings.HasPrefix(name, "LC_") || slices.Contains(localeVariables, name) || slices.Contains(caVariables, name) {
			env[name] = value
		}
		proxied = proxied || isProxy
	}
	if proxied {
		// The run's token must not travel through a proxy on its way to loopback.
		direct := cmp.Or(os.Getenv("NO_PROXY"), os.Getenv("no_proxy"))
		if direct != "*" {
			direct = strings.TrimPrefix(direct+",127.0.0.1,localhost", ",")
		}
		env["NO_PROXY"], env["no_proxy"] = direct, direct
	}
	return env
}

// toolPath is the agent's PATH, or else the runner's, without the entries that would lead into the workspace.
func (r *run) toolPath() []string {
	path := cmp.Or(r.start.Agent.Env["PATH"], os.Getenv("PATH"), "/usr/local/bin:/usr/bin:/bin")
	return slices.DeleteFunc(filepath.SplitList(path), func(folder string) bool { return !filepath.IsAbs(folder) })
}
