package github_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/belay/belay/internal/forge"
	"github.com/belay/belay/internal/forge/forgetest"
	"github.com/belay/belay/internal/forge/github"
)

// The suite in package forge covers what GitHub shares with Gitea.

type fixture struct {
	*forgetest.Forge
	owner  *forgetest.User
	repo   *forgetest.Repo
	client forge.Client
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	x := &fixture{Forge: forgetest.GitHub(t)}
	x.owner = x.User("owner")
	x.repo, x.client = x.Repo(x.owner, forgetest.RepoOptions{Private: true}), x.Client(x.owner.Credential())
	return x
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("(-want +got):\n%s", diff)
	}
}

func wantCause(t *testing.T, err error, cause forge.Cause) {
	t.Helper()
	if !forge.Is(err, cause) {
		t.Fatalf("got %#v, want %s", err, cause)
	}
}

func TestNewRefusesWhatCannotWork(t *testing.T) {
	for _, credential := range []forge.Credential{{}, {Token: "secret\n"}, {AppID: "1", PrivateKey: "secret"}, {Token: "secret", AppID: "1"}} {
		_, err := github.New(forge.GitHubURL, credential)
		wantCause(t, err, forge.Unauthorized)
		same(t, strings.Contains(err.Error(), "secret"), false)
	}
	for _, url := range []string{"", "github.com", "ftp://example.com", "https://me:secret@example.com", "https://example.com?a"} {
		_, err := github.New(url, forge.Credential{Token: "token"})
		wantCause(t, err, forge.Refused)
	}
}

func TestAnAppMintsATokenWhenItNeedsOne(t *testing.T) {
	x, ctx := newFixture(t), t.Context()
	app, issue := x.App("belay"), x.repo.OpenIssue(x.owner, "Title", "")
	client, bot := x.Client(app.Credential()), forge.User{Login: app.Login, Bot: true}
	minted := func() int { return len(x.Requests(forgetest.Route(http.MethodPost, "/access_tokens"))) }
	self, err := client.Self(ctx)
	check(t, err)
	same(t, self, bot)
	_, err = client.Repository(ctx, x.repo.Repo)
	wantCause(t, err, forge.NotFound)

	x.repo.Grant(app.User, forgetest.Write)
	var calls sync.WaitGroup
	for range 4 {
		calls.Go(func() {
			if found, err := client.Repository(ctx, x.repo.Repo); !found.CanPush {
				t.Errorf("got %v, %v", found, err)
			}
		})
	}
	calls.Wait()
	comment, err := client.AddComment(ctx, x.repo.Repo, issue.Number, "hello")
	check(t, err)
	same(t, comment.Author, bot)
	_, token, err := client.GitCredential(ctx, x.repo.Repo)
	check(t, err)
	x.repo.Push(&forgetest.User{Login: "app", Token: token}, "work", forgetest.Files{"a": "a"})
	same(t, minted(), 1)
	_, err = client.Fork(ctx, x.repo.Repo)
	wantCause(t, err, forge.Forbidden)

	x.Revoke(app.User)
	x.repo.Grant(app.User, forgetest.Read)
	x.SetTokenLife(5 * time.Minute)
	_, err = client.Repository(ctx, x.repo.Repo)
	wantCause(t, err, forge.Unauthorized)
	for range 2 {
		_, _, err = client.GitCredential(ctx, x.repo.Repo)
		check(t, err)
	}
	same(t, minted(), 3)
	found, err := client.Repository(ctx, x.repo.Repo)
	check(t, err)
	same(t, found.CanPush, false)
}

func TestWhatHasNotChangedIsNotCounted(t *testing.T) {
	x, ctx := newFixture(t), t.Context()
	commit := x.repo.Push(x.owner, "work", forgetest.Files{"a": "a\n"})
	pull := x.repo.OpenPull(x.owner, x.repo, "work", "Title", "")
	pull.Review(x.owner, forge.Commented, "", forgetest.Line("a", 1, "Why?"))
	poll := func() int {
		x.ForgetRequests()
		_, err := x.client.Updated(ctx, x.repo.Repo, time.Time{})
		check(t, err)
		_, err = x.client.Pull(ctx, x.repo.Repo, pull.Number)
		check(t, err)
		_, err = x.client.Reviews(ctx, x.repo.Repo, pull.Number)
		check(t, err)
		_, err = x.client.Checks(ctx, x.repo.Repo, commit)
		check(t, err)
		comments, err := x.client.Comments(ctx, x.repo.Repo, pull.Number, time.Time{})
		check(t, err)
		return len(comments)
	}
	// A full page keeps its ETag when a second page begins.
	for range 100 {
		pull.Comment(x.owner, "hello")
	}
	for _, want := range []int{100, 101} {
		same(t, poll(), want)
		same(t, poll(), want)
		same(t, x.Counted(), 0)
		pull.Comment(x.owner, "hello")
	}
}

