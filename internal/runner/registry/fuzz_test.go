package registry

import (
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/allowlist"
)

func FuzzRegistrySettingsGiveValidRulesAndNoPassword(f *testing.F) {
	for _, seed := range []string{
		"registry=https://pat:pw@npm.test/\n@a:registry = \"https://a.test:8443\"\n//npm.test/:_auth=cDpx\n//a.test/:_authToken=${T}\n",
		`{"GOPROXY":"https://pat:pw@go.test,go2.test|direct","GOSUMDB":"sum.test+key https://s.test","GOPRIVATE":"*.corp.test,git.test/a"}`,
		"global.index-url='https://pat:pw@py.test/simple'\nmachine py.test login pat password pw\n",
		"url.https://pat:pw@git.test/.insteadof\ngit@git.test:\x00", `source = { registry = "https://py.test/simple" }`,
	} {
		f.Add(seed)
	}
	home := f.TempDir()
	env := map[string]string{"HOME": home}
	project := Project{"package.json": true, ".npmrc": true, "go.mod": true, "setup.py": true, "Gemfile": true}
	f.Fuzz(func(t *testing.T, text string) {
		for _, name := range []string{".npmrc", ".netrc"} {
			if err := os.WriteFile(filepath.Join(home, name), []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		user := User{Ask: func(...string) string { return text }, Getenv: func(name string) string { return env[name] }}
		found := Find(user, project)
		found.FindPrivate(user, project, func(string) string { return text })
		for _, line := range found.NPMRC {
			_, address, _ := strings.Cut(line, "=")
			if parsed, err := url.Parse(address); err != nil || parsed.User != nil {
				t.Errorf("a run's .npmrc gets %q", line)
			}
		}
		committed := slices.Concat(InNPMRC(text), InUVLock(text))
		if slices.ContainsFunc(committed, func(rule allowlist.Rule) bool { return !rule.PublicOnly }) {
			t.Errorf("a repository's file allows private addresses: %v", committed)
		}
		for _, rule := range slices.Concat(found.Rules, found.Private.Rules, committed) {
			if rule.Host == "" || rule.Port == 0 || rule.Subdomains {
				t.Errorf("got the rule %#v", rule)
			}
		}
	})
}
