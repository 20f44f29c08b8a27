package issue

import (
	"strings"
	"testing"

	"github.com/belay/belay/internal/store/db"
)

func TestAMentionIsAWholeNameThatIsSpokenTo(t *testing.T) {
	var agents []db.ListAgentNamesRow
	for _, name := range []string{"ada", "ada lovelace", "bo", "codex", "codex-3fa9c1", "zoë"} {
		agents = append(agents, db.ListAgentNamesRow{ID: name, NameKey: name})
	}
	for body, want := range map[string]string{
		"@Ada, look":                   "ada",
		"ask @ADA Lovelace and (@bo).": "ada lovelace,bo",
		"@bo @bo @ZOË":                 "bo,zoë",
		"@codex-3fa9c1":                "codex-3fa9c1",
		"@bob @codex-other @bo/pkg":    "",
		"mail me@bo or see /x/@ada":    "",
		"`@ada` and\n> @bo said\n@zoë": "zoë",
		"```\n@ada\n```\n@bo":          "bo",
		"```\n@ada, never closed":      "",
		"@":                            "",
	} {
		if got := strings.Join(mentioned(body, agents), ","); got != want {
			t.Errorf("%q mentions %q, want %q", body, got, want)
		}
	}
}
