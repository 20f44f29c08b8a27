package runner

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// pnpmStoreVariable must be set, or pnpm moves its store into the workspace, since it cannot link to it across mounts.
const pnpmStoreVariable = "pnpm_config_store_dir"

var (
	localeVariables = []string{"LANG", "LANGUAGE", "TZ"}
	proxyVariables  = []string{"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy", "all_proxy"}
	// caVariables name files or folders of certificates.
	caVariables = []string{"SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO"}

	// cacheVariables maps each tool's setting to its folder in the project's cache.
	cacheVariables = map[string]string{
		"GOCACHE": "go-build", "GOMODCACHE": "go-mod", "npm_config_cache": "npm",
		"PIP_CACHE_DIR": "pip", "CARGO_HOME": "cargo", "XDG_CACHE_HOME": "xdg",
		"PNPM_HOME": "pnpm", pnpmStoreVariable: "pnpm/store",
		"YARN_GLOBAL_FOLDER": "yarn", "BUN_INSTALL_CACHE_DIR": "bun", "BUNDLE_USER_CACHE": "bundler", "GRADLE_USER_HOME": "gradle",
		"GEM_HOME": "gems", // the system's gems are still read, but cannot be written to
	}
)

// environment returns the complete environment of the run's processes, without the model's key. The agent's variables
// override the inherited ones, the registries and the cache locations, but not HOME, TMPDIR or the other variables that
// the run sets last.
func (r *run) environment(f folders) []string {
	env := inherited()
	for name, folder := range cacheVariables {
		env[name] = filepath.Join(f.cache.Dir, folder)
	}
	if r.baseFiles["pnpm-lock.yaml"] {
		// This is the name until pnpm 10. npm warns of it, so other projects do not get it.
		env["npm_config_store_dir"] = env[pnpmStoreVariable]
	}
	if r.baseFiles["pom.xml"] {
		env["MAVEN_OPTS"] = "-Dmaven.repo.local=" + filepath.Join(f.cache.Dir, "maven")
	}
	if rustup := rustupHome(r.toolPath()); rustup != "" {
		env["RUSTUP_HOME"] = rustup
	}
	maps.Copy(env, r.registries.Env)
	maps.Copy(env, r.agentEnv())
	maps.Copy(env, r.access.standing.env)
	r.setProxyVariables(env)
	maps.Copy(env, map[string]string{
		"PATH":               strings.Join(append([]string{f.bin}, r.toolPath()...), string(filepath.ListSeparator)),
		"HOME":               f.home,
		"TMPDIR":             f.temp,
		"XDG_RUNTIME_DIR":    f.temp, // without it, pnpm puts its locks in /tmp, which is closed where there are no namespaces
		"BELAY_URL":          r.start.ServerURL,
		"BELAY_TOOLS_URL":    r.toolsURL,
		"BELAY_RUN_TOKEN":    r.start.Token,
		"BELAY_RUN_ID":       r.start.RunID,
		"BELAY_ISSUE":        r.start.Issue.Identifier,
		"BELAY_INSTRUCTIONS": r.bundles.entry,
		"BELAY_SKILLS_DIR":   f.skills,
	})
	return entriesOf(env)
}

// agentEnv is the agent's variables without its model keys.
func (r *run) agentEnv() map[string]string {
	env := map[string]string{}
	maps.Copy(env, r.start.Agent.Env)
	for _, access := range r.models {
		for _, name := range access.withheld {
			delete(env, name)
		}
	}
	return env
}

func entriesOf(env map[string]string) (entries []string) {
	for _, name := range slices.Sorted(maps.Keys(env)) {
		entries = append(entries, name+"="+env[name])
	}
	return entries
}

// inherited picks the locale, proxy and CA settings out of the runner's environment.
func inherited() map[string]string {
	env := map[string]string{}
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		if strings.HasPrefix(name, "LC_") || slices.Contains(slices.Concat(localeVariables, proxyVariables, caVariables), name) {
			env[name] = value
		}
	}
	return env
}

// setProxyVariables replaces the user's proxy with the run's own, unless the network is open. The run's proxy goes on
// to the user's.
func (r *run) setProxyVariables(env map[string]string) {
	const loopback = "127.0.0.1,localhost"
	if r.network.proxyURL == "" {
		// The run's token must not travel through a proxy on its way to loopback.
		direct := cmp.Or(env["NO_PROXY"], env["no_proxy"], os.Getenv("NO_PROXY"), os.Getenv("no_proxy"))
		if direct != "*" {
			direct = strings.TrimPrefix(direct+","+loopback, ",")
		}
		if slices.ContainsFunc(proxyVariables, func(name string) bool { return env[name] != "" }) {
			env["NO_PROXY"], env["no_proxy"] = direct, direct
		}
		return
	}
	for _, name := range proxyVariables {
		env[name] = r.network.proxyURL
	}
	const ownServers = loopback + ",::1,0.0.0.0,.localhost,127.0.0.0/8"
	env["NO_PROXY"], env["no_proxy"] = ownServers, ownServers
	// Node's fetch, Yarn 2 and the JVM each ignore the usual variables.
	env["NODE_USE_ENV_PROXY"] = "1"
	if r.baseFiles[".yarnrc.yml"] {
		env["YARN_HTTP_PROXY"], env["YARN_HTTPS_PROXY"] = r.network.proxyURL, r.network.proxyURL
	}
	if r.baseFiles.Has("pom.xml", "build.gradle*", "build.sbt") {
		// Only such projects get this, because every JVM announces it on stderr.
		host, port, _ := net.SplitHostPort(strings.TrimPrefix(r.network.proxyURL, "http://"))
		env["JAVA_TOOL_OPTIONS"] = strings.TrimSpace(fmt.Sprintf("%s -Dhttp.proxyHost=%s -Dhttp.proxyPort=%s -Dhttps.proxyHost=%[2]s "+
			"-Dhttps.proxyPort=%[3]s -Daether.connector.http.useSystemProperties=true", env["JAVA_TOOL_OPTIONS"], host, port))
	}
}

// toolPath is the agent's PATH, or else the runner's, without the entries that would lead into the workspace.
func (r *run) toolPath() []string {
	path := cmp.Or(r.start.Agent.Env["PATH"], os.Getenv("PATH"), "/usr/local/bin:/usr/bin:/bin")
	return slices.DeleteFunc(filepath.SplitList(path), func(folder string) bool { return !filepath.IsAbs(folder) })
}
