package forge_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/internal/forge"
	"github.com/belay/belay/internal/forge/forgetest"
)

// writes are a call of each method that changes something, for a fixture whose pull request is number 1.
func writes(ctx context.Context, x *fixture, commit string, comment int64, line forge.LineComment) map[string]func() error {
	c, repo := x.client, x.repo.Repo
	draft := forge.PullDraft{Text: forge.Text{Title: "Title"}, Head: forge.Branch{Repo: repo, Name: "second"}, Base: "main"}
	return map[string]func() error{
		"Fork":        func() error { return errOf(c.Fork(ctx, repo)) },
		"AddComment":  func() error { return errOf(c.AddComment(ctx, repo, 1, "added")) },
		"EditComment": func() error { return c.EditComment(ctx, repo, comment, "edited") },
		"OpenPull":    func() error { return errOf(c.OpenPull(ctx, repo, draft)) },
		"EditPull":    func() error { return c.EditPull(ctx, repo, 1, forge.PullPatch{Draft: new(true)}) },
		"AddReview":   func() error { return errOf(c.AddReview(ctx, repo, 1, forge.ReviewDraft{Body: "reviewed"})) },
		"Reply":       func() error { return c.Reply(ctx, repo, 1, line, "replied") },
		"SetStatus": func() error {
			return c.SetStatus(ctx, repo, commit, forge.Check{Name: "belay", State: forge.CheckPassed})
		},
	}
}

// wantAllToFail calls each method that asks the forge about the repository.
func wantAllToFail(t *testing.T, x *fixture, cause forge.Cause) {
	t.Helper()
	ctx, c, repo, commit := t.Context(), x.client, x.repo.Repo, strings.Repeat("a", 40)
	failures := map[string]error{
		"Repository": errOf(c.Repository(ctx, repo)),
		"CanWrite":   errOf(c.CanWrite(ctx, repo, x.owner.Login)),
		"BranchTip":  errOf(c.BranchTip(ctx, repo, "main")),
		"Updated":    errOf(c.Updated(ctx, repo, time.Time{})),
		"Issue":      errOf(c.Issue(ctx, repo, 1)),
		"TextAt":     errOf(c.TextAt(ctx, repo, 1, time.Now())),
		"Events":     errOf(c.Events(ctx, repo, 1)),
		"Comments":   errOf(c.Comments(ctx, repo, 1, time.Time{})),
		"Pull":       errOf(c.Pull(ctx, repo, 1)),
		"FindPull":   errOf(c.FindPull(ctx, repo, forge.Branch{Repo: repo, Name: branch}, "main")),
		"Diff":       errOf(c.Diff(ctx, repo, 1)),
		"Reviews":    errOf(c.Reviews(ctx, repo, 1)),
		"Checks":     errOf(c.Checks(ctx, repo, commit)),
	}
	for name, write := range writes(ctx, x, commit, 1, forge.LineComment{ID: 1}) {
		failures[name] = write()
	}
	for name, err := range failures {
		t.Run(name, func(t *testing.T) {
			if message := wantCause(t, err, cause, "").Message; strings.Contains(message, x.bot.Token) || strings.Contains(message, "\n") {
				t.Errorf("the message is %q", message)
			}
		})
	}
}

func TestARevokedToken(t *testing.T) {
	onEach(t, func(t *testing.T, x *fixture) {
		must(x.client.Repository(t.Context(), x.repo.Repo)).in(t)
		x.Revoke(x.bot)
		wantCause(t, errOf(x.client.Self(t.Context())), forge.Unauthorized, "401")
		wantAllToFail(t, x, forge.Unauthorized)
	})
}

func TestADeletedRepository(t *testing.T) {
	onEach(t, func(t *testing.T, x *fixture) {
		must(x.client.Repository(t.Context(), x.repo.Repo)).in(t)
		x.repo.Delete()
		wantAllToFail(t, x, forge.NotFound)
	})
}

