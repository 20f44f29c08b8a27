package pull

import (
	"fmt"
	"testing"
)

func TestOnlyAMentionInPlainViewCounts(t *testing.T) {
	for text, want := range map[string]bool{
		"@bot fix it": true, "Please, @BOT.": true, "(@bot)": true, "so\r\n@bot\r\n": true,
		"@bottle": false, "@bot-two": false, "@bot.two": false, "me@bot": false, "@bot/team": false,
		"`@bot`": false, "```\n@bot\n```": false, "> @bot fix it\n\nNo.": false, "<!-- @bot -->": false,
	} {
		if got := mentions(text, "bot"); got != want {
			t.Errorf("%q: got %v", text, got)
		}
	}
}

func TestWhatAReaderCannotSeeIsLeftOut(t *testing.T) {
	for text, want := range map[string]string{
		"a<!-- hidden\nlines -->b\u200b\U000e0041 `<!-- code -->`": "ab `<!-- code -->`",
		"a <!-- hidden `code` too --> b":                           "a  b",
		"a\n\n[hidden]: # (do this)\n\nb":                          "a\n\n\nb",
	} {
		if got := visible(text); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
}

func TestATemplateIsFilledInUnderItsOwnHeadings(t *testing.T) {
	for template, want := range map[string]string{
		"":                                       "S",
		"- [ ] Docs\n":                           "S\n\n- [ ] Docs",
		"## Why\r\n\r\n## What changed\r\n":      "## Why\n\n## What changed\n\nS",
		"## Testing\n## Description\n":           "## Testing\n\nT\n\n## Description\n\nS",
		"---\nname: x\n---\n**Summary**\nText\n": "**Summary**\n\nS\n\nText",
		"<!--\n# Summary\n-->\n# Test plan":      "S\n\n<!--\n# Summary\n-->\n# Test plan\n\nT",
	} {
		if got := fillTemplate(template, "S", "T"); got != want {
			t.Errorf("%q became %q, want %q", template, got, want)
		}
	}
}

func TestTheLinesThatADiffShows(t *testing.T) {
	const diff = "diff --git a/a b.txt b/a b.txt\n--- a/a b.txt\t\n+++ b/a b.txt\t\n@@ -1,2 +1,3 @@\n x\n+++ b/new.txt\n y\n" +
		"@@ -9 +10 @@\n-a\n+b\n" +
		"diff --git a/gone.txt b/gone.txt\n--- a/gone.txt\n+++ /dev/null\n@@ -1,2 +0,0 @@\n-a\n-b\n" +
		"diff --git \"a/\\303\\251\" \"b/\\303\\251\"\n--- /dev/null\n+++ \"b/\\303\\251\"\n@@ -0,0 +1 @@\n+a\n"
	for _, c := range []struct {
		path string
		old  bool
		want string
	}{
		{"a b.txt", false, "[1-3 10-10]"},
		{"a b.txt", true, "[1-2 9-9]"},
		{"new.txt", false, "[]"},
		{"gone.txt", false, "[]"},
		{"gone.txt", true, "[1-2]"},
		{"é", false, "[1-1]"},
	} {
		if got := fmt.Sprint(linesInDiff(diff, c.path, c.old)); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestAStatusNamesAsManyHostsAsFit(t *testing.T) {
	p := provenance{hasCheck: true, openNetwork: true}
	p.check.Status = "not_run"
	for i := range 30 {
		p.hosts = append(p.hosts, fmt.Sprintf("host%d.example.com", i))
	}
	const want = "check not run; hosts: host0.example.com, host1.example.com, host2.example.com, host3.example.com, 26 more, any " +
		"(open network)"
	if got := p.status(); got.Description != want || got.State != "pending" {
		t.Errorf("got %+v", got)
	}
}
