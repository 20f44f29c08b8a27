// Package registry asks the user's own tools which package registries they use. Belay has no list of its own, so a
// private registry works, and a run can reach no registry that its project has no use for.
package registry

import (
	"encoding/json"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/mod/semver"

	"github.com/belay/belay/internal/allowlist"
)

// User is the set-up of the runner's user.
type User struct {
	// Ask runs one of the user's tools outside any project, and returns what it printed, or "" if it failed.
	Ask    func(argv ...string) string
	Getenv func(name string) string
	// Environ lists the variables, as NAME=value.
	Environ []string
}

// Project is the set of file names, without their folders, in a commit.
type Project map[string]bool

// Has reports whether any file name matches one of the patterns.
func (p Project) Has(patterns ...string) bool {
	for name := range p {
		if slices.ContainsFunc(patterns, func(pattern string) bool { matched, _ := path.Match(pattern, name); return matched }) {
			return true
		}
	}
	return false
}

// Found is what a run needs to use the same registries as its user. Only Private holds credentials.
type Found struct {
	Rules []allowlist.Rule
	Env   map[string]string
	// NPMRC has the lines for the ~/.npmrc of a run. A variable would override the project's own .npmrc.
	NPMRC   []string
	Private *Private
}

// Find asks the tools of each ecosystem that the project has.
func Find(user User, project Project) Found {
	f := &Found{Env: map[string]string{}, Private: &Private{Env: map[string]string{}, signedIn: map[string]string{}}}
	if project["package.json"] {
		f.findNode(user, project)
	}
	if project["go.mod"] {
		f.findGo(user)
	}
	if project.Has("pyproject.toml", "requirements*.txt", "setup.py", "Pipfile") {
		f.findPython(user)
	}
	if project["Cargo.toml"] {
		f.findRust(user)
	}
	if project["Gemfile"] {
		f.findRuby(user)
	}
	return *f
}

// allow adds the host of a registry's URL. It returns the URL without credentials, or "" if it is not a web address.
func (f *Found) allow(address string) string {
	parsed, err := url.Parse(strings.TrimSpace(address))
	if err != nil {
		return ""
	}
	f.Private.noteCredentials(*parsed)
	parsed.User = nil
	target, valid := allowlist.TargetOf(parsed.String())
	if !valid {
		return ""
	}
	f.Rules = append(f.Rules, allowlist.Rule{Target: target})
	return parsed.String()
}

// allowEach allows a list of URLs that white space separates, and returns them without credentials.
func (f *Found) allowEach(addresses string) string {
	var allowed []string
	for address := range strings.FieldsSeq(addresses) {
		allowed = append(allowed, f.allow(address))
	}
	return strings.TrimSpace(strings.Join(allowed, " "))
}

func (f *Found) setenv(name, value string) {
	if value != "" {
		f.Env[name] = value
	}
}

func (f *Found) findNode(user User, project Project) {
	// npm's JSON listing leaves out a registry whose URL has a password.
	registries := registriesIn(user.Ask("npm", "config", "list", "--long"))
	for key, address := range registries {
		registries[key] = f.allow(address)
	}
	for _, manager := range []struct{ program, lockfile string }{{"yarn", "yarn.lock"}, {"pnpm", "pnpm-lock.yaml"}} {
		if !project[manager.lockfile] {
			continue
		}
		if address := f.allow(user.Ask(manager.program, "config", "get", "registry")); address != "" {
			registries["registry"] = address
		}
	}
	// From this version on, Node can use a run's proxy, and then warns in every process, which fails tests that read stderr.
	if semver.Compare(strings.TrimSpace(user.Ask("node", "--version")), "v22") >= 0 {
		f.Env["NODE_OPTIONS"] = "--disable-warning=UNDICI-EHPA"
	}
	for _, key := range slices.Sorted(maps.Keys(registries)) {
		if registries[key] != "" {
			f.NPMRC = append(f.NPMRC, key+"="+registries[key])
		}
	}
}

// registriesIn returns the default registry and those of scopes, by their keys in a text of .npmrc's format.
func registriesIn(npmrc string) map[string]string {
	registries := map[string]string{}
	for line := range strings.Lines(strings.TrimPrefix(npmrc, "\uFEFF")) {
		key, value, _ := strings.Cut(line, "=")
		if key = strings.TrimSpace(key); key == "registry" || strings.HasPrefix(key, "@") && strings.HasSuffix(key, ":registry") {
			address, _, _ := strings.Cut(strings.TrimSpace(value), " ")
			registries[key] = strings.Trim(address, `"'`)
		}
	}
	return registries
}

// InNPMRC returns the registries that a repository's own .npmrc names. The user did not choose them, so they are allowed
// only at public addresses.
func InNPMRC(text string) (rules []allowlist.Rule) {
	for _, address := range slices.Sorted(maps.Values(registriesIn(text))) {
		if target, valid := allowlist.TargetOf(address); valid {
			rules = append(rules, allowlist.Rule{Target: target, PublicOnly: true})
		}
	}
	return rules
}