func TestAFailingForge(t *testing.T) {
	onEach(t, func(t *testing.T, x *fixture) {
		x.Intercept(forgetest.Any, forgetest.Fail(http.StatusInternalServerError, "no\n"+x.bot.Token))
		wantAllToFail(t, x, forge.Unavailable)
		x.Intercept(forgetest.API, func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { fmt.Fprint(w, "<html>Sign in</html>") })
		wantCause(t, errOf(x.client.Self(t.Context())), forge.Unavailable, "check the forge's URL")
	})
}

func TestNothingIsSentDuringARateLimit(t *testing.T) {
	onEach(t, func(t *testing.T, x *fixture) {
		reset := time.Now().Add(time.Hour).Truncate(time.Second)
		x.InterceptOnce(forgetest.API, forgetest.RateLimit(reset))
		same(t, wantCause(t, errOf(x.client.Self(t.Context())), forge.RateLimited, "rate limit exceeded").RetryAt, reset)
		wantAllToFail(t, x, forge.RateLimited)
		same(t, len(x.Requests(forgetest.Any)), 1)

		client := x.Client(x.bot.Credential())
		x.InterceptOnce(forgetest.API, forgetest.RetryAfter(1))
		time.Sleep(time.Until(wantCause(t, errOf(client.Self(t.Context())), forge.RateLimited, "secondary").RetryAt))
		must(client.Self(t.Context())).in(t)
	})
}

func TestAWriteWhoseAnswerIsLostIsNotSentAgain(t *testing.T) {
	onEach(t, func(t *testing.T, x *fixture) {
		pull, commit := x.openPull(), x.repo.Push(x.bot, "second", forgetest.Files{"b": "b"})
		pull.Review(x.owner, forge.Commented, "", forgetest.Line("a.txt", 2, "Why?"))
		for name, write := range writes(t.Context(), x, commit, pull.Comment(x.bot, "first"), pull.Reviews()[0].Lines[0]) {
			t.Run(name, func(t *testing.T) {
				must(x.client.Self(t.Context())).in(t) // net/http repeats only on a connection that it has used before
				x.ForgetRequests()
				lost := x.InterceptOnce(forgetest.Writes, forgetest.LoseAnswer(nil))
				wantCause(t, write(), forge.Unavailable, "no answer")
				<-lost
				same(t, len(x.Requests(forgetest.Writes)), 1)
			})
		}
		same(t, []int{len(pull.Comments()), len(pull.Reviews()), len(x.repo.Pulls()), len(x.repo.Checks(commit))}, []int{2, 3, 2, 1})
		same(t, pull.Pull().Draft, true)
	})
}

func TestTheCredentialStaysOnTheForge(t *testing.T) {
	onEach(t, func(t *testing.T, x *fixture) {
		elsewhere := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Authorization") != "" || r.URL.Path != "/diff" {
				t.Errorf("another server got %s %s with %v", r.Method, r.URL, r.Header)
			}
			fmt.Fprint(w, "diff\n")
		}))
		defer elsewhere.Close()
		redirectTo := func(path string) forgetest.Interceptor {
			return func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
				http.Redirect(w, r, elsewhere.URL+path, http.StatusTemporaryRedirect)
			}
		}
		stop := x.Intercept(forgetest.Any, redirectTo("/api"))
		wantCause(t, errOf(x.client.Self(t.Context())), forge.Refused, "redirected")
		wantCause(t, errOf(x.client.AddComment(t.Context(), x.repo.Repo, 1, "hello")), forge.Refused, "redirected")
		stop()
		x.InterceptOnce(forgetest.Any, redirectTo("/diff"))
		same(t, must(x.client.Diff(t.Context(), x.repo.Repo, 1)).in(t), "diff\n")

		x.InterceptOnce(forgetest.Any, func(w http.ResponseWriter, r *http.Request, forge http.Handler) {
			w.Header().Set("Link", fmt.Sprintf(`<%s/api?page=2>; rel="next"`, elsewhere.URL))
			forge.ServeHTTP(w, r)
		})
		must(x.client.Updated(t.Context(), x.repo.Repo, time.Time{})).in(t)
	})
}
