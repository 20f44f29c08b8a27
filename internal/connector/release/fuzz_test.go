package release

import (
	"strings"
	"testing"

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
