package forgetest_test

import (
	"strings"
	"testing"

	"github.com/belay/belay/internal/forge"
	"github.com/belay/belay/internal/forge/forgetest"
)

func TestALostAnswerHasItsEffectAndALostRequestHasNone(t *testing.T) {
	f := forgetest.GitHub(t)
	owner := f.User("owner")
	repo := f.Repo(owner, forgetest.RepoOptions{})
	issue, client, seen := repo.OpenIssue(owner, "Title", ""), f.Client(owner.Credential()), 0
	for _, lose := range []forgetest.Interceptor{forgetest.LoseRequest, forgetest.LoseAnswer(func() { seen = len(issue.Comments()) })} {
		lost := f.InterceptOnce(forgetest.Writes, lose)
		if _, err := client.AddComment(t.Context(), repo.Repo, issue.Number, "hello"); !forge.Is(err, forge.Unavailable) {
			t.Fatal(err)
		}
		<-lost
	}
	if requests := f.Requests(forgetest.Any); seen != 1 || len(requests) != 2 {
		t.Errorf("got %d comments from %v", seen, requests)
	}
}

func TestAWebhookNamesItsRepositoryAndIsSigned(t *testing.T) {
	f := forgetest.GitHub(t)
	owner := f.User("owner")
	repo := f.Repo(owner, forgetest.RepoOptions{})
	_, body := repo.OpenIssue(owner, "Title", "").Webhook("issues", "opened", owner, "secret")
	if !strings.Contains(string(body), `"full_name":"`+repo.String()+`"`) {
		t.Errorf("got %s", body)
	}
	// This is the second test case of RFC 4231.
	const want = "sha256=5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843"
	if got := f.SignWebhook("ping", "Jefe", []byte("what do ya want for nothing?")).Get("X-Hub-Signature-256"); got != want {
		t.Errorf("got %s", got)
	}
}
