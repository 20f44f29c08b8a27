package server_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/internal/server"
	"github.com/belay/belay/internal/testenv"
	"github.com/belay/belay/internal/testenv/servertest"
)

// site is a fixture with a project in a user's checkout.
type site struct {
	fixture
	repo    servertest.Repository
	project string
}

func eachSite(t *testing.T, test func(*testing.T, site), options ...servertest.Option) {
	t.Helper()
	eachFixture(t, func(t *testing.T, c fixture) {
		repo := servertest.NewRepository(t)
		repo.Commit(".gitignore", "lib/\n.env\n")
		test(t, site{c, repo, c.acme.Project("Site", M{"repository": repo.Dir}).ID()})
	}, options...)
}

// work makes an issue on which the agent runs each script in a run of its own, and returns it once it has settled.
func (s site) work(fields M, scripts ...string) servertest.JSON {
	s.t.Helper()
	all := M{"projectId": s.project}
	for name, value := range fields {
		all[name] = value
	}
	issue := s.ada.Assign("Work", all)
	return s.runScripts(issue, scripts...)
}

func (s site) runScripts(issue servertest.JSON, scripts ...string) servertest.JSON {
	s.t.Helper()
	for _, script := range scripts {
		p := s.ada.Next()
		p.Must(script)
		p.Exit(0)
	}
	return s.AwaitIssue(issue.ID())
}

func (s site) merge(issue servertest.JSON, more M) servertest.Reply {
	s.t.Helper()
	body := M{"head": s.repo.Git("rev-parse", issue.Text("branch"))}
	for name, value := range more {
		body[name] = value
	}
	return s.Post("/api/issues/"+issue.ID()+"/merge", body)
}

func (s site) changes(issue servertest.JSON) servertest.JSON {
	s.t.Helper()
	return s.Get("/api/issues/" + issue.ID() + "/changes").OK().JSON
}

func (s site) wantGit(want string, args ...string) {
	s.t.Helper()
	if got := s.repo.Git(args...); got != want {
		s.t.Errorf("git %s: got %q, want %q", strings.Join(args, " "), got, want)
	}
}

func TestTheCheckSeesOnlyTheCommitAndTheAgentIsToldOfItsIgnoredFiles(t *testing.T) {
	eachSite(t, func(_ *testing.T, s site) {
		const check = `test -f installed && test ! -e "$HOME/planted" && test ! -e "$GOCACHE/planted" && test -f lib/fix`
		issue, p := s.ada.Start("Fix", M{"projectId": s.project, "check": check, "setup": "touch installed"})
		s.mentions(p.Prompt, check)
		p.Must(`mkdir -p lib "$GOCACHE"; touch lib/fix "$HOME/planted" "$GOCACHE/planted"`)
		p.Exit(0)
		p = s.ada.Next()
		s.mentions(p.Prompt, "the check failed", "Git ignores these files", "lib/fix")
		s.Get("/api/issues/ACME-1").Has(M{"checkResult.status": "failed"})
		p.Must("git add -f lib/fix")
		p.Exit(0)
		s.settles(issue, "done", "succeeded", "succeeded")
		head := s.repo.Git("rev-parse", "belay/ACME-1")
		s.acme.List("issues").At("0").
			Has(M{"checkResult.status": "passed", "checkResult.commit": head, "headCommit": head, "targetBranch": "main"})
		s.wantGit("lib/fix", "diff", "--name-only", "main", head)
	})
}

func TestWorkThatNeedsReviewIsCheckedAndItsCommitIsOneATeamWouldAccept(t *testing.T) {
	eachSite(t, func(_ *testing.T, s site) {
		s.repo.Commit("test.sh", "exit 0\n")
		person := s.Post(s.acme.Path+"/users", M{"name": "Kim Lee", "email": "kim@example.com"}).Created().ID()
		issue, p := s.ada.Start("Fix", M{"projectId": s.project, "check": "sh ./test.sh", "responsibleUserId": person})
		p.Must("echo 'exit 1' >test.sh")
		p.Call("finish_task", M{"disposition": "needs_review", "summary": "Tighten the knot.\n\n# Why\nIt slipped."}).OK()
		p.Exit(0)
		s.settles(issue, "in_review", "succeeded")
		s.Get("/api/issues/ACME-1").Has(M{"checkResult.status": "failed", "checkResult.changedScripts": []string{"test.sh"}})
		s.mentions(s.acme.List("inbox").Text("0.title"), "check failed", "test.sh")
		s.mentions(s.repo.Git("log", "-1", "--format=%an <%ae>|%B", "belay/ACME-1"),
			"Kim Lee <kim@example.com>|Tighten the knot\n\n# Why\nIt slipped.\n\nCo-authored-by: Ada <")
	})
}

