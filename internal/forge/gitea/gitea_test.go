package gitea_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/belay/belay/internal/forge"
	"github.com/belay/belay/internal/forge/forgetest"
	"github.com/belay/belay/internal/forge/gitea"
)

// The suite in package forge covers what Gitea shares with GitHub.

type object = map[string]any

func TestAForgeBelowAPath(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasPrefix(r.URL.Path, "/git/api/v1/") {
			t.Errorf("got a request for %s", r.URL)
		}
		fmt.Fprint(w, `[{"id": 1, "context": "CI", "status": "failure", "description": "Has been cancelled",
			"target_url": "/git/o/r/actions/runs/1/jobs/0"}]`)
	}))
	defer server.Close()
	client, err := gitea.New(server.URL+"/git", forge.Credential{Token: "token"})
	if err != nil {
		t.Fatal(err)
	}
	checks, err := client.Checks(t.Context(), forge.Repo{Owner: "o", Name: "r"}, "abc")
	if len(checks) != 1 || checks[0].State != forge.CheckPassed || checks[0].URL != server.URL+"/git/o/r/actions/runs/1/jobs/0" {
		t.Fatalf("got %v, %v", checks, err)
	}
}

func TestATeamThatOnlyReadsCannotWrite(t *testing.T) {
	t.Parallel()
	f := forgetest.Gitea(t)
	owner, bot, writer, reader := f.User("owner"), f.User("bot"), f.User("writer"), f.User("reader")
	repo := forge.Repo{Owner: owner.Login + "-org", Name: "project"}
	f.GiteaAPI(owner, http.MethodPost, "/orgs", object{"username": repo.Owner}, nil)
	f.GiteaAPI(owner, http.MethodPost, "/orgs/"+repo.Owner+"/repos", object{"name": repo.Name, "private": true}, nil)
	addTeam := func(name, access string, members ...*forgetest.User) {
		var team struct{ ID int64 }
		f.GiteaAPI(owner, http.MethodPost, "/orgs/"+repo.Owner+"/teams", object{
			"name": name, "includes_all_repositories": true, "permission": "read",
			"units_map": object{"repo.code": access, "repo.issues": "write", "repo.pulls": access, "repo.wiki": "read"},
		}, &team)
		for _, member := range members {
			f.GiteaAPI(owner, http.MethodPut, fmt.Sprintf("/teams/%d/members/%s", team.ID, member.Login), nil, nil)
		}
	}
	client := f.Client(bot.Credential())
	want := func(user *forgetest.User, want, known bool) {
		t.Helper()
		got, err := client.CanWrite(t.Context(), repo, user.Login)
		if got != want || known && err != nil || !known && !forge.Is(err, forge.Forbidden) {
			t.Errorf("%s: got %v, %v", user.Login, got, err)
		}
	}
	addTeam("writers", "write", bot, writer)
	want(owner, true, true)
	want(writer, true, true)
	want(reader, false, true)

	addTeam("readers", "read", reader)
	want(owner, true, true)
	want(writer, true, true)
	want(reader, false, true)

	collaborator := f.User("collaborator")
	grant := func(user *forgetest.User, access string) {
		f.GiteaAPI(owner, http.MethodPut, "/repos/"+repo.String()+"/collaborators/"+user.Login, object{"permission": access}, nil)
	}
	grant(collaborator, "write")
	want(collaborator, false, false)
	grant(bot, "admin")
	want(collaborator, true, true)
	want(reader, false, true)

	other := f.User("other")
	addTeam("others", "write", other)
	want(other, false, false)
	want(reader, false, false)
}

func TestAJobsLogInAPrivateRepository(t *testing.T) {
	t.Parallel()
	f := forgetest.Gitea(t)
	owner, bot := f.User("owner"), f.User("bot")
	repo := f.Repo(owner, forgetest.RepoOptions{Private: true})
	repo.Grant(bot, forgetest.Admin)
	repo.ReportCI(repo.Tip("main"), "test", forge.CheckFailed, "it broke\n")
	// This is the status that Gitea itself has made for the job.
	commit := repo.Tip(forgetest.CIBranch)
	check := repo.Checks(commit)[0]
	if check.Name != "CI / test (push)" || check.State != forge.CheckFailed {
		t.Fatalf("got %+v", check)
	}
	if log, err := f.Client(owner.Credential()).Log(t.Context(), repo.Repo, commit, check); log != "it broke\n" {
		t.Errorf("the owner got %q, %v", log, err)
	}
	if log, err := f.Client(bot.Credential()).Log(t.Context(), repo.Repo, commit, check); !forge.Is(err, forge.Forbidden) {
		t.Errorf("a collaborator got %q, %v", log, err)
	}
}

func TestWhatAnInterruptedReviewLeftIsNotDoubled(t *testing.T) {
	t.Parallel()
	f := forgetest.Gitea(t)
	owner := f.User("owner")
	repo := f.Repo(owner, forgetest.RepoOptions{})
	repo.Push(owner, "work", forgetest.Files{"a": "a\nb\n"})
	pull := repo.OpenPull(owner, repo, "work", "Title", "")
	draft := forge.ReviewDraft{Lines: []forge.LineComment{forgetest.Line("a", 1, "First"), forgetest.Line("a", 2, "Second")}}
	pull.StartReview(owner, draft.Lines[0])
	_, err := f.Client(owner.Credential()).AddReview(t.Context(), repo.Repo, pull.Number, draft)
	if reviews := pull.Reviews(); err != nil || len(reviews) != 1 || len(reviews[0].Lines) != 2 {
		t.Fatalf("got %v, %v", reviews, err)
	}
}

func TestARealWebhookIsSignedAsTheTestForgeSignsOne(t *testing.T) {
	t.Parallel()
	f := forgetest.Gitea(t)
	owner := f.User("owner")
	repo := f.Repo(owner, forgetest.RepoOptions{})
	issue, delivered := repo.OpenIssue(owner, "Title", ""), make(chan struct{})
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		defer close(delivered)
		body, _ := io.ReadAll(r.Body)
		for name, want := range f.SignWebhook("issue_comment", "secret", body) {
			if got := r.Header.Get(name); got == "" || !strings.HasSuffix(name, "-Delivery") && got != want[0] {
				t.Errorf("%s is %q, want %q", name, got, want)
			}
		}
	}))
	defer receiver.Close()
	repo.AddWebhook(receiver.URL, "secret")
	issue.Comment(owner, "hello")
	<-delivered
}

func TestAnEmptyAnswerIsNotAClosedPullRequest(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "null") }))
	defer server.Close()
	client, err := gitea.New(server.URL, forge.Credential{Token: "token"})
	if err != nil {
		t.Fatal(err)
	}
	repo := forge.Repo{Owner: "o", Name: "r"}
	if pull, err := client.Pull(t.Context(), repo, 1); !forge.Is(err, forge.Unavailable) {
		t.Errorf("reading gives %+v, %v", pull, err)
	}
	if pull, err := client.OpenPull(t.Context(), repo, forge.PullDraft{}); !forge.Is(err, forge.Unavailable) {
		t.Errorf("opening gives %+v, %v", pull, err)
	}
}
