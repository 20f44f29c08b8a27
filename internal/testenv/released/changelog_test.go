package released

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestABreakIsRecordedOnlyWithItsUpgradeStep(t *testing.T) {
	const (
		golden  = `{"do": ["--agent", "--check"], "stop": []}`
		heading = "# Changelog\n\n## Unreleased\n\n### Breaking\n\n"
		stop    = "- `stop is gone`. Upgrade: use `halt`.\n"
		check   = "- The flag went (`do has\n  lost --check`).\n\n  Upgrade: use `--test`.\n"
	)
	current := Names{"do": {"--agent"}}
	for name, test := range map[string]struct{ changelog, refused string }{
		"an entry for each":      {heading + stop + check, ""},
		"one entry for both":     {heading + "- `stop is gone`, `do has lost --check`.\n  Upgrade: read the manual.\n", ""},
		"no changelog":           {"", "`do has lost --check`\n`stop is gone`\n"},
		"one left out":           {heading + stop, ":\n`do has lost --check`\nIf"},
		"no step":                {heading + "- `stop is gone`.\n" + check, "`stop is gone`"},
		"an empty step":          {heading + "- `stop is gone`. Upgrade:\n\n### Added\n\n" + check, "`stop is gone`"},
		"another break's entry":  {heading + "- `full stop is gone`. Upgrade: none.\n" + check, "`stop is gone`"},
		"a released entry":       {heading + check + "\n## 1.0.0\n\n" + stop, "`stop is gone`"},
		"nothing unreleased yet": {"## Unreleased\n## 1.0.0\n" + stop + check, "`stop is gone`"},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "golden.json")
			if err := os.WriteFile(path, []byte(golden), 0o644); err != nil {
				t.Fatal(err)
			}
			if err := keep(path, current, NamesBreak, test.changelog, false); err == nil {
				t.Error("the test passes before the break is recorded")
			}

			err := keep(path, current, NamesBreak, test.changelog, true)

			if test.refused == "" {
				// Once the golden file records the break, the changelog entry is no longer required, so a release may move
				// it out of the unreleased section.
				if later := keep(path, current, NamesBreak, "", false); err != nil || later != nil {
					t.Errorf("recording: %v; afterwards: %v", err, later)
				}
				return
			}
			if err == nil || !strings.Contains(err.Error(), test.refused) || !strings.Contains(err.Error(), changelogName) {
				t.Errorf("got %v, want a refusal with %q", err, test.refused)
			}
			if kept, _ := os.ReadFile(path); string(kept) != golden {
				t.Errorf("the golden file changed to %s", kept)
			}
		})
	}
}
