//go:build integration

package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/belay/belay/internal/control/skill"
	"github.com/belay/belay/internal/home"
	"github.com/belay/belay/internal/testenv"
)

const knotsSkill = "---\nname: knots\ndescription: Tie knots\n---\nTwice.\n"

func TestInspectNeedsNoServerAndNamesFileLineAndCause(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	u.write("skills/deploy/SKILL.md", "\uFEFF---\r\nname: deploy\r\ndescription: Use when: shipping\r\n---\r\n")
	for _, source := range []string{"skills", "skills/deploy", "skills/deploy/SKILL.md"} {
		found := decode[[]skill.Found](u.belay("skill", "inspect", source, "--json").want(0))
		equal(t, "the skill in "+source, found[0].Name+": "+found[0].Description, "deploy: Use when: shipping")
		equal(t, "warnings", len(found[0].Warnings), 1)
	}
	u.write("skills/bad/SKILL.md", "---\nname: bad\ndescription: [a, b]\n---\n")
	u.belay("skill", "inspect", "skills/bad").wantOneLine(1, "SKILL.md:3: the description is a YAML list")
	equal(t, "good skills", len(decode[[]skill.Found](u.belay("skill", "inspect", "skills", "--json").want(1, "bad/SKILL.md:3"))), 1)
	u.wantNoServer()
}

func TestSkillsAreManagedByNameFromTheTerminal(t *testing.T) {
	t.Parallel()
	testenv.EachDatabase(t, func(t *testing.T, databaseURL string) {
		u := newUser(t, databaseURL)
		u.commit("knots/SKILL.md", knotsSkill)
		u.commit("knots/notes.md", "FIRST-NOTES\n")
		u.git("tag", "v1")
		read := []string{"--", "sh", "-c", `cd "$BELAY_SKILLS_DIR/knots" && cat notes.md || cat .repository/knots/notes.md`}
		do := func(flags ...string) outcome {
			return u.belay(append(append([]string{"do", "read"}, flags...), read...)...)
		}
		do("--agent", "ada", "--skill", "knots").want(0, "FIRST-NOTES")

		u.commit("knots/notes.md", "SECOND-NOTES \x1b[2J\n")
		u.belay("skill", "update", "knots").want(0, "knots  v2  updated", "notes.md  +1 -1")
		if diff := u.belay("skill", "diff", "knots").want(0, "-FIRST-NOTES", "+SECOND-NOTES"); strings.Contains(diff.stdout, "\x1b") {
			t.Error("the diff lets a control sequence through")
		}
		u.belay("skill", "list").want(0, "knots", "v2", "Tie knots")
		u.belay("skill", "show", "KNOTS").want(0, "ada", "v1", "notes.md")
		equal(t, "the old file", u.belay("skill", "show", "knots@1", "notes.md").want(0).stdout, "FIRST-NOTES\n")
		u.belay("skill", "show", "knots", "").wantOneLine(2, "FILE is empty")
		u.belay("skill", "edit", "knots", "--key", "ties").want(0, "ties")
		do("--skill", "ties@1").want(0, "FIRST-NOTES")
		do("--skill", "ties").want(0, "SECOND-NOTES")
		do("--skill", "file://"+u.repo+"#v1").want(0, "FIRST-NOTES")

		u.belay("skill", "assign", "ada", "ties").want(0, "newest")
		u.belay("skill", "rm", "ties").want(0, "ada still has this skill")
		u.belay("skill", "unassign", "ada", "ties").want(0, "no skills")
		u.belay("skill", "show", "ties").wantOneLine(1, "belay skill list")

		u.write("bad/SKILL.md", "No front matter\n")
		u.belay("skill", "add", ".", "--agent", "ada").want(1, "knots", "bad/SKILL.md:1", "Assigned to ada")
		u.belay("skill", "list", "--agent", "ada").want(0, "knots")
		do("--skill", ".").wantOneLine(1, "bad/SKILL.md:1")
	})
}

func TestAnotherMachinesServerGetsAFolderAsAnUpload(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	u.write("skills/knots/SKILL.md", knotsSkill)
	must(t, os.Symlink("SKILL.md", u.path("repo/skills/knots/again.md")))
	local := decode[skill.Imported](u.belay("skill", "add", "skills", "--json").want(0)).Skills[0]

	server, err := u.home().Running()
	must(t, err)
	token, err := u.home().Read(home.OperatorTokenFile)
	must(t, err)
	remote := *u
	remote.env = append([]string{"BELAY_URL=" + server.URL, "BELAY_TOKEN=" + token}, u.env...)
	uploaded := decode[skill.Imported](remote.belay("skill", "add", "skills", "--path", "knots", "--json").want(0)).Skills[0]
	equal(t, "the upload", uploaded.Upload, "skills")
	equal(t, "the version", uploaded.VersionID, local.VersionID)
	remote.belay("skill", "add", "nonesuch").wantOneLine(1, "cannot read", "nonesuch")
}