func TestOnlyTheOperatorGivesAnIssueItsCommands(t *testing.T) {
	eachSite(t, func(_ *testing.T, s site) {
		_, p := s.ada.Start("Fix", M{"projectId": s.project, "check": "false"})
		for _, field := range []string{"check", "setup", "targetBranch"} {
			p.API.Patch("/api/issues/ACME-1", M{field: "true"}).Refused(403, "admin_restricted")
			p.API.Post(s.acme.Path+"/issues", M{"title": "More", field: "true"}).Refused(403, "admin_restricted")
		}
		p.API.Post("/api/issues/ACME-1/merge", M{"head": "x"}).Refused(403, "lifecycle_restricted")
		owner := newPerson(s.Server, s.acme, "owner")
		owner.Patch("/api/issues/ACME-1", M{"check": "true"}).Refused(403, "forbidden")
		owner.Post("/api/gc", M{}).Refused(403, "forbidden")
	})
}

func TestWorkThatCannotBeDeliveredGoesBackOnceAndThenToAPerson(t *testing.T) {
	eachSite(t, func(_ *testing.T, s site) {
		issue, p := s.ada.Start("Scaffold", M{"projectId": s.project})
		p.Must("git init -q web; touch web/app")
		p.Exit(0)
		p = s.ada.Next()
		s.mentions(p.Prompt, "could not be delivered", "web is a git repository of its own")
		p.Exit(0)
		s.settles(issue, "in_review", "succeeded", "succeeded").Has(M{"1.wakeReason": "work_undeliverable"})
		s.mentions(s.conversation(issue), "This is not done", "web is a git repository")

		s.comment(issue, "Deliver the files.")
		s.runScripts(issue, "rm -rf web/.git").Has(M{"status": "done"})
		s.wantGit("web/app", "diff", "--name-only", "main", "belay/ACME-1")
	})
}

func TestAFailingCommitHookGoesBackToTheAgentAndNeverCostsTheWork(t *testing.T) {
	eachSite(t, func(_ *testing.T, s site) {
		const setup = `printf '#!/bin/sh\necho "$BELAY_ISSUE is untidy"; exit 1' >.git/hooks/pre-commit; chmod +x .git/hooks/pre-commit`
		issue, p := s.ada.Start("Fix", M{"projectId": s.project, "setup": setup})
		p.Must("echo work >new")
		p.Exit(0)
		p = s.ada.Next()
		s.mentions(p.Prompt, "A commit hook refused", "ACME-1 is untidy")
		p.Exit(0)
		s.settles(issue, "in_review", "succeeded", "succeeded")
		s.wantGit("work", "show", "belay/ACME-1:new")
	})
}

func TestALargeFileWaitsForAPersonToAllowIt(t *testing.T) {
	testenv.Slow(t)
	eachSite(t, func(_ *testing.T, s site) {
		issue := s.work(M{"check": "test -f big"}, "head -c 60000000 /dev/zero >big; git add .; git commit -qm big", "true")
		issue.Has(M{"status": "in_review", "checkResult.status": "not_run"})
		s.wantGit("", "branch", "--list", "belay/*")
		s.mentions(s.Post("/api/issues/ACME-1/deliver", M{}).Refused(409, "conflict").Text("error"), "big, which has 57 MiB")
		s.Post("/api/issues/ACME-1/deliver", M{"allowLarge": true}).OK().Has(M{"status": "done", "checkResult.status": "passed"})
		s.wantGit("big", "diff", "--name-only", "main", "belay/ACME-1")
		s.inbox("ready")
	})
}

func TestASecretOfAnEarlierAgentHoldsTheBranchAndIsMaskedInThePatch(t *testing.T) {
	testenv.Slow(t)
	eachSite(t, func(t *testing.T, s site) {
		s.Post(s.acme.Path+"/secrets", M{"key": "KEY", "value": "a-secret-value"}).Created()
		s.Patch("/api/agents/"+s.ada.ID, M{"env": M{"KEY": M{"secret": "KEY"}}}).OK()
		for _, scripts := range [][2]string{{`echo "$KEY" >key`, "echo more >>key"}, {`echo "$KEY" >.env`, "cp .env key"}} {
			issue, p := s.ada.Start("Leak", M{"projectId": s.project})
			p.Must(scripts[0])
			p.Call("block_task", M{"reason": "Stuck."}).OK()
			p.Exit(0)
			s.AwaitIssue(issue.ID())
			other := s
			other.ada = s.acme.PuppetAgent("Bo"+issue.Text("identifier"), nil)
			s.Patch("/api/issues/"+issue.ID(), M{"assigneeAgentId": other.ada.ID}).OK()
			other.runScripts(issue, scripts[1], "true").Has(M{"status": "in_review"})
			patch := s.Get("/api/runs/" + s.runs(issue).Text("2.id") + "/patch").OK().Text("text")
			s.mentions(patch, "[masked]")
			wantAbsent(t, "the patch", patch, "a-secret-value")
		}
		s.wantGit("", "branch", "--list", "belay/*")
	})
}

