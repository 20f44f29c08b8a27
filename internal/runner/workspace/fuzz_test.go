package workspace

import (
	"io/fs"
	"net/url"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/belay/belay/internal/git"
	"github.com/belay/belay/internal/stringx"
	"github.com/belay/belay/internal/wire"
)

func FuzzAScriptIsNamedWhateverCommandsSurroundIt(f *testing.F) {
	f.Add("cd web && CI=1 npm test", "grep -q x README.md")
	f.Add(`(make -j2 || echo "failed")`, "python3 -u 'tools/lint.py' | tee log")
	changed := []string{"Makefile", "README.md", "ci/check", "tools/lint.py"}
	f.Fuzz(func(t *testing.T, before, after string) {
		named := scriptsNamedIn(before+"\n./ci/check --all\n"+after, changed)
		for _, file := range slices.Concat([]string{"ci/check"}, scriptsNamedIn(before, changed), scriptsNamedIn(after, changed)) {
			if !slices.Contains(named, file) {
				t.Errorf("%s is missing from %q", file, named)
			}
		}
	})
}

func FuzzMessagesRefusalsAndReferencesLoseNothing(f *testing.F) {
	for _, seed := range []string{
		"## Fix the parser. It was " + strings.Repeat("so ", 30) + "slow.\r\n\r\n1. See https://example.com/" + strings.Repeat("x", 80) + " now",
		"Fix\n```\n" + strings.Repeat("code ", 20) + "\n```\n| a | b |",
		"[remote rejected] (pre-receive hook declined)", "error: GH006: Protected branch\nremote: update failed",
		"lib.git", "docs/style.md", "See @../b.md, and @/etc/passwd.",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		checkMessage(t, text)
		checkPushReport(t, text)
		checkSubmoduleURL(t, text)
		checkReferences(t, text)
	})
}

func checkMessage(t *testing.T, summary string) {
	if wrapped := wrap(summary); !slices.Equal(strings.Fields(wrapped), strings.Fields(summary)) {
		t.Errorf("wrapping changed the words: %q", wrapped)
	}
	prose := "So " + strings.Join(strings.Fields(summary), " ")
	for line := range strings.SplitSeq(wrap(prose), "\n") {
		if len(line) > maxSubjectRunes && strings.Contains(line, " ") {
			t.Errorf("%q could have been broken", line)
		}
	}
	message := commitMessage(wire.Issue{Identifier: "ACME-1", Title: "Fix it"}, summary)
	subject, rest, _ := strings.Cut(message, "\n")
	if subject == "" || utf8.RuneCountInString(subject) > maxSubjectRunes || rest != "" && rest[0] != '\n' {
		t.Errorf("%q has no short subject on a line of its own", message)
	}
	letters := func(text string) string {
		return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }), "")
	}
	if message != stringx.Storable(message) || strings.TrimPrefix(letters(message), "ACME1Fixit") != letters(summary) &&
		letters(message) != letters(summary) {
		t.Errorf("the summary became %q", message)
	}
}

func checkPushReport(t *testing.T, text string) {
	_ = refusalIn(text) // only a panic would be wrong
	said := strings.Join(strings.Fields(text), " ")
	accepted := "To " + said + "\n \tabc:refs/heads/a\t" + said + "\n"
	if got := refusalIn(accepted + "Done\n"); got != "" {
		t.Errorf("an accepted push gave %q", got)
	}
	if got := refusalIn(accepted + "!\tabc:refs/heads/b\t" + said + "\nDone\n"); got != said {
		t.Errorf("the refusal is %q, want %q", got, said)
	}
	stderr := "remote: " + strings.ReplaceAll(text, "\n", "    \nremote: ") + "\nerror: failed to push to remote: a\n"
	if got := remoteWords(&git.Error{Stderr: stderr}); got != said {
		t.Errorf("the remote said %q, want %q", got, said)
	}
}

func checkSubmoduleURL(t *testing.T, name string) {
	if got := resolveURL("https://example.com/team/app.git", "../"+name); !strings.HasPrefix(got, "https://example.com/") {
		t.Errorf("%q leaves its host", got)
	}
	if !fs.ValidPath(name) || name == "." {
		return
	}
	for _, folder := range []string{
		"https://example.com/", "ssh://git@[::1]:22/team/", "git@example.com:", "git@example.com:/srv/", "git@[::1]:", "git@[::1]:team/", "/srv/",
	} {
		if got := resolveURL(folder+"app.git", "../"+name); got != folder+name {
			t.Errorf("got %q, want %q", got, folder+name)
		}
	}
}

func checkReferences(t *testing.T, text string) {
	imported := "a/" + url.QueryEscape(text) + ".md"
	tree := map[string]treeEntry{"a/CLAUDE.md": {"100644", "1"}, "a/link": {symlinkMode, "2"}, "b.md": {"100644", "3"}}
	tree[imported] = treeEntry{"100644", "4"}
	referred := referredBy(tree, "a/CLAUDE.md", text+"\nSee @"+imported[len("a/"):]+", and @../b.md.\n"+text)
	if !slices.Contains(referred, imported) || !slices.Contains(referred, "b.md") {
		t.Errorf("an import is missing from %q", referred)
	}
	for _, name := range append(referred, referredBy(tree, "a/link", text)...) {
		if tree[name].id == "" {
			t.Errorf("%q is not in the tree", name)
		}
	}
}
