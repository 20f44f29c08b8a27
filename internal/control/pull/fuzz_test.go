package pull

import (
	"regexp"
	"strings"
	"testing"

	"github.com/belay/belay/internal/textfile"
)

func FuzzMarkdownForAndFromAForge(f *testing.F) {
	for _, seed := range []string{
		"@pat fixes #1 ![x](y) <img> `@code`\n\n```\nopen", "---\nname: x\n---\n## Summary\n<!-- say -->\n## Testing\n- [ ] done\n",
		"> @bot\n\n\t@bot\n[x]: # (hidden)\n<!-- belay:1 --> \u200b@bot.", "- a\n\n      code\n  `a\n  b`",
		"<a b='`'> `@pat <img>`",
	} {
		f.Add(seed)
	}
	mentionOrTag := regexp.MustCompile(`\B@\w|<`)
	f.Fuzz(func(t *testing.T, markdown string) {
		if same := mapProse(markdown, func(prose string) string { return prose }); same != markdown {
			t.Errorf("its prose and its code add up to %q", same)
		}
		if shown := visible(markdown); !textfile.IsText(shown) {
			t.Errorf("%q cannot be stored", shown)
		}
		safe := inert(markdown)
		mapProse(safe, func(prose string) string {
			if mentionOrTag.MatchString(prose) {
				t.Errorf("%q still acts in %q", prose, safe)
			}
			return prose
		})
		if filled := fillTemplate(markdown, "The summary.", "The tests."); !strings.Contains(filled, "The summary.") {
			t.Errorf("the summary is not in %q", filled)
		}
	})
}
