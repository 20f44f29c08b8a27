//go:build integration

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/forge"
	"github.com/belay/belay/internal/forge/forgetest"
)

// forgeAgent adds a line for each run, and answers a line comment if it has one.
const forgeAgent = `
prompt=$(cat)
case $prompt in *"asks you to review"*)
	belay tool add_review_comment '{"path": "theirs.txt", "line": 1, "body": "Why?"}' ;;
*"conflicts with its base"*)
	git merge origin/main; echo resolved > work.txt; git commit -qam Resolve ;;
*)
	echo "$BELAY_RUN_ID" >> work.txt
	belay tool answer_line_comment '{"number": 1, "answer": "Mended."}' ;;
esac
belay tool finish_task '{"disposition": "done", "summary": "Do the work"}'`

// cloneOf gives the user a checkout of the repository, and an agent.
func cloneOf(t *testing.T, repo *forgetest.Repo) *user {
	t.Helper()
	u := newUser(t, "")
	u.env = append(u.env, "BELAY_FORGE_POLL_SECONDS=1")
	u.git("remote", "add", "origin", repo.Remote())
	u.git("fetch", "--quiet", repo.DirectRemote(repo.Admin), "+main:refs/remotes/origin/main")
	u.git("reset", "--quiet", "--hard", "origin/main")
	u.belay("agent", "add", "dev", "--", "sh", "-c", forgeAgent).want(0)
	return u
}

func TestThreeCommandsLeadFromAForgesIssueToAPullRequest(t *testing.T) {
	t.Parallel()
	f := forgetest.GitHub(t)
	pat := f.User("pat")
	repo := f.Repo(pat, forgetest.RepoOptions{Private: true})
	u := cloneOf(t, repo)
	u.belay("do", "fix the flaky test", "--pr", "--agent", "dev").wantOneLine(1, "on no forge", "belay forge add github")
	u.belay("do", repo.URL()+"/issues/1", "--agent", "dev").wantOneLine(1, "on no forge")
	u.belay("issue", "list").want(0, "No issues")

	add := []string{"forge", "add", "github", "--url", f.URL}
	u.belay(add...).wantOneLine(2, "gh auth login", "GITHUB_TOKEN")
	u.belayWithInput("wrong\n", add...).want(1, "does not accept")
	u.write(filepath.Join(u.bin, "gh"),
		"#!/bin/sh\n[ \"$*\" = 'auth token --hostname "+strings.TrimPrefix(f.URL, "http://")+"' ] && echo "+pat.Token)
	u.belay(add...).want(0, "as "+pat.Login+", with gh's login")
	must(t, os.Remove(filepath.Join(u.bin, "gh")))
	u.env = append(u.env, "GITHUB_TOKEN="+pat.Token)
	u.belay("forge", "login", "github").want(0, "with GITHUB_TOKEN")
	u.belayWithInput("\uFEFF"+pat.Token+"\r\n", "forge", "login", "github").want(0, "with the token on stdin")

	u.belay("do", "fix the flaky test", "--pr", "--agent", "dev").want(0, "goes to "+repo.String(), "/pull/1 (open)")
	asked := repo.OpenIssue(pat, "It crashes", "At once.")
	u.belay("do", asked.URL()+" but keep it small", "--agent", "dev").want(0, "TASK-2  It crashes", "/pull/3 (open)")
	u.belay("do", "by hand", "--agent", "dev").want(0, "belay issue merge TASK-3")
	u.belay("issue", "pr", "TASK-3").want(0, "/pull/4 (open)")
	u.belay("issue", "pr", "TASK-3").want(0, "/pull/4 (open)")
	u.belay("issue", "show", "TASK-2").want(0, "/pull/3", asked.URL(), "but keep it small", "At once.")
	u.belay("issue", "list").want(0, "done (#4)")

	// The posted attestation checks out as the comment says.
	proof := repo.Issue(1).Comments()[0].Body
	saved := u.write(u.path("attestation.json"), proof[strings.Index(proof, "\n{"):strings.LastIndex(proof, "}")+1])
	u.belay("verify", "--attestation", saved, "--key", u.write(u.path("key.pem"), u.belay("public-key").want(0).stdout)).want(0)

	u.belay("forge", "edit", "github", "--agent", "dev", "--label", "agent").want(0, "the label agent or a mention of @belay")
	u.belay("export", u.path("team")).want(0)
	file, err := os.ReadFile(u.path("team", "belay.yaml"))
	must(t, err)
	if !strings.Contains(string(file), "label: agent") || strings.Contains(string(file), pat.Token) {
		t.Errorf("the export is:\n%s", file)
	}
	u.belay("apply", u.path("team", "belay.yaml")).want(0, "No changes")
	u.belay("forge", "rm", "github").want(0)
	u.belay("apply", u.path("team", "belay.yaml")).want(0, "forge github", "belay forge login")
	u.belay("forge", "show", "github").want(0, "the label agent", "for dev")
}

