package server_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/internal/home"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/testenv/servertest"
)

// admitted runs Ada on a new issue and returns the run's context.
func (c fixture) admitted(fields M) servertest.JSON {
	c.t.Helper()
	_, p := c.ada.Start("Climb", fields)
	c.finish(p)
	return c.contextOf(p)
}

func TestSeparateHomesWithOneSetUpGiveOneDigest(t *testing.T) {
	eachFixture(t, func(t *testing.T, here fixture) {
		s := servertest.Start(t, "")
		other := s.Company("Other")
		there := fixture{Server: s, t: t, acme: other, ada: other.PuppetAgent("Bea", nil)}
		there.instruct(M{"AGENTS.md": "Another history."})
		there.teach(skillFolder(t, "knots", "An earlier version"))
		for _, c := range []fixture{here, there} {
			c.instruct(M{"AGENTS.md": "Tie in.", "docs/rope.md": "60 m"})
			c.teach(skillFolder(t, "knots", "Ties knots"))
		}
		there.admitted(nil).At("aggregateDigest").Is(here.admitted(nil).Text("aggregateDigest"))
	})
}

func TestOneChangedByteInAnyPartChangesTheDigest(t *testing.T) {
	eachFixture(t, func(t *testing.T, c fixture) {
		skill, seen := skillFolder(t, "knots", "Ties knots"), map[string]string{}
		wantNew := func(change string, fields M) {
			digest := c.admitted(fields).Text("aggregateDigest")
			if earlier, repeated := seen[digest]; repeated {
				t.Errorf("after a change of %s, the digest is the one of %s", change, earlier)
			}
			seen[digest] = change
		}
		writeSkill := func(name, text string) {
			servertest.WriteFile(t, filepath.Join(skill, name), text)
			c.teach(skill)
		}
		c.instruct(M{"AGENTS.md": "a", "b.md": "a"})
		writeSkill("tie.sh", "a")
		wantNew("nothing", nil)
		c.instruct(M{"AGENTS.md": "b", "b.md": "a"})
		wantNew("the entry", nil)
		c.instruct(M{"AGENTS.md": "b", "b.md": "b"})
		wantNew("another instruction file", nil)
		c.Put(c.instructionsPath(), M{"entryPath": "b.md", "files": M{"AGENTS.md": "b", "b.md": "b"}}).OK()
		wantNew("the entry's path", nil)
		writeSkill("SKILL.md", "---\nname: knots\ndescription: Ties knots\n---\nCheck the knot twice!\n")
		wantNew("SKILL.md", nil)
		writeSkill("tie.sh", "b")
		wantNew("a skill's script", nil)
		c.must(os.Chmod(filepath.Join(skill, "tie.sh"), 0o755))
		c.teach(skill)
		wantNew("that script's mode", nil)
		c.Patch("/api/agents/"+c.ada.ID, M{"apiTools": false}).OK()
		wantNew("the tools", nil)
	})
}

func TestARetryGetsTheAdmittedVersionsAfterEveryBundleIsDeleted(t *testing.T) {
	eachFixture(t, func(t *testing.T, c fixture) {
		const read = `cat "$BELAY_INSTRUCTIONS" "$BELAY_SKILLS_DIR/knots/SKILL.md"`
		c.instruct(M{"AGENTS.md": "Admitted rules"})
		c.teach(skillFolder(t, "knots", "Admitted knots"))
		issue, first := c.ada.Start("Climb", nil)
		c.instruct(M{"AGENTS.md": "Newer rules"})
		c.teach(skillFolder(t, "knots", "Newer knots"))
		c.Stop()
		c.must(proc.RemoveTree(c.Config.Home.Path(home.BundlesDir)))
		c.Restart()

		retry := c.ada.Next()
		c.mentions(retry.Must(read), "Admitted rules", "Admitted knots")
		c.contextOf(retry).Is(c.contextOf(first).Value)
		retry.Exit(0)
		c.settles(issue, "done", "interrupted", "succeeded")
		fresh, _ := c.turn(read)
		c.mentions(fresh, "Newer rules", "Newer knots")
	})
}

// wantRetryRefused fails a run whose stored context was changed, and checks why its retry does not start.
func (c fixture) wantRetryRefused(change func(runID string, stored *manifest.Context), phrases ...string) {
	c.t.Helper()
	issue, p := c.ada.Start("Climb", nil)
	stored, err := jsonx.Decode[manifest.Context](c.contextOf(p).String())
	c.must(err)
	change(p.RunID, &stored)
	c.tamper("UPDATE run_contexts SET context = $1 WHERE run_id = $2", jsonx.Encode(stored), p.RunID)
	p.Exit(1)
	runs := c.settles(issue, "blocked", "failed", "failed").Has(M{"1.startedAt": nil})
	c.mentions(runs.Text("1.reason"), phrases...)
}

