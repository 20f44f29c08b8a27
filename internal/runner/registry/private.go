package registry

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/belay/belay/internal/allowlist"
	"github.com/belay/belay/internal/textfile"
)

// Private is what opens the user's private registries and repositories.
type Private struct {
	// Env adds to Found.Env, and NPMRC to Found.NPMRC.
	Env   map[string]string
	NPMRC []string
	// Netrc has the lines of a .netrc.
	Netrc []string
	// Rules are the hosts of private Go modules. They may be forges, which a run must not reach as a matter of course.
	Rules    []allowlist.Rule
	Rewrites []Rewrite
	// Secrets are the credentials in all of the above, in each form that a tool may print.
	Secrets []string

	// signedIn maps a registry's URL to the same with the credentials that the user's settings have in it.
	signedIn map[string]string
}

// IsEmpty reports whether there is nothing private to open. p may be nil.
func (p *Private) IsEmpty() bool {
	return p == nil || len(p.Env)+len(p.NPMRC)+len(p.Netrc)+len(p.Rules)+len(p.Rewrites) == 0
}

// FindPrivate completes f.Private for the registries in f.Rules. read returns a file of the project's base branch.
func (f *Found) FindPrivate(user User, project Project, read func(name string) string) {
	p := f.Private
	for name, value := range f.Env {
		for _, address := range slices.Sorted(maps.Keys(p.signedIn)) {
			value = strings.ReplaceAll(value, address, p.signedIn[address])
		}
		if value != f.Env[name] {
			p.Env[name] = value
		}
	}
	p.findVariables(user, project)
	p.findRewrites(user)
	if project["package.json"] {
		f.findNPMTokens(user)
	}
	if project[".npmrc"] {
		p.findNamedVariables(user, read(".npmrc"))
	}
	if patterns := cmp.Or(f.Env["GONOPROXY"], f.Env["GOPRIVATE"]); patterns != "" {
		p.findPrivateModules(patterns, read("go.mod"))
	}
	f.findNetrc(user)
}

// noteCredentials remembers the credentials in a registry's URL.
func (p *Private) noteCredentials(address url.URL) {
	// npm lists a password as stars. findNPMTokens reads it from the file.
	if password, _ := address.User.Password(); address.User == nil || password == "***" {
		return
	}
	p.addUser(address.User)
	whole := address.String()
	address.User = nil
	p.signedIn[address.String()] = whole
}

