package skill

import (
	"strings"
	"testing"

	"github.com/belay/belay/internal/bundle"
)

const deployHeader = "---\nname: deploy\ndescription: Ships it\n---\n"

func TestAPackageIsRepairedOrWarnedOfOnlyWhereNeeded(t *testing.T) {
	for name, c := range map[string]struct{ text, generated, warning string }{
		"a clean file":        {deployHeader + "Go.\n", "", ""},
		"a byte order mark":   {"\ufeff" + deployHeader + "Go.\n", deployHeader + "Go.\n", ""},
		"a link inside":       {deployHeader + "See [it](notes/a.md).\n", "", ""},
		"a link to a sibling": {deployHeader + "See [it](../other/a.md).\n", "", "../other/a.md"},
	} {
		entry := bundle.Text("SKILL.md", c.text)
		got, err := readPackage(entry, "deploy", "SKILL.md", []bundle.Input{entry})
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		warnings := strings.Join(got.warnings, "\n")
		rightWarning := (warnings == "") == (c.warning == "") && strings.Contains(warnings, c.warning)
		if got.key != "deploy" || got.generated != c.generated || !rightWarning {
			t.Errorf("%s: key %q, generated %q, warnings %q", name, got.key, got.generated, warnings)
		}
	}
}

func TestARepositorySkillPointsToItsOriginal(t *testing.T) {
	got, err := readRepositorySkill(bundle.Text("skills/deploy/SKILL.md", deployHeader+"Go.\n"), "deploy")
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{deployHeader, " .repository/skills/deploy/SKILL.md\n", " .repository/skills/deploy\n"} {
		if !strings.Contains(got.generated, want) {
			t.Errorf("%q is missing from %q", want, got.generated)
		}
	}
}