func TestWithoutDraftsTheTitleHasAPrefix(t *testing.T) {
	x, ctx := newFixture(t), t.Context()
	x.repo.DisableDrafts()
	x.repo.Push(x.owner, "work", forgetest.Files{"a": "a\n"})
	opened, err := x.client.OpenPull(ctx, x.repo.Repo, forge.PullDraft{
		Text: forge.Text{Title: "Title"}, Head: forge.Branch{Repo: x.repo.Repo, Name: "work"}, Base: "main", Draft: true,
	})
	check(t, err)
	same(t, opened.Draft, true)
	for _, step := range []struct {
		patch forge.PullPatch
		sent  string
		draft bool
	}{
		{forge.PullPatch{Title: new("New")}, `{"title":"WIP: New"}`, true},
		{forge.PullPatch{Draft: new(false)}, `{"title":"New"}`, false},
		{forge.PullPatch{Draft: new(true)}, `{"title":"WIP: New"}`, true},
	} {
		x.ForgetRequests()
		check(t, x.client.EditPull(ctx, x.repo.Repo, opened.Number, step.patch))
		same(t, string(x.Requests(forgetest.Route(http.MethodPatch, ""))[0].Body), step.sent+"\n")
		pull := x.repo.Issue(opened.Number).Pull()
		same(t, pull.Title, "New")
		same(t, pull.Draft, step.draft)
	}
}

func TestChecksComeFromTheActionsAPIIfCheckRunsAreForbidden(t *testing.T) {
	x := newFixture(t)
	commit := x.repo.Tip("main")
	for _, run := range []forgetest.CheckRun{
		{Name: "test", Workflow: 1, Conclusion: "failure", Log: "replaced by the next"},
		{Name: "test", Workflow: 1, Conclusion: "timed_out", Log: "too slow\n"},
		{Name: "test", Workflow: 2, Conclusion: "success"},
		{Name: "deploy", Workflow: 3, Conclusion: "cancelled"},
		{Name: "scan", Conclusion: "failure", Log: "3 findings"},
	} {
		x.repo.AddCheckRun(commit, run)
	}
	results := func() (lines []string) {
		checks, err := x.client.Checks(t.Context(), x.repo.Repo, commit)
		check(t, err)
		for _, one := range checks {
			log, err := x.client.Log(t.Context(), x.repo.Repo, commit, one)
			check(t, err)
			lines = append(lines, fmt.Sprintf("%s %s %q", one.Name, one.State, log))
		}
		return lines
	}
	want := []string{`test failed "too slow\n"`, `test passed ""`, `deploy passed ""`, `scan failed "3 findings"`}
	same(t, results(), want)
	x.Intercept(forgetest.Route(http.MethodGet, "/check-runs.*"), forgetest.Fail(http.StatusForbidden, "Resource not accessible"))
	same(t, results(), want[:3])
}

func TestAReviewThatComesDuringTheListingWaitsForTheNext(t *testing.T) {
	x := newFixture(t)
	x.repo.Push(x.owner, "work", forgetest.Files{"a": "a\n"})
	pull := x.repo.OpenPull(x.owner, x.repo, "work", "Title", "")
	pull.Review(x.owner, forge.Commented, "First")
	x.InterceptOnce(forgetest.API, func(w http.ResponseWriter, r *http.Request, github http.Handler) {
		github.ServeHTTP(w, r)
		pull.Review(x.owner, forge.Commented, "Second", forgetest.Line("a", 0, "On the file"))
	})
	reviews, err := x.client.Reviews(t.Context(), x.repo.Repo, pull.Number)
	check(t, err)
	same(t, []int{len(reviews), len(reviews[0].Lines)}, []int{1, 0})
	same(t, pull.Reviews()[1].Lines[0].Place, forge.Place{Path: "a"})
}

func TestADeletedRevisionIsNotGuessed(t *testing.T) {
	x := newFixture(t)
	issue, at := x.repo.OpenIssue(x.owner, "Title", "Original"), time.Now()
	issue.Edit(x.owner, "", "Edited")
	issue.DeleteRevision(0)
	_, err := x.client.TextAt(t.Context(), x.repo.Repo, issue.Number, at)
	wantCause(t, err, forge.Edited)
}

func TestARateLimitInAGraphQLAnswer(t *testing.T) {
	x := newFixture(t)
	x.InterceptOnce(forgetest.API, func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		fmt.Fprint(w, `{"errors": [{"type": "RATE_LIMITED", "message": "API rate limit exceeded"}]}`)
	})
	_, err := x.client.TextAt(t.Context(), x.repo.Repo, 1, time.Now())
	wantCause(t, err, forge.RateLimited)
	_, err = x.client.Self(t.Context())
	wantCause(t, err, forge.RateLimited)
}

func TestForkWaitsUntilItHasItsBranch(t *testing.T) {
	x := newFixture(t)
	reader, refs := x.User("reader"), forgetest.Route(http.MethodGet, "/git/ref/.*")
	x.repo.Grant(reader, forgetest.Read)
	x.InterceptOnce(refs, forgetest.Fail(http.StatusNotFound, "Not Found"))
	x.InterceptOnce(refs, forgetest.Fail(http.StatusConflict, "Git Repository is empty."))
	_, err := x.Client(reader.Credential()).Fork(t.Context(), x.repo.Repo)
	check(t, err)
	same(t, slices.IndexFunc(x.Requests(refs), func(r forgetest.Request) bool { return r.Status == http.StatusOK }), 2)
}