// uvLockAddress matches where uv's lockfile names an index or a package's file. Belay reads only the file's start, which
// a TOML parser would refuse.
var uvLockAddress = regexp.MustCompile(`\{ (?:registry|url) = "(https://[^"/]+)/`)

// InUVLock returns the indexes and their file hosts in a repository's uv.lock. Like those of InNPMRC, they are allowed only
// at public addresses.
func InUVLock(text string) (rules []allowlist.Rule) {
	for _, match := range uvLockAddress.FindAllStringSubmatch(text, -1) {
		target, valid := allowlist.TargetOf(match[1])
		if rule := (allowlist.Rule{Target: target, PublicOnly: true}); valid && !slices.Contains(rules, rule) {
			rules = append(rules, rule)
		}
	}
	return rules
}

func (f *Found) findGo(user User) {
	var settings map[string]string
	_ = json.Unmarshal([]byte(user.Ask("go", "env", "-json", "GOPROXY", "GOSUMDB", "GOPRIVATE", "GONOPROXY", "GONOSUMDB")), &settings)
	for _, proxy := range strings.FieldsFunc(settings["GOPROXY"], func(r rune) bool { return r == ',' || r == '|' }) {
		if address := f.allow(withScheme(proxy)); address != "" {
			settings["GOPROXY"] = strings.Replace(settings["GOPROXY"], proxy, address, 1)
		}
	}
	// The setting is "off", or NAME[+KEY] [URL].
	if database := strings.Fields(settings["GOSUMDB"]); len(database) > 1 {
		settings["GOSUMDB"] = database[0] + " " + f.allow(database[1])
	} else if len(database) == 1 {
		name, _, _ := strings.Cut(database[0], "+")
		f.allow(withScheme(name))
	}
	for name, value := range settings {
		f.setenv(name, value)
	}
}

// withScheme completes a host name as the go command does, and leaves words such as "direct" as they are.
func withScheme(address string) string {
	if strings.Contains(address, ".") && !strings.Contains(address, "://") {
		return "https://" + address
	}
	return address
}

// pipDefaults prints the index that pip uses unless it is told another, and the host of that index's files.
const pipDefaults = `from pip._internal.models.index import PyPI; print(PyPI.simple_url, "https://" + PyPI.file_storage_domain)`

func (f *Found) findPython(user User) {
	// Each line is SECTION.KEY='VALUE'. A later section in this order overrides an earlier one.
	listing, settings := user.Ask("python3", "-m", "pip", "config", "list"), map[string]string{}
	for _, section := range []string{"global.", "install.", ":env:."} {
		for line := range strings.Lines(listing) {
			if setting, found := strings.CutPrefix(strings.TrimSpace(line), section); found {
				key, value, _ := strings.Cut(setting, "=")
				settings[key] = strings.ReplaceAll(strings.Trim(value, "'"), `\n`, " ")
			}
		}
	}
	if settings["index-url"] == "" {
		f.allowEach(user.Ask("python3", "-c", pipDefaults))
	}
	f.setenv("PIP_INDEX_URL", f.allowEach(settings["index-url"]))
	f.setenv("PIP_EXTRA_INDEX_URL", f.allowEach(settings["extra-index-url"]))
	f.setenv("PIP_TRUSTED_HOST", settings["trusted-host"])
	for _, name := range []string{"UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL"} {
		f.setenv(name, f.allowEach(user.Getenv(name)))
	}
}

// findRust reads the record that cargo keeps of each registry that it has used, since no stable command prints them.
func (f *Found) findRust(user User) {
	home := user.Getenv("CARGO_HOME")
	if home == "" {
		home = filepath.Join(user.Getenv("HOME"), ".cargo")
	}
	indexes := os.DirFS(filepath.Join(home, "registry", "index"))
	records, _ := fs.Glob(indexes, "*-*/config.json") // the pattern is valid
	for _, record := range records {
		var config struct {
			Downloads string `json:"dl"`
		}
		text, _ := fs.ReadFile(indexes, record)
		folder := path.Dir(record)
		// An index in git is named after its forge, which must not be opened as a whole.
		if _, err := fs.Stat(indexes, folder+"/.git"); err == nil || json.Unmarshal(text, &config) != nil {
			continue
		}
		f.allow("https://" + folder[:strings.LastIndex(folder, "-")])
		f.allow(config.Downloads)
	}
}

func (f *Found) findRuby(user User) {
	for source := range strings.FieldsSeq(user.Ask("gem", "sources", "--list")) {
		// Bundler reads a source's index from a name below it.
		if target, valid := allowlist.TargetOf(f.allow(source)); valid && target.IsName() {
			target.Host = "index." + target.Host
			f.Rules = append(f.Rules, allowlist.Rule{Target: target, PublicOnly: true})
		}
	}
}