func TestChangesAreWhatAMergeWouldBringNow(t *testing.T) {
	eachSite(t, func(t *testing.T, s site) {
		s.repo.Git("switch", "--quiet", "--create", "wip")
		foreign := s.repo.Commit("wip", "half\n")
		s.repo.Git("switch", "--quiet", "main")
		issue := s.work(nil, "echo mine >mine")
		s.repo.Commit("theirs", "kept\nremoved\n")
		s.comment(issue, "Catch up.", "reopen")
		s.runScripts(issue, "git merge -q --no-edit origin/main; git merge -q --no-edit origin/wip; echo kept >theirs")

		changes := s.changes(issue)
		changes.At("files").Pluck("path").Are("mine", "theirs", "wip")
		s.mentions(changes.Text("patch"), "-removed")
		wantAbsent(t, "the patch", changes.Text("patch"), "+kept")
		for _, commit := range changes.At("commits").Items() {
			commit.Has(M{"own": commit.Text("commit") != foreign})
		}
		wantAbsent(t, "the run's patch", s.Get("/api/runs/"+s.runs(issue).Text("1.id")+"/patch").Text("text"), "+kept")

		s.repo.Commit("mine", "clash\n")
		s.changes(issue).Has(M{"conflicts": []string{"mine"}})
		s.mentions(s.merge(issue, nil).Refused(409, "conflict").Text("error"), "conflicts with main in mine")
	})
}

func TestAMergeIsOfTheReviewedCommitAndMovesOnlyACleanCheckout(t *testing.T) {
	eachSite(t, func(t *testing.T, s site) {
		issue := s.work(nil, "echo work >new; echo agent >.env; git add -f .env")
		before := s.repo.Git("rev-parse", "main")
		s.mentions(s.merge(issue, M{"head": before}).Refused(409, "conflict").Text("error"), "review that commit")
		servertest.WriteFile(t, filepath.Join(s.repo.Dir, "README.md"), "unsaved\n")
		s.mentions(s.merge(issue, nil).Refused(409, "conflict").Text("error"), "uncommitted changes")
		s.repo.Git("checkout", "README.md")
		servertest.WriteFile(t, filepath.Join(s.repo.Dir, ".env"), "mine\n")
		s.mentions(s.merge(issue, nil).Refused(409, "conflict").Text("error"), "would replace .env")
		s.wantGit(before, "rev-parse", "main")

		s.must(os.Rename(filepath.Join(s.repo.Dir, ".env"), filepath.Join(t.TempDir(), "env")))
		tree := s.changes(issue).Text("tree")
		merged := newPerson(s.Server, s.acme, "member").Post("/api/issues/ACME-1/merge", M{"head": issue.Text("headCommit"), "method": "squash"}).
			OK()
		merged.Has(M{"merged.commit": s.repo.Git("rev-parse", "main"), "merged.into": "main"}).At("merged.at")
		s.wantGit(tree+"\n"+before, "rev-parse", "main^{tree}", "main^@")
		s.wantGit("", "status", "--porcelain")
		s.merge(issue, nil).OK().Has(M{"merged": merged.At("merged").Value})
	})
}

func TestAMergeRefusesAFailedCheckAndChecksTheMergedTree(t *testing.T) {
	testenv.Slow(t)
	eachSite(t, func(_ *testing.T, s site) {
		const check = "if test -f left -a -f right; then echo BOTH; exit 1; fi; test ! -f bad"
		left, right := s.work(M{"check": check}, "touch left"), s.work(M{"check": check}, "touch right")
		fine, bad := s.work(M{"check": check}, "touch fine"), s.work(M{"check": check}, "touch bad", "true", "true")
		s.mentions(s.merge(bad, nil).Refused(409, "conflict").Text("error"), "the check of ACME-4 failed")
		s.merge(left, nil).OK()
		s.mentions(s.merge(right, nil).Refused(409, "conflict").Text("details.output"), "BOTH")

		// A commit that a person adds has not been checked.
		s.repo.Git("switch", "--quiet", "belay/ACME-3")
		s.repo.Commit("bad", "")
		s.changes(fine).Has(M{"checkResult.status": "not_run"})
		s.merge(fine, nil).Refused(409, "conflict")
		s.repo.Git("reset", "--quiet", "--hard", "HEAD~")
		s.merge(fine, nil).OK()
		s.merge(bad, M{"noCheck": true}).OK().Has(M{"status": "done", "checkResult.status": "failed"})
		s.wantGit(".gitignore\nREADME.md\nbad\nfine\nleft", "ls-tree", "--name-only", "main")
	})
}

