//go:build integration

package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/belay/belay/internal/control/org"
)

// withAda is a user whose agent ada prints the entry file that it was given.
func withAda(t *testing.T) *user {
	u := newUser(t, "")
	u.belay("do", "start", "--agent", "ada", "--", "sh", "-c", `cat "$BELAY_INSTRUCTIONS"`).want(0)
	return u
}

func (u *user) instructions(args ...string) outcome {
	u.t.Helper()
	return u.belay(append([]string{"agent", "instructions"}, args...)...)
}

func (u *user) wantInstructionFiles(want map[string]string) {
	u.t.Helper()
	if diff := cmp.Diff(want, decode[org.Instructions](u.instructions("show", "ada", "--json").want(0)).Files); diff != "" {
		u.t.Errorf("the instructions (-want +got):\n%s", diff)
	}
}

func TestInstructionsAreSetShownAndRestored(t *testing.T) {
	t.Parallel()
	u := withAda(t)
	u.instructions("show", "ada").want(0, "has no instructions")
	u.instructions("history", "ada").want(0, "has no instructions")
	u.instructions("set", "ada", u.write(u.path("role.md"), "FIRST\n")).want(0, "Revision 1 is in force")
	u.write(u.path("team/lead.md"), "SECOND\n")
	u.write(u.path("team/docs/rope.md"), "60 m\n")
	u.instructions("set", "ada", "../team", "--entry", "./lead.md").want(0, "Revision 2 is in force")
	equal(t, "show", u.instructions("show", "ada").want(0).stdout, "SECOND\n\n==> docs/rope.md <==\n60 m\n")
	equal(t, "an earlier revision", u.instructions("show", "ada", "--revision", "1").want(0).stdout, "FIRST\n")

	u.instructions("restore", "ada", "1").want(0, "Revision 3 is in force")
	u.belay("do", "read", "--agent", "ada").want(0, "FIRST")
	equal(t, "lines of history", strings.Count(u.instructions("history", "ada").want(0, "committed").stdout, "\n"), 4)
	equal(t, "revisions", len(decode[[]org.Revision](u.instructions("history", "ada", "--json"))), 3)

	u.instructions("restore", "ada", "9").wantOneLine(1, "revision")
	u.instructions("show", "nobody").wantOneLine(1, "nobody")
	u.instructions("set", "ada", "absent.md").wantOneLine(1, "absent.md")
	u.instructions("set", "ada", "../team").wantOneLine(1, "AGENTS.md", "--entry")
	u.instructions("set", "ada", "../role.md", "--follow").wantOneLine(2, "takes a folder")
	u.instructions("set", "ada", u.write(u.path("latin.md"), "caf\xe9")).wantOneLine(1, "latin.md is not UTF-8")
	must(t, os.Symlink("lead.md", u.path("team/AGENTS.md")))
	u.instructions("set", "ada", "../team").wantOneLine(1, `"AGENTS.md" is a link`)
}

func TestACheckoutSavedOnWindowsGivesOneDigestSentOrFollowed(t *testing.T) {
	t.Parallel()
	const entry = "\uFEFFTie in.\r\nClimb.\r\n"
	u := withAda(t)
	u.commit("AGENTS.md", entry)
	u.write(".DS_Store", "\x00\x01")
	for _, name := range []string{"AGENTS.md", "README.md"} {
		must(t, os.Chmod(u.path("repo", name), 0o644))
	}
	sent := decode[org.Instructions](u.instructions("set", "ada", ".", "--json").want(0))
	u.wantInstructionFiles(map[string]string{"AGENTS.md": entry, "README.md": "hello\n"})
	followed := decode[org.Instructions](u.instructions("set", "ada", ".", "--follow", "--json").want(0))
	equal(t, "the digest", followed.Digest, sent.Digest)

	u.write("AGENTS.md", "EDITED")
	u.write("logo.png", "\x89PNG")
	u.belay("do", "read", "--agent", "ada").want(0, "EDITED")
	u.instructions("show", "ada").want(0, "EDITED", "logo.png (not text)", u.repo)
}

func TestInstructionsInUTF16AreConverted(t *testing.T) {
	t.Parallel()
	u := withAda(t)
	for name, saved := range map[string]string{"little.md": "\xff\xfe\xe9\x00\r\x00\n\x00", "big.md": "\xfe\xff\x00\xe9\x00\r\x00\n"} {
		u.instructions("set", "ada", u.write(name, saved)).want(0)
		u.wantInstructionFiles(map[string]string{name: "é\r\n"})
	}
}

func TestAFollowedEntryInUTF16ReachesTheAgentAndAnExportAsUTF8(t *testing.T) {
	t.Parallel()
	u := withAda(t)
	u.write("rules/AGENTS.md", "\xff\xfec\x00a\x00f\x00\xe9\x00")
	u.instructions("set", "ada", "rules", "--follow").want(0)
	u.belay("do", "read", "--agent", "ada").want(0, "café")
	u.belay("export", u.path("team")).want(0)
	u.belay("apply", u.path("team"), "--locked").want(0)
	u.wantInstructionFiles(map[string]string{"AGENTS.md": "café"})
}

func TestApplyDecodesAnEntryFileOrNamesItsBadLine(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	for _, instructions := range []string{"{file: rules/AGENTS.md}", "{folder: rules}"} {
		u.write("belay.yaml", "version: 1\ncompany: {name: Acme}\nagents:\n- name: ada\n  instructions: "+instructions+"\n")
		u.write("rules/AGENTS.md", "one\ncaf\xe9\n")
		u.belay("apply").want(1, "rules/AGENTS.md is not UTF-8 text, at line 2; save it as UTF-8")
		u.write("rules/AGENTS.md", "\xff\xfec\x00a\x00f\x00\xe9\x00")
		u.belay("apply").want(0)
		u.wantInstructionFiles(map[string]string{"AGENTS.md": "café"})
	}
}
