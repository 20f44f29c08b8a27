package issue

import (
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/store/db"
)

func FuzzAMentionNeedsItsNameOutsideCode(f *testing.F) {
	f.Add("@Ada and @ada lovelace, not a@ada or `@ada`\n> @ada\n```\n@ada")
	f.Fuzz(func(t *testing.T, body string) {
		agents := []db.ListAgentNamesRow{{ID: "1", NameKey: "ada"}, {ID: "2", NameKey: "ada lovelace"}}
		if ids := mentioned(body, agents); len(ids) > len(agents) || len(ids) > 0 && !strings.Contains(strings.ToLower(body), "@ada") {
			t.Errorf("got %q", ids)
		}
		if ids := mentioned("@ada.\n"+body, agents); !slices.Contains(ids, "1") {
			t.Errorf("what follows a mention undid it: %q", ids)
		}
		if ids := mentioned("```\n"+strings.ReplaceAll(body, "`", ""), agents); len(ids) > 0 {
			t.Errorf("code mentions %q", ids)
		}
	})
}