func TestARemoteRunnerMergesIntoARepositoryWithNoCheckout(t *testing.T) {
	eachSite(t, func(t *testing.T, s site) {
		s.acme.Runner("far", nil)
		bare := filepath.Join(t.TempDir(), "remote.git")
		s.repo.Git("clone", "--quiet", "--bare", ".", bare)
		s.project = s.acme.Project("Remote", M{"repository": "file://" + bare, "check": "test -f new"}).ID()
		issue := s.work(nil, "touch new")
		s.repo.Commit("later", "")
		s.repo.Git("push", "--quiet", bare, "main")
		s.Post("/api/issues/ACME-1/merge", M{"head": issue.Text("headCommit")}).OK()
		s.wantGit(".gitignore\nREADME.md\nlater\nnew", "--git-dir", bare, "ls-tree", "--name-only", "main")
	}, withoutLocalRunner)
}

func TestARoutineBuildsOnTheBaseBranchAndFiresAgainOnceItsIssueIsMerged(t *testing.T) {
	eachSite(t, func(_ *testing.T, s site) {
		s.repo.Git("switch", "--quiet", "--create", "wip")
		s.repo.Commit("wip", "")
		path := "/api/routines/" +
			s.Post(s.acme.Path+"/routines", M{"title": "Sweep", "assigneeAgentId": s.ada.ID, "projectId": s.project}).Created().ID()
		s.Post(path+"/run", nil).Created()
		p := s.ada.Next()
		p.Must("test ! -e wip && touch swept")
		p.Call("finish_task", M{"disposition": "needs_review", "summary": "Swept."}).OK()
		p.Exit(0)
		s.merge(s.AwaitIssue("ACME-1").Has(M{"status": "in_review"}), nil).OK().Has(M{"status": "done", "merged.into": "main"})
		s.acme.List("inbox").Are()
		s.wantGit("wip", "branch", "--show-current")
		s.Post(path+"/run", nil).Created().Has(M{"outcome": "issue_created"})
		s.ada.Next().Must("test -f swept")
	})
}

func sweepingOften(config *server.Config) { config.SweepEvery = 50 * time.Millisecond }

func (s site) awaitFreed(issue servertest.JSON) {
	s.t.Helper()
	s.Await("the runner to free "+issue.Text("identifier"), func() bool {
		left, _ := filepath.Glob(s.Config.Home.Path("*/" + issue.ID()))
		return len(left) == 0 && s.repo.Git("branch", "--list", "belay/"+issue.Text("identifier")) == ""
	})
}

func TestAMergeWithPlainGitIsNoticedAndFreed(t *testing.T) {
	testenv.Slow(t)
	eachSite(t, func(_ *testing.T, s site) {
		for _, options := range [][]string{{"--ff-only"}, {"--no-ff", "--no-edit"}, {"--squash"}} {
			issue, p := s.ada.Start("Work", M{"projectId": s.project})
			p.Must(`echo "$BELAY_ISSUE" >README.md`)
			p.Call("finish_task", M{"disposition": "needs_review", "summary": "Look."}).OK()
			p.Exit(0)
			branch := s.AwaitIssue(issue.ID()).Has(M{"merged": nil}).Text("branch")
			s.repo.Git(append([]string{"merge", "--quiet", branch}, options...)...)
			if options[0] == "--squash" {
				s.repo.Git("commit", "--quiet", "--message", "Squashed")
			}
			commit := s.repo.Git("rev-parse", "main")
			s.repo.Commit("README.md", "edited since\n")
			s.awaitFreed(issue)
			s.Get("/api/issues/" + issue.ID()).Has(M{"status": "done", "merged.commit": commit, "merged.into": "main"})
		}

		// A follow-up and a dependent issue both start from the merged work, even though its workspace has been removed.
		first := s.Get("/api/issues/ACME-1").JSON
		s.comment(first, "More.", "reopen")
		s.runScripts(first, "grep 'edited since' README.md && touch more").
			Has(M{"status": "done", "merged": nil, "baseCommit": s.repo.Git("rev-parse", "main")})
		s.work(M{"baseRef": s.repo.Git("rev-parse", "main~2"), "blockedByIssueIds": []string{"ACME-3"}}, "grep ACME-3 README.md")
	}, sweepingOften)
}