func TestARetryRefusesByNameAnyBundleFigureThatDiffers(t *testing.T) {
	eachFixture(t, func(t *testing.T, c fixture) {
		c.instruct(M{"AGENTS.md": "Tie in."})
		c.teach(skillFolder(t, "knots", "Ties knots"))
		for figure, change := range map[string]func(*manifest.Bundle){
			"digest":     func(b *manifest.Bundle) { b.Digest = strings.Repeat("0", 64) },
			"manifest":   func(b *manifest.Bundle) { b.ManifestDigest = strings.Repeat("0", 64) },
			"fileCount":  func(b *manifest.Bundle) { b.FileCount++ },
			"totalBytes": func(b *manifest.Bundle) { b.TotalBytes++ },
		} {
			c.wantRetryRefused(func(_ string, s *manifest.Context) { change(&s.Instructions.Bundle) }, "instructions", figure)
			c.wantRetryRefused(func(_ string, s *manifest.Context) { change(&s.Skills[0].Bundle) }, "skill knots", "bundle")
		}
	})
}

func TestARetryRefusesByNameAWrongPinAMissingVersionAndAWrongDigest(t *testing.T) {
	eachFixture(t, func(t *testing.T, c fixture) {
		wrong := strings.Repeat("0", 64)
		c.teach(skillFolder(t, "bolts", "Places bolts"))
		anotherSkills := c.admitted(nil).Text("skills.0.versionId")
		c.teach(skillFolder(t, "knots", "An earlier version"))
		earlier := c.admitted(nil).Text("skills.0.versionId")
		c.teach(skillFolder(t, "knots", "Ties knots"))
		for _, test := range []struct {
			change func(string, *manifest.Context)
			want   string
		}{
			{func(_ string, s *manifest.Context) { s.Skills[0].VersionID = earlier }, "skill knots"},
			{func(_ string, s *manifest.Context) { s.Skills[0].VersionID = anotherSkills }, "skill knots"},
			{func(_ string, s *manifest.Context) { s.Skills[0].VersionID = unknownID }, unknownID},
			{func(_ string, s *manifest.Context) { s.Skills[0].RuntimeName = "hitches" }, "skill knots"},
			{func(_ string, s *manifest.Context) { s.Skills = nil }, "aggregateDigest"},
			{func(_ string, s *manifest.Context) { s.Instructions.EntryPath = "OTHER.md" }, "OTHER.md"},
			{func(_ string, s *manifest.Context) { s.Prompt.Text += "!" }, "prompt.digest"},
			{func(_ string, s *manifest.Context) { s.Tools.Tools = s.Tools.Tools[1:] }, "tools.digest"},
			{func(_ string, s *manifest.Context) { s.Tools.Tools[0].DefinitionDigest = wrong }, "the tool block_task"},
			{func(_ string, s *manifest.Context) { s.AggregateDigest = wrong }, "aggregateDigest"},
			{func(id string, _ *manifest.Context) {
				c.tamper("UPDATE runs SET context_digest = $1 WHERE id = $2", wrong, id)
			}, "contextDigest"},
			{func(string, *manifest.Context) { c.tamper("UPDATE skills SET key = 'gone' WHERE key = 'knots'") }, "skill knots"},
		} {
			c.wantRetryRefused(test.change, test.want)
		}
	})
}

func TestARunShowsHowLongEachPartOfItsContextTook(t *testing.T) {
	eachFixture(t, func(t *testing.T, c fixture) {
		_, p := c.ada.Start("Climb", nil)
		c.finish(p)
		timings := c.Get("/api/runs/" + p.RunID).OK().At("timings")
		for _, phase := range []string{"instructions", "skills", "tools", "bundles"} {
			if _, timed := timings.At(phase).Value.(float64); !timed {
				t.Errorf("%s is not timed in %s", phase, timings)
			}
		}
	})
}

func TestTheRunnerCollectsLongIdleBundlesAtItsStart(t *testing.T) {
	eachFixture(t, func(t *testing.T, c fixture) {
		bundles, trees := c.Config.Home.Path(home.BundlesDir), map[int]string{}
		for _, days := range []int{29, 31} {
			c.instruct(M{"AGENTS.md": strings.Repeat("day ", days)})
			digest, lastUse := c.admitted(nil).Text("instructions.bundle.digest"), time.Now().AddDate(0, 0, -days)
			c.must(os.Chtimes(filepath.Join(bundles, ".state", digest+".use"), lastUse, lastUse))
			trees[days] = filepath.Join(bundles, digest)
		}
		c.Restart()
		c.Await("the collection", func() bool { return strings.Contains(c.Log.String(), "collected unused bundles") })
		for days, tree := range trees {
			if _, err := os.Stat(tree); (err == nil) != (days < 30) {
				t.Errorf("the bundle that was idle for %d days: %v", days, err)
			}
		}
	})
}
