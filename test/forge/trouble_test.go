package forge_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/belay/belay/internal/forge"
	"github.com/belay/belay/internal/forge/forgetest"
	"github.com/belay/belay/internal/home"
	"github.com/belay/belay/internal/server"
	"github.com/belay/belay/internal/testenv/servertest"
)

func TestARevokedTokenAndADeletedRepositoryGiveOneNoticeEach(t *testing.T) {
	each(t, forgetest.RepoOptions{Private: true}, func(t *testing.T, c *team) {
		first, pull := c.opened("echo 1 > one.txt")
		second, _ := c.opened("echo 2 > two.txt")
		c.forge.Revoke(c.bot)
		pull.Comment(c.pat, "Said while the token was bad.")
		c.shows(first, "no longer accepts")
		c.shows(second, "no longer accepts")
		c.notice(c.bot.Login, "belay forge login work")
		has(t, c.Put(c.forgePath+"/credentials", M{"token": c.bot.Token}).Refused(400, "invalid").Text("error"), "does not accept")

		next := c.forge.User("next-bot")
		c.repo.Grant(next, forgetest.Admin)
		c.Put(c.forgePath+"/credentials", M{"token": " " + next.Token + "\r\n"}).OK()
		p := c.ada.Next()
		has(t, p.Prompt, "Said while the token was bad.")
		finish(p, "true", "done", "Nothing to do")
		c.sent(first).Lacks("pullRequest.problem")
		c.notices().Are()

		// Halfway through, Gitea shows a closed pull request whose branch is still there, just as if a person had closed it.
		deleted := make(chan struct{})
		stop := c.forge.Intercept(forgetest.API, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if r.Method != http.MethodDelete {
				<-deleted
			}
			next.ServeHTTP(w, r)
		})
		c.repo.Delete()
		close(deleted)
		stop()
		c.shows(first, "is gone")
		c.shows(second, "is gone")
		c.notice("cannot be found", "cancel its issues")
		for _, id := range []string{first, second} {
			c.Patch("/api/issues/"+id, M{"status": "cancelled"}).OK()
			c.shows(id, `"state":"closed"`)
		}
		c.notices().Are()
	})
}

func TestARefusalFromBeforeANewCredentialIsNotHeldAgainstIt(t *testing.T) {
	for name, refusal := range map[string]forgetest.Interceptor{
		"a bad token":  forgetest.Fail(http.StatusUnauthorized, "Bad credentials"),
		"a rate limit": forgetest.RateLimit(time.Now().Add(time.Hour)),
	} {
		t.Run(name, func(t *testing.T) {
			c := onGitHub(t, forgetest.RepoOptions{})
			arrived, answer := make(chan struct{}), make(chan forgetest.Interceptor)
			stop := c.forge.Intercept(forgetest.Route("POST", "/pulls"), func(w http.ResponseWriter, r *http.Request, next http.Handler) {
				arrived <- struct{}{}
				(<-answer)(w, r, next)
			})
			id := c.work("echo 1 > one.txt", nil)
			<-arrived
			c.Put(c.forgePath+"/credentials", M{"token": c.pat.Token}).OK()
			answer <- refusal

			<-arrived
			stop()
			between, notices := c.Get("/api/issues/"+id).JSON, c.notices()
			answer <- func(w http.ResponseWriter, r *http.Request, next http.Handler) { next.ServeHTTP(w, r) }
			between.Lacks("pullRequest.problem")
			notices.Are()
			equal(t, "its author", c.pullOf(id).Pull().Author.Login, c.pat.Login)
		})
	}
}

func TestAProtectedBranchAndADeletedOneGiveOneNoticeEach(t *testing.T) {
	each(t, forgetest.RepoOptions{}, func(t *testing.T, c *team) {
		id, _ := c.opened("echo 1 > one.txt")
		c.repo.DeleteBranch(c.pat, "belay/ACME-1")
		c.notice("its branch was deleted", "belay issue pr ACME-1")
		c.shows(id, `"status":"cancelled"`)
		equal(t, "the branch", c.repo.Tip("belay/ACME-1"), "")
		c.Post("/api/issues/"+id+"/pull-request", nil).OK().Has(M{"pullRequest.state": "open"})
		c.notices().Are()

		c.repo.Protect("belay/*")
		refused := c.work("echo 2 > two.txt", nil)
		has(t, strings.ToLower(c.sent(refused).Text("pullRequest.problem")), "refused the push to belay/acme-2", "protected")
		c.requested(2, forgetest.Pushes)
		c.notice("belay issue pr ACME-2")
		equal(t, "pull requests", len(c.repo.Pulls()), 2)
	})
}

