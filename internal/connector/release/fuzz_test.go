package release

import (
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/belay/belay/internal/fault"
)

func FuzzAConnectorsManifestIsReadOrRefused(f *testing.F) {
	for _, seed := range []string{
		"key: shop\nversion: 1.0.0\nruntime: {kind: python}\nmcp: {module: shop.server, args: [a]}\nsettings: [{name: KEY}]\n",
		`{"name": "Shop", "version": "1", "server": {"type": "uv", "entry_point": "a.py", "mcp_config": {"command": "uv",
			"args": ["run", "${__dirname}/a.py", "${user_config.key}"]}}, "user_config": {"key": {"type": "string", "default": "${HOME}"}}}`,
		"@team/shop@^1.2",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, parse := range []func([]byte) (described, error){parseManifest, parseMCPB} {
			if _, err := parse([]byte(text)); err != nil && fault.From(err).Code != fault.Invalid {
				t.Errorf("a bad manifest is reported as %s: %v", fault.From(err).Code, err)
			}
		}
		if name, version, err := splitNPMSpec(text); err == nil && (name[0] == '-' || strings.ContainsAny(version, ":/") || name[0] == '.') {
			t.Errorf("npm would not look in its registry for %q at %q", name, version)
		}
	})
}

func FuzzProgramsImportsAndLocksAreReadAsTheirToolsDo(f *testing.F) {
	f.Add("shop-mcp", "shop = shop.gui:main")
	f.Add("config.local", "old = shop.old:main [console_scripts]")
	f.Add("données", `httpx==0.28.1 ; python_version >= '3.9' --hash=sha256:0a --hash=sha256:1b`)
	f.Add("a", "httpx[http2] >=0.28, <1")
	f.Add("a", "shop @ https://other.invalid/shop.whl --hash=sha256:0a")
	isNoLetter := func(c rune) bool {
		return !unicode.IsLetter(c) && !unicode.IsDigit(c) && !strings.ContainsRune("._-", c)
	}
	f.Fuzz(func(t *testing.T, name, line string) {
		requirement, _, _ := strings.Cut(line, " --hash=")
		if (lockedPackage.MatchString(line) || pythonRequirement.MatchString(line)) &&
			(line[0] == '-' || strings.ContainsAny(requirement, ":/@#$") || strings.ContainsAny(line, "\\\r\n")) {
			t.Errorf("uv could take %q for an option, an address or several lines", line)
		}
		if strings.ContainsFunc(name, isNoLetter) || slices.Contains(strings.Split(name, "."), "") || strings.Contains(line, "\n") {
			return
		}
		for _, statement := range []string{`import a from "./` + name + `.js"`, `require('../lib/` + name + `')`, "from " + name + " import a"} {
			if names := importedNames(line + ";" + statement); !slices.Contains(names, name) {
				t.Errorf("%s imports only %q", statement, names)
			}
		}
		list := "#" + line + "\n[console_scripts]\r\n#" + line + "\n " + name + " = shop.cli : main [extra]\n [gui_scripts]\na" + line
		if programs := consoleScripts(list); len(programs) != 1 || programs[name] != "shop.cli:main" {
			t.Errorf("%q has the programs %q", list, programs)
		}
	})
}
