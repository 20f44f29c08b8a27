package server_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/internal/bundle"
	"github.com/belay/belay/internal/testenv/servertest"
)

// standInFor makes the operator's git read a local repository in place of each URL, and refuse any other https address.
func standInFor(t *testing.T, repositories map[string]servertest.Repository) {
	t.Helper()
	settings := "[url \"file:///nonexistent/\"]\ninsteadOf = https://\n"
	for url, repository := range repositories {
		settings += fmt.Sprintf("[url \"file://%s\"]\ninsteadOf = %s\n", repository.Dir, url)
	}
	path := filepath.Join(t.TempDir(), "gitconfig")
	servertest.WriteFile(t, path, settings)
	t.Setenv("GIT_CONFIG_GLOBAL", path)
}

// serialFixture is a fixture for a test that sets variables, and so cannot run beside others.
func serialFixture(t *testing.T) fixture {
	t.Helper()
	s := servertest.Start(t, "", withoutRunner)
	return fixture{Server: s, t: t, acme: s.Company("Acme")}
}

func TestFilesThatNoSkillNeedsNeverStopOne(t *testing.T) {
	many := sourceFiles{}
	for i := range bundle.MaxFiles {
		many[fmt.Sprint("data/", i)] = ""
	}
	for name, extra := range map[string]sourceFiles{
		"a picture": {"picture.png": ""}, "too many files": many, "a case clash": {"docs/a.md": "Lower", "Docs/b.md": "Upper"},
	} {
		t.Run(name, func(t *testing.T) {
			c, repository := serialFixture(t), servertest.NewRepository(t)
			extra.writeTo(t, repository.Dir)
			if name == "a picture" {
				c.must(os.Truncate(filepath.Join(repository.Dir, "picture.png"), 65<<20))
			}
			sourceFiles{
				"skills/tidy/SKILL.md": skillText("tidy") + "Read [this](../../shared/style.md#top), then run `tools/run.py`.\n",
				"skills/tidy/own.txt":  "Own", "skills/tidy/stray": "-> /nonexistent", "odd/\xff.txt": "", `odd\..\name`: "",
				"shared/style.md": "See deeper.md.", "shared/deeper.md": "Deeper", "shared/unused.md": "Unused",
				"tools/run.py": "import lib", "tools/lib.py": "", "skills/broken/SKILL.md": "No front matter",
			}.commitTo(t, repository)
			imported := c.importSkills(M{"source": "file://" + repository.Dir}).Created().Has(M{"skills.0.key": "tidy"})
			c.mentions(imported.At("warnings").String(), "cannot be stored whole", "skills/tidy/stray: is a link", "has a name that")
			c.mentions(imported.At("errors").String(), "skills/broken/SKILL.md:1")
			c.Get(inventoryPath(imported.At("skills.0"))+"?original=true").OK().Pluck("path").
				Are("shared/deeper.md", "shared/style.md", "skills/tidy/SKILL.md", "skills/tidy/own.txt", "tools/lib.py", "tools/run.py")
			c.importSkills(M{"source": "file://" + repository.Dir, "paths": []string{"skills/tidy"}}).Created().
				Has(M{"skills.0.status": "unchanged"})
			c.Post("/api/skills/"+imported.Text("skills.0.id")+"/update", nil).OK().Has(M{"status": "unchanged"})
		})
	}
}

func TestAFileThatIsTooLargeStopsOnlyTheSkillThatNamesIt(t *testing.T) {
	c := serialFixture(t)
	dir := sourceFiles{
		"a/SKILL.md": skillText("a"), "a/big.png": "", "a/notes.md": "Notes", "b/SKILL.md": skillText("b") + "Show big.png.\n", "b/big.png": "",
	}.folder(t, "skills")
	c.must(os.Truncate(filepath.Join(dir, "a/big.png"), 65<<20))
	c.must(os.Truncate(filepath.Join(dir, "b/big.png"), 65<<20))
	imported := c.importSkills(M{"source": dir}).Created()
	c.Get(inventoryPath(imported.At("skills.0"))).OK().Pluck("path").Are("SKILL.md", "notes.md")
	c.mentions(imported.At("warnings").String(), "a/big.png was left out")
	c.mentions(imported.At("errors").String(), "b/SKILL.md:6: the skill needs b/big.png", "64 MiB")
}

func TestPastedAddressesGiveTheirSkills(t *testing.T) {
	c, repository := serialFixture(t), servertest.NewRepository(t)
	sourceFiles{"skills/tidy/SKILL.md": skillText("tidy"), "skills/other/SKILL.md": skillText("other")}.commitTo(t, repository)
	repository.Git("branch", "feature/new")
	const hub, own = "https://github.com/team/skills", "https://git.example.com/team/skills"
	standInFor(t, map[string]servertest.Repository{hub: repository, own: repository})
	for _, address := range []string{"team/skills", hub + "#readme", hub + "/tree/feature/new", "team/skills@main", own + "#main"} {
		c.importSkills(M{"source": address}).Created().At("skills").Pluck("key").Are("other", "tidy")
	}
	for address, origin := range map[string][2]string{
		"git.example.com/team/skills/tree/main/skills/tidy":                       {own, "main"},
		own + "/-/tree/feature/new/skills/tidy?ref_type=heads":                    {own, "feature/new"},
		own + "/src/branch/main/skills/tidy/":                                     {own, "main"},
		hub + "/blob/feature/new/skills/tidy/SKILL.md#L1":                         {hub, "feature/new"},
		"https://raw.githubusercontent.com/team/skills/main/skills/tidy/SKILL.md": {hub, "main"},
		"team/skills/skills/tidy#main":                                            {hub, "main"},
		"team/skills@tidy#main":                                                   {hub, "main"},
	} {
		imported := c.importSkills(M{"source": address}).Created().Has(M{"skills.0.source": origin[0], "skills.0.ref": origin[1]})
		imported.At("skills").Pluck("key").Are("tidy")
	}
	c.mentions(c.importSkills(M{"source": "team/skills@none"}).Refused(400, "invalid").Text("error"), "no skill or plugin named")
	id := c.importSkills(M{"source": "team/skills@tidy"}).Created().Text("skills.0.id")
	c.Patch("/api/skills/"+id, M{"source": own + "/tree/feature/new/skills/tidy"}).OK().Has(M{"source": own, "ref": "feature/new"})
	c.Post("/api/skills/"+id+"/update", nil).OK().Has(M{"status": "unchanged"})
}