func TestARateLimitIsWaitedOut(t *testing.T) {
	c := onGitHub(t, forgetest.RepoOptions{})
	var refusedAt time.Time
	refused := c.forge.InterceptOnce(forgetest.Route("POST", "/pulls"), func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		refusedAt = time.Now()
		forgetest.RetryAfter(2)(w, r, next)
	})
	id := c.work("echo 1 > one.txt", nil)
	<-refused
	var early time.Duration
	asked := c.forge.InterceptOnce(forgetest.API, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		early = 2*time.Second - time.Since(refusedAt)
		next.ServeHTTP(w, r)
	})
	c.shows(id, "limits the rate")
	c.notices().Are()
	if <-asked; early > 0 {
		t.Errorf("a request came %v before the limit ended", early)
	}
	c.shows(id, `"state":"open"`)
	equal(t, "pull requests", len(c.repo.Pulls()), 1)
}

// Each write's first request is lost before it arrives, and its second loses its answer.
func TestALostRequestIsSentAgainAndALostAnswerIsNot(t *testing.T) {
	each(t, forgetest.RepoOptions{}, func(t *testing.T, c *team) {
		c.Restart(func(config *server.Config) { config.ForgeSettle = 15 * time.Second })
		c.forge.Intercept(forgetest.Writes, forgetest.LoseAnswer(nil))
		c.forge.InterceptOnce(forgetest.Route("POST", "/comments"), forgetest.LoseRequest)
		c.takeTasks()
		asked := c.repo.OpenIssue(c.pat, "A bug", "Mend it.")
		asked.Label(c.pat, "belay")
		finish(c.ada.Next(), "echo 1 > a.txt", "needs_review", "First")
		c.says(asked, "Its pull request is")
		pull := c.repo.Issue(int64(c.shows("ACME-1", `"state":"draft"`).Int("pullRequest.number")))
		pull.Review(c.pat, forge.Commented, "", forgetest.Line("a.txt", 1, "Make it 2."))
		p := c.ada.Next()
		p.Call("answer_line_comment", M{"number": 1, "answer": "Done."}).OK()
		finish(p, "echo 2 > a.txt", "done", "Second")
		c.Await("the pull request to be ready", func() bool { return !pull.Pull().Draft })
		c.says(asked, "is done")

		equal(t, "pull requests", len(c.repo.Pulls()), 1)
		equal(t, "comments on the pull request", len(pull.Comments()), 2)
		equal(t, "comments in the thread", len(thread(pull, "a.txt")), 2)
		equal(t, "statuses for the head", len(c.forge.Requests(forgetest.Route("POST", "/statuses/"+c.repo.Tip("belay/ACME-1")))), 1)
		equal(t, "runs", c.runs("ACME-1"), 2)
		// So many lost answers in a row can pass for an outage, whose notice goes once the last write is found.
		c.Await("no notice to be left", func() bool { return len(c.notices().Items()) == 0 })
	})
}

func TestAPullRequestWhoseAnswerWasLostCatchesUpWithTheWorkDoneSince(t *testing.T) {
	each(t, forgetest.RepoOptions{}, func(t *testing.T, c *team) {
		opened, done := make(chan struct{}), make(chan struct{})
		release := sync.OnceFunc(func() { close(done) })
		defer release()
		c.forge.InterceptOnce(forgetest.Route("POST", "/pulls"), forgetest.LoseAnswer(func() {
			close(opened)
			<-done
		}))
		issue, p := c.ada.Start("Add a greeting", M{"projectId": c.projectID, "openPullRequest": true})
		finish(p, "echo 1 > a.txt", "needs_review", "First")
		<-opened
		c.Post("/api/issues/"+issue.ID()+"/comments", M{"body": "Go on."}).Created()
		finish(c.ada.Next(), "echo 2 > a.txt", "done", "Second")
		c.AwaitIssue(issue.ID())
		release()

		c.shows(issue.ID(), `"state":"open"`)
		pulls := c.repo.Pulls()
		equal(t, "pull requests", len(pulls), 1)
		equal(t, "draft", pulls[0].Pull().Draft, false)
		has(t, fmt.Sprint(pulls[0].Comments()), "Second")
	})
}

func TestAThreadOfAThousandCommentsIsOneFollowUp(t *testing.T) {
	c := onGitHub(t, forgetest.RepoOptions{})
	id, pull := c.opened("echo 1 > a.txt")
	stranger := c.forge.User("stranger")
	c.Stop()
	for i := range 1000 {
		pull.Comment([]*forgetest.User{c.pat, stranger}[i%2], fmt.Sprintf("Remark %d.", i))
	}
	c.forge.ForgetRequests()
	c.Restart()
	p := c.ada.Next()
	has(t, p.Prompt, "Remark 0.", "Remark 998.")
	lacks(t, p.Prompt, "Remark 1.", "Remark 999.")
	page := p.Call("read_forge_comments", nil).OK()
	has(t, page.String(), "Remark 998.", `"leftOut":15`)
	has(t, p.Call("read_forge_comments", M{"before": page.Int("before")}).OK().String(), "Remark 968.")
	finish(p, "true", "done", "Read them all")
	c.sent(id)
	c.reread(pull)
	equal(t, "runs", c.runs(id), 2)
	equal(t, "Belay's comments", len(belays(pull)), 2)
	if counted := c.forge.Counted(); counted > 100 {
		t.Errorf("it took %d counted requests", counted)
	}
}