func TestGCFreesMergedAndDeletedWorkButNeverTheOnlyCopy(t *testing.T) {
	testenv.Slow(t)
	eachSite(t, func(t *testing.T, s site) {
		merged, deleted, empty := s.work(nil, "touch merged"), s.work(nil, "touch deleted"), s.work(nil, "true").Has(M{"branch": nil})
		s.work(nil, "touch open")
		nested, added := s.work(nil, "git init -q web; touch web/app", "true"), s.work(nil, "touch added")
		plain := s.runScripts(s.ada.Assign("No repository", nil), "touch output")
		s.merge(merged, nil).OK()
		s.repo.Git("switch", "--quiet", "belay/ACME-6")
		s.repo.Commit("person", "")
		s.repo.Git("switch", "--quiet", "main")
		for _, issue := range []servertest.JSON{deleted, empty, nested, added, plain} {
			s.Delete("/api/issues/" + issue.ID()).OK()
		}
		collect := func(dryRun bool) (said string) {
			for _, item := range s.Post("/api/gc", M{"dryRun": dryRun}).OK().At("0.items").Items() {
				verb := map[any]string{true: "freed", false: "kept"}[item.At("freed").Value]
				said += strings.Join([]string{item.Text("issue"), verb, item.Text("what"), item.Text("reason"), item.Text("name")}, " ") + "\n"
			}
			return said
		}
		planned := []string{
			"ACME-1 freed workspace", "ACME-1 freed branch", "ACME-2 freed workspace", "ACME-2 freed branch", "ACME-3 freed workspace",
			"ACME-4 kept workspace it is neither merged nor deleted", "ACME-5 kept workspace it has the only copy of the changes to web",
			"ACME-6 kept branch it has unmerged commits that a person made", "ACME-7 kept workspace",
		}
		s.mentions(collect(true), planned...)
		s.wantGit("belay/ACME-1\nbelay/ACME-2\nbelay/ACME-4\nbelay/ACME-6\nmain", "branch", "--format=%(refname:short)")
		said := collect(false)
		s.mentions(said, planned...)
		s.wantGit("belay/ACME-4\nbelay/ACME-6\nmain", "branch", "--format=%(refname:short)")
		for _, issue := range []servertest.JSON{merged, deleted, empty} {
			s.awaitFreed(issue)
		}
		_, kept, _ := strings.Cut(said, "gets them back ")
		s.repo.Git(append([]string{"fetch", "--quiet"}, strings.Fields(kept)...)...)
		s.wantGit(deleted.Text("headCommit"), "rev-parse", "FETCH_HEAD")
		wantAbsent(t, "a second collection", collect(false), " freed ")
	}, func(config *server.Config) { config.SweepEvery = time.Hour })
}

func TestDeliveringALargeFileStillGuardsAnEarlierAgentsSecret(t *testing.T) {
	testenv.Slow(t)
	eachSite(t, func(_ *testing.T, s site) {
		s.Post(s.acme.Path+"/secrets", M{"key": "KEY", "value": "a-secret-value"}).Created()
		s.Patch("/api/agents/"+s.ada.ID, M{"env": M{"KEY": M{"secret": "KEY"}}}).OK()
		issue := s.work(nil, `echo "$KEY" >key; head -c 60000000 /dev/zero >big; git add .; git commit -qm big`, "true")
		s.ada = s.acme.PuppetAgent("Bo", nil)
		s.Patch("/api/issues/ACME-1", M{"assigneeAgentId": s.ada.ID}).OK()
		s.runScripts(issue, "true", "true")
		s.mentions(s.Post("/api/issues/ACME-1/deliver", M{"allowLarge": true}).Refused(409, "conflict").Text("error"), "secret")
		s.wantGit("", "branch", "--list", "belay/*")
	})
}

func TestAMergeOfAnEarlierRunsCommitDoesNotStandForNewerWork(t *testing.T) {
	eachSite(t, func(_ *testing.T, s site) {
		issue := s.work(nil, "touch first")
		s.comment(issue, "More.", "reopen")
		newer, old := s.runScripts(issue, "touch second").Text("headCommit"), issue.Text("headCommit")
		s.Put("/api/issues/ACME-1/merged", M{"head": old, "commit": old, "into": "main"}).OK().Has(M{"merged": nil, "headCommit": newer})
	})
}