// addUser takes a name with no password as the secret, since many hosts accept a token in its place.
func (p *Private) addUser(user *url.Userinfo) {
	password, _ := user.Password()
	p.Secrets = append(p.Secrets, base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	if password == "" || password == "x-oauth-basic" {
		p.Secrets = append(p.Secrets, user.Username())
		return
	}
	_, escaped, _ := strings.Cut(user.String(), ":")
	p.Secrets = append(p.Secrets, password, escaped)
}

// tokenVariables match the variables in which tools take a registry's credentials, by the file that marks the tool.
var tokenVariables = map[string]*regexp.Regexp{
	"Cargo.toml":  regexp.MustCompile(`^CARGO_REGISTRIES_\w+_TOKEN$`),
	"uv.lock":     regexp.MustCompile(`^UV_INDEX_\w+_(USERNAME|PASSWORD)$`),
	"poetry.lock": regexp.MustCompile(`^POETRY_HTTP_BASIC_\w+_(USERNAME|PASSWORD)$`),
	".yarnrc.yml": regexp.MustCompile(`^YARN_NPM_AUTH_(TOKEN|IDENT)$`),
	"Gemfile":     regexp.MustCompile(`^BUNDLE_\w+__(COM|ORG|NET|IO|DEV|INTERNAL)$`),
}

func (p *Private) findVariables(user User, project Project) {
	for _, entry := range user.Environ {
		name, value, _ := strings.Cut(entry, "=")
		for file, pattern := range tokenVariables {
			if !project[file] || value == "" || !pattern.MatchString(name) {
				continue
			}
			p.Env[name] = value
			if !strings.HasSuffix(name, "_USERNAME") {
				p.Secrets = append(p.Secrets, value, value[strings.LastIndexByte(value, ':')+1:])
			}
		}
	}
}

var (
	// npmCredential matches a line of an .npmrc that signs in to a registry: its key, host, kind and value.
	npmCredential = regexp.MustCompile(`^\s*(//([^/\s]+)/[^=\s]*:(_authToken|_auth|_password|username))\s*=\s*["']?([^"'\s]+)`)
	npmVariable   = regexp.MustCompile(`\$\{(\w+)\??\}`)
)

// findNPMTokens reads the user's .npmrc itself, since npm prints no credential.
func (f *Found) findNPMTokens(user User) {
	p := f.Private
	text := readSettings(cmp.Or(user.Getenv("npm_config_userconfig"), user.Getenv("NPM_CONFIG_USERCONFIG")), user, ".npmrc")
	for _, entry := range user.Environ {
		if setting, found := strings.CutPrefix(entry, "npm_config_//"); found {
			text += "\n//" + setting
		}
	}
	text = npmVariable.ReplaceAllStringFunc(text, func(named string) string { return user.Getenv(strings.Trim(named, "${?}")) })
	registries := registriesIn(text)
	for _, key := range slices.Sorted(maps.Keys(registries)) {
		if address, err := url.Parse(registries[key]); err == nil && address.User != nil && f.usesHost(address.Hostname()) {
			p.addUser(address.User)
			p.NPMRC = append(p.NPMRC, key+"="+registries[key])
		}
	}
	for line := range strings.Lines(text) {
		match := npmCredential.FindStringSubmatch(line)
		if match == nil || !f.usesHost(match[2]) {
			continue
		}
		key, kind, value := match[1], match[3], match[4]
		p.NPMRC = append(p.NPMRC, key+"="+value)
		if kind != "username" {
			p.Secrets = append(p.Secrets, value)
		}
		if plain, err := base64.StdEncoding.DecodeString(value); err == nil && (kind == "_auth" || kind == "_password") {
			p.Secrets = append(p.Secrets, string(plain[strings.IndexByte(string(plain), ':')+1:]))
		}
	}
}

// findNamedVariables passes on the variables from which the project's own .npmrc takes its credentials.
func (p *Private) findNamedVariables(user User, npmrc string) {
	for line := range strings.Lines(npmrc) {
		match := npmCredential.FindStringSubmatch(line)
		if match == nil {
			continue
		}
		for _, named := range npmVariable.FindAllStringSubmatch(match[4], -1) {
			if value := user.Getenv(named[1]); value != "" && !strings.HasPrefix(named[1], "BELAY_") {
				p.Env[named[1]] = value
				if match[3] != "username" {
					p.Secrets = append(p.Secrets, value)
				}
			}
		}
	}
}

// findNetrc keeps the entries of the user's .netrc that are for the project's registries. Go, pip and uv read that file.
func (f *Found) findNetrc(user User) {
	words := strings.Fields(regexp.MustCompile(`(?m)^\s*#.*$`).ReplaceAllString(readSettings(user.Getenv("NETRC"), user, ".netrc"), ""))
	var machine, login, password string
	for i := 0; i+1 < len(words); i++ {
		switch words[i] {
		case "default", "macdef":
			machine = ""
			continue
		case "machine":
			machine, login, password = words[i+1], "", ""
		case "login":
			login = words[i+1]
		case "password":
			password = words[i+1]
		default:
			continue
		}
		i++
		if machine != "" && login != "" && password != "" && f.usesHost(machine) {
			f.Private.Netrc = append(f.Private.Netrc, fmt.Sprintf("machine %s login %s password %s", machine, login, password))
			f.Private.addUser(url.UserPassword(login, strings.Trim(password, `"`)))
			machine = ""
		}
	}
}

// usesHost reports whether a HOST[:PORT] is that of one of the project's registries.
func (f *Found) usesHost(host string) bool {
	target, valid := allowlist.TargetOf("https://" + host)
	return valid && slices.ContainsFunc(slices.Concat(f.Rules, f.Private.Rules), func(rule allowlist.Rule) bool {
		return rule.Host == target.Host && (rule.Port == target.Port || !strings.Contains(host, ":"))
	})
}

// readSettings returns the file at path, or else the named one in the user's home. It is "" if that cannot be read, and
// the tool then reports that it is not signed in.
func readSettings(path string, user User, name string) string {
	content, _ := os.ReadFile(cmp.Or(path, filepath.Join(user.Getenv("HOME"), name)))
	text, _ := textfile.Decode(name, content)
	return text
}