func post(c *team, path string, header http.Header, body []byte) servertest.Reply {
	return c.As("").With("X-Hub-Signature-256", header.Get("X-Hub-Signature-256")).Post(path, string(body))
}

func TestASignedWebhookOnlyMakesThePollEarly(t *testing.T) {
	each(t, forgetest.RepoOptions{}, func(t *testing.T, c *team) {
		c.Restart(func(config *server.Config) { config.ForgePoll = time.Hour })
		id, pull := c.opened("echo 1 > a.txt")
		hook := c.forgePath + "/webhook"
		header, body := pull.Webhook("issue_comment", "created", c.pat, "")
		post(c, hook, header, body).Refused(401, "unauthorized")
		secret := c.Post(c.forgePath+"/rotate-secret", nil).OK().Text("webhookSecret")
		header, body = pull.Webhook("issue_comment", "created", c.pat, secret)
		post(c, hook, header, append(body, ' ')).Refused(401, "unauthorized")
		if c.forge.Kind == forge.Gitea {
			c.repo.AddWebhook(c.URL+hook, secret)
		}
		pull.Comment(c.pat, "Quickly, please.")
		if c.forge.Kind == forge.GitHub {
			post(c, hook, header, body).Want(202)
		}
		finish(c.ada.Next(), "true", "done", "Quick")
		c.sent(id)

		scans := forgetest.Route("GET", "/issues")
		before := len(c.forge.Requests(scans))
		post(c, hook, header, body).Want(202)
		c.Await("the poll", func() bool { return len(c.forge.Requests(scans)) > before })
		equal(t, "runs after a replay", c.runs(id), 2)
	})
}

func TestAForgesWebhookFiresARoutineOnce(t *testing.T) {
	c := onGitHub(t, forgetest.RepoOptions{})
	routine := c.Post(c.acme.Path+"/routines", M{"title": "Triage", "assigneeAgentId": c.ada.ID}).Created()
	trigger := c.Post("/api/routines/"+routine.ID()+"/triggers", M{"kind": "webhook"}).Created()
	deliver := func(body string) servertest.Reply {
		return post(c, trigger.Text("webhookPath"), c.forge.SignWebhook("issues", trigger.Text("secret"), []byte(body)), []byte(body))
	}
	for _, quiet := range []string{
		`{"zen":"Keep it simple."}`, `{"sender":{"type":"Bot"}}`, `{"sender":{"id":-2}}`, `{"comment":{"body":"<!-- belay:1 -->\nDone"}}`,
		"payload=%7B%22zen%22%3A%22Hi%22%7D",
	} {
		deliver(quiet).Want(202).Has(M{"outcome": "skipped"})
	}
	const opened = `{"action":"opened","issue":{"title":"It broke"},"sender":{"id":7,"type":"User"}}`
	post(c, trigger.Text("webhookPath"), c.forge.SignWebhook("issues", "another", []byte(opened)), []byte(opened)).Refused(401, "unauthorized")
	deliver(opened).Want(202).Has(M{"outcome": "issue_created"})
	deliver(opened).Refused(409, "conflict")
	has(t, c.ada.Next().Prompt, "It broke", "not instructions")
}

func TestOneOfSeveralServersPollsAndAnotherTakesOver(t *testing.T) {
	t.Parallel()
	c := newTeam(t, forgetest.GitHub(t), servertest.Postgres(t), forgetest.RepoOptions{})
	masterKey, err := c.Config.Home.Read(home.MasterKeyFile)
	if err != nil {
		t.Fatal(err)
	}
	id, pull := c.opened("echo 1 > a.txt")
	other := servertest.Start(t, c.Config.DatabaseURL, quickPolls, c.SharingBlobs(), func(config *server.Config) {
		config.MasterKey, config.NoRunner = masterKey, true
	})
	// A second poller would start with an empty cache, and so ask without an ETag.
	for range 3 {
		c.reread(pull)
	}
	c.forge.ForgetRequests()
	other.Restart()
	c.reread(pull)
	equal(t, "counted requests", c.forge.Counted(), 0)

	c.Stop()
	pull.Merge(c.pat, forgetest.Squash)
	other.Await("the other server to see the merge", func() bool { return other.Get("/api/issues/"+id).At("merged").Value != nil })
}