// The forge makes each write, the server is killed, and only then would the answer have come.
func TestTheWholeLoopOnGiteaWithTheServerKilledBetweenEachWriteAndItsAnswer(t *testing.T) {
	t.Parallel()
	f := forgetest.Gitea(t)
	pat, bot := f.User("pat"), f.User("bot")
	repo := f.Repo(pat, forgetest.RepoOptions{Private: true})
	repo.Grant(bot, forgetest.Write)
	u := cloneOf(t, repo)
	u.env = append(u.env, "BELAY_IDLE_SECONDS=1")
	u.belay("project", "add", "app", "--repository", u.repo, "--check", "test -f work.txt").want(0)
	u.belayWithInput(bot.Token, "forge", "add", "gitea", "--url", f.URL, "--agent", "dev").want(0, "@"+bot.Login)

	var killing sync.Mutex
	var kills int
	var spared bool
	changes := func(r forgetest.Request) bool { return forgetest.Writes(r) || forgetest.Pushes(r) }
	kill := forgetest.LoseAnswer(func() {
		if server, _ := u.home().Running(); server != nil && syscall.Kill(server.PID, syscall.SIGKILL) == nil {
			kills++
			_ = u.home().AwaitNoServer()
		}
	})
	// The lock is held from a write to its kill, so whoever has seen the write can wait for the kill.
	f.Intercept(changes, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		killing.Lock()
		defer killing.Unlock()
		if spared {
			next.ServeHTTP(w, r)
		} else {
			kill(w, r, next)
		}
	})
	// Any command starts a server that was killed. The forge gives no signal, so the test asks again.
	until := func(what string, done func(issue.Issue) bool) issue.Issue {
		t.Helper()
		for giveUp := time.Now().Add(4 * time.Minute); time.Now().Before(giveUp); time.Sleep(200 * time.Millisecond) {
			if listed := u.belay("issue", "list", "--json"); listed.status == 0 {
				if issues := decode[[]issue.Issue](listed); len(issues) > 0 && done(issues[0]) {
					return issues[0]
				}
			}
		}
		t.Fatalf("gave up waiting for %s: %+v", what, u.belay("issue", "show", "TASK-1"))
		return issue.Issue{}
	}
	var pull *forgetest.Issue
	// Each round ends with the agent's summary, after the attestation of the first.
	round := func(what string, comments int) string {
		t.Helper()
		return *until(what, func(on issue.Issue) bool {
			if on.PullRequest.Number == 0 {
				return false
			}
			pull = repo.Issue(on.PullRequest.Number)
			return len(pull.Comments()) >= comments && repo.Tip("belay/TASK-1") == *on.HeadCommit && len(repo.Checks(*on.HeadCommit)) > 0
		}).HeadCommit
	}

	asked := repo.OpenIssue(pat, "It crashes", "At once.")
	asked.Label(pat, "belay")
	round("the pull request", 1)
	pull.Review(pat, forge.ChangesRequested, "Not yet.", forgetest.Line("work.txt", 1, "Mend this."))
	repo.ReportCI(round("the answer to the review", 2), "test", forge.CheckFailed, "")
	round("the mended CI", 3)
	repo.Push(pat, "main", forgetest.Files{"work.txt": "theirs\n"})
	round("the resolved conflict", 4)
	merge := pull.Merge(pat, forgetest.Squash)
	until("the merge", func(on issue.Issue) bool {
		return on.Merged != nil && on.Merged.Commit == merge && strings.Contains(asked.Comments()[0].Body, "is merged")
	})

	repo.Push(pat, "feature", forgetest.Files{"theirs.txt": "one\n"})
	theirs := repo.OpenPull(pat, repo, "feature", "A feature", "")
	theirs.RequestReview(pat, bot)
	until("the review", func(on issue.Issue) bool { return on.IsReview() && on.Status == "done" && len(theirs.Reviews()) > 0 })
	killing.Lock()
	spared = true
	killing.Unlock()
	u.belay("verify").want(0)
	u.belay("inbox", "--kind", "forge", "--json").want(0, "[]")

	// Git may itself repeat a push whose connection dies. That names the old commit, and so cannot take effect twice.
	sent := map[string]bool{}
	for _, request := range f.Requests(forgetest.Writes) {
		key := fmt.Sprint(request.Method, request.Path, string(request.Body))
		if sent[key] {
			t.Errorf("sent twice: %.300q", key)
		}
		sent[key] = true
	}
	got := fmt.Sprint(len(repo.Pulls()), len(asked.Comments()), len(pull.Comments()), len(pull.Reviews()), len(theirs.Reviews()))
	if want := "2 1 4 2 1"; got != want || kills < 20 {
		t.Errorf("after %d kills, the pull requests, the comments on the issue and the pull request, and the reviews are %s, want %s", kills,
			got, want)
	}
	t.Logf("%d writes, %d kills", len(sent), kills)
}

func TestABackgroundServerStaysWhileAPullRequestIsOpen(t *testing.T) {
	t.Parallel()
	f := forgetest.GitHub(t)
	pat := f.User("pat")
	repo := f.Repo(pat, forgetest.RepoOptions{})
	u := cloneOf(t, repo)
	u.belay("stop").want(0)
	u.env = append(u.env, "BELAY_IDLE_SECONDS=1")
	u.belayWithInput(pat.Token, "forge", "add", "github", "--url", f.URL).want(0)
	u.belay("do", "work", "--pr", "--agent", "dev", "--detach").want(0)
	for range 4 {
		<-f.InterceptOnce(forgetest.Route("GET", "/issues"),
			func(w http.ResponseWriter, r *http.Request, next http.Handler) { next.ServeHTTP(w, r) })
	}
	repo.Issue(1).Merge(pat, forgetest.MergeCommit)
	must(t, u.home().AwaitNoServer())
	u.belay("issue", "list").want(0, "done (merged)")
}