func TestSkillsThatShareANameGetKeysOfTheirOwnAndKeepThem(t *testing.T) {
	eachFixture(t, func(t *testing.T, c fixture) {
		chat := sourceFiles{"chat/.claude-plugin/plugin.json": "{}", "chat/skills/configure/SKILL.md": skillText("configure")}
		mail := sourceFiles{"mail/.claude-plugin/plugin.json": "{}", "mail/skills/configure/SKILL.md": skillText("configure")}
		dir := chat.folder(t, "plugins")
		id := c.importSkills(M{"source": dir}).Created().Has(M{"skills.0.key": "configure"}).Text("skills.0.id")
		mail.writeTo(t, dir)
		c.importSkills(M{"source": dir, "paths": []string{"mail"}}).Created().At("skills").Pluck("key").Are("mail:configure")
		again := c.importSkills(M{"source": dir}).Created().At("skills")
		again.Pluck("key").Are("configure", "mail:configure")
		again.Pluck("status").Are("unchanged", "unchanged")
		c.Post(c.acme.Path+"/skills/update", M{"ids": []string{id, again.Text("1.id")}}).OK().At("skills").Pluck("key").
			Are("configure", "mail:configure")
		c.Post(c.Company("Fresh").Path+"/skills/import", M{"source": dir}).Created().At("skills").Pluck("key").
			Are("chat:configure", "mail:configure")
	}, withoutRunner)
}

func TestAMarketplaceIsReadAsItsPlugins(t *testing.T) {
	c, market, list, far := serialFixture(t), servertest.NewRepository(t), servertest.NewRepository(t), servertest.NewRepository(t)
	const remote = `{"name": "far", "source": {"source": "github", "repo": "team/far"}},
		{"name": "gone", "source": {"source": "github", "repo": "team/gone"}}]}`
	sourceFiles{
		".claude-plugin/marketplace.json": `{"plugins": [{"name": "chat", "source": "./one"}, {"name": "mail", "source": "./two"},` + remote,
		"one/skills/configure/SKILL.md":   skillText("configure"), "two/skills/configure/SKILL.md": skillText("configure"),
	}.commitTo(t, market)
	sourceFiles{".claude-plugin/marketplace.json": `{"plugins": [` + remote}.commitTo(t, list)
	sourceFiles{"skills/travel/SKILL.md": skillText("travel")}.commitTo(t, far)
	const team = "https://github.com/team/"
	standInFor(t, map[string]servertest.Repository{team + "market": market, team + "list": list, team + "far": far})

	imported := c.importSkills(M{"source": "team/market"}).Created()
	imported.At("skills").Pluck("key").Are("chat:configure", "mail:configure")
	c.mentions(imported.At("warnings").String(), "marketplace.json: 2 plugins", "belay skill add OWNER/REPO@PLUGIN")
	c.importSkills(M{"source": "team/market@mail"}).Created().At("skills").Pluck("key").Are("mail:configure")
	c.importSkills(M{"source": "team/market@far"}).Created().Has(M{"skills.0.key": "travel", "skills.0.source": team + "far"})
	listed := c.importSkills(M{"source": team + "list/blob/main/.claude-plugin/marketplace.json"}).Created()
	listed.At("skills").Pluck("key").Are("travel")
	c.mentions(listed.Text("errors.0"), `marketplace.json:2: the plugin "gone"`)
}

func TestASkillInACodePageIsRefusedWithItsFileAndLine(t *testing.T) {
	c := serialFixture(t)
	text := strings.Replace(skillText("check"), "BODY", "Sprawd\x9f b\xb3\xeady", 1) // Windows-1250
	refusal := c.importSkills(M{"source": sourceFiles{"check/SKILL.md": text}.url(t)}).Refused(400, "invalid")
	c.mentions(refusal.Text("error"), "check/SKILL.md:5:", "save it as UTF-8")
}

func TestATeamFileTakesAPastedAddressAndLocksItsCommit(t *testing.T) {
	c, repository := serialFixture(t), servertest.NewRepository(t)
	commit := sourceFiles{"skills/tidy/SKILL.md": skillText("tidy")}.commitTo(t, repository)
	const url = "https://git.example.com/team/skills"
	standInFor(t, map[string]servertest.Repository{url: repository})
	files := wholeTeam(c.service()).edited(t, "belay.yaml", "skills:\n",
		"skills:\n  - {key: tidy, source: \""+url+"/tree/main/skills/tidy\"}\n  - {key: named, source: \""+url+"@tidy\"}\n")
	files["belay.lock"] = c.apply(files).OK().Text("lock")
	c.mentions(files["belay.lock"], "commit: "+commit)
	sourceFiles{"skills/tidy/more.md": "More"}.commitTo(t, repository)
	c.wantPlan(c.apply(files, "locked"))
}
