package skill

import (
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/source"
)

func TestAReferenceMayBeAFolderAPatternOrAPathWithSpaces(t *testing.T) {
	var whole source.Listing
	for _, at := range []string{"docs/a.txt", "docs/b.md", "docs/other guide.md", "docs/tpl/c.txt", "skills/a/SKILL.md", "skills/b/SKILL.md"} {
		file := source.File{RealPath: at}
		file.Path = at
		whole.Files = append(whole.Files, file)
	}
	entry, _ := whole.File("skills/a/SKILL.md")
	skill := skillFolder{entry: entry, folder: whole.Under("skills/a"), pluginRoot: "."}
	for text, want := range map[string]string{
		"Use `docs/tpl/`.":                      "docs/tpl/c.txt",
		"Read docs/*.txt.":                      "docs/a.txt",
		"Read `docs/**/*.txt`":                  "docs/a.txt,docs/tpl/c.txt",
		"See [it](<../../docs/other guide.md>)": "docs/other guide.md",
		"See **docs/b.md**.":                    "docs/b.md",
		"List skills/*/SKILL.md":                "",
		"Look in docs/":                         "left out docs/",
	} {
		s := &scanResult{whole: whole, mentions: map[string][]mention{entry.Path: findMentions(text)}}
		for _, file := range whole.Under("docs").Files {
			s.mentions[file.Path] = nil
		}
		var got []string
		for _, file := range s.referredFiles(skill) {
			got = append(got, file.Path)
		}
		for _, folder := range s.foldersLeftOut(skill) {
			got = append(got, "left out "+folder)
		}
		if strings.Join(got, ",") != want {
			t.Errorf("%s: got %q, want %s", text, got, want)
		}
	}
}

func TestPluginsOfOtherRepositoriesMakeOneWarning(t *testing.T) {
	var s scanResult
	s.warnOfRemotePlugins(slices.Repeat([]plugin{{name: "chat", url: "https://example.com/chat"}}, 233))
	if len(s.warnings) != 1 || !strings.Contains(s.warnings[0], "233 plugins") {
		t.Errorf("got %q", s.warnings)
	}
}
