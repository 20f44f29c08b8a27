package forge_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/belay/belay/internal/forge"
)

func states(checks []forge.Check) (lines []string) {
	for _, check := range checks {
		lines = append(lines, check.Name+" "+string(check.State))
	}
	return lines
}

func TestChecksGivesTheNewestOfEach(t *testing.T) {
	onEach(t, func(t *testing.T, x *fixture) {
		ctx, repo, commit := t.Context(), x.repo.Repo, x.repo.Tip("main")
		same(t, must(x.client.Checks(ctx, repo, commit)).in(t), nil)
		x.repo.ReportCI(commit, "lint", forge.CheckFailed, "")
		x.repo.ReportCI(commit, "lint", forge.CheckPassed, "")
		x.repo.ReportCI(commit, "slow", forge.CheckPending, "")
		x.repo.ReportCI(commit, "test", forge.CheckFailed, "bad\n\x1b[31mFAIL\x1b[0m\n##[error]exit 1\nCleaning up\n")

		elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a status's URL was fetched") }))
		defer elsewhere.Close()
		status := forge.Check{Name: "belay", Description: strings.Repeat("é", forge.MaxDescriptionRunes), URL: elsewhere.URL}
		for _, status.State = range []forge.CheckState{forge.CheckPending, forge.CheckPassed, forge.CheckFailed} {
			check(t, x.client.SetStatus(ctx, repo, commit, status))
			same(t, must(x.client.Checks(ctx, repo, commit)).in(t)[3], status)
		}
		checks := must(x.client.Checks(ctx, repo, commit)).in(t)
		same(t, states(checks), []string{"lint passed", "slow pending", "test failed", "belay failed"})
		same(t, must(x.client.Log(ctx, repo, commit, checks[2])).in(t), "bad\nFAIL\n##[error]exit 1\n")
		same(t, must(x.client.Log(ctx, repo, commit, checks[0])).in(t), "")
		same(t, must(x.client.Log(ctx, repo, commit, checks[3])).in(t), "")
	})
}

func TestChecksIsWholeAcrossPages(t *testing.T) {
	onEach(t, func(t *testing.T, x *fixture) {
		commit := x.repo.Tip("main")
		for i := range 101 {
			check(t, x.client.SetStatus(t.Context(), x.repo.Repo, commit, forge.Check{Name: fmt.Sprint(i), State: forge.CheckPassed}))
		}
		same(t, len(must(x.client.Checks(t.Context(), x.repo.Repo, commit)).in(t)), 101)
	})
}
