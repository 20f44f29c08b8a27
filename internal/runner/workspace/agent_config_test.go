package workspace_test

import "testing"

func TestTheDigestOfAgentConfigFollowsImportsAndLinksAndNothingElse(t *testing.T) {
	f := newFixture(t)
	digest := func(script string) string {
		f.run(script).Close()
		w := f.open()
		defer w.Close()
		digest, err := w.AgentConfigDigest(t.Context())
		f.check(err)
		return digest
	}
	last := digest(`mkdir -p .claude docs skills/a; echo 'See @docs/style.md, and ask @someone.' >CLAUDE.md
		echo '@../deep.md' >docs/style.md; echo 1 >deep.md; echo 1 >skills/a/SKILL.md; ln -s ../skills .claude/skills`)
	for script, changes := range map[string]bool{
		"echo 2 >deep.md": true, "echo 2 >skills/a/SKILL.md": true, "echo 1 >docs/GEMINI.md": true, "echo 1 >docs/other.md": false,
	} {
		next := digest(script)
		if next == "" || (next != last) != changes {
			t.Errorf("after %q the digest went from %q to %q", script, last, next)
		}
		last = next
	}
}
