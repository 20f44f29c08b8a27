package forge_test

import (
	"context"
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/forge"
	"github.com/belay/belay/internal/forge/forgetest"
	"github.com/belay/belay/internal/home"
	"github.com/belay/belay/internal/route"
	"github.com/belay/belay/internal/server"
	"github.com/belay/belay/internal/testenv"
)

// An hour is 120 polls, which here come faster than by default. The baseline is all the requests, as if none were conditional.
// The first hour is that of a server which has just started, and so has no ETag.
func BenchmarkAHundredQuietPullRequests(b *testing.B) {
	const pulls, pollsInAnHour = 100, 120
	check := func(err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	f := forgetest.GitHub(b)
	pat := f.User("pat")
	repo := f.Repo(pat, forgetest.RepoOptions{})
	config, err := server.ConfigFrom(func(string) string { return "" })
	check(err)
	config.Home, err = home.Open(testenv.TempDir(b))
	check(err)
	config.Addr, config.Log = "127.0.0.1:0", slog.New(slog.DiscardHandler)
	start := func() (*client.Client, func()) {
		s, err := server.Open(b.Context(), config)
		check(err)
		ctx, cancel := context.WithCancel(b.Context())
		stopped := make(chan error)
		go func() { stopped <- s.Run(ctx) }()
		token, err := config.Home.Read(home.OperatorTokenFile)
		check(err)
		return client.New(s.URL(), token), func() { cancel(); check(<-stopped) }
	}
	api, stop := start()
	create := func(path string, body M) string {
		made, err := client.Send(b.Context(), api, route.Post[M, M](path).At(), body)
		check(err)
		return made["id"].(string)
	}
	company := "/api/companies/" + create("/api/companies", M{"name": "Acme"})
	create(company+"/forges", M{"name": "github", "url": f.URL, "credential": pat.Credential()})
	project := create(company+"/projects", M{"name": "App", "repository": repo.Remote(), "pullRequests": true})
	agent := create(company+"/agents", M{"name": "dev", "command": []string{"sh", "-c", `echo "$BELAY_RUN_ID" > "$BELAY_RUN_ID.txt"`}})
	for i := range pulls {
		create(company+"/issues", M{"title": fmt.Sprint("Task ", i), "projectId": project, "assigneeAgentId": agent})
	}
	for i := range pulls {
		var on issue.Issue
		for on.PullRequest == nil || on.PullRequest.Number == 0 {
			time.Sleep(10 * time.Millisecond)
			on, err = client.Call(b.Context(), api, route.AwaitPullRequest.At(fmt.Sprint("ACME-", i+1)))
			check(err)
		}
		repo.ReportCI(*on.HeadCommit, "test", forge.CheckPassed, "")
	}
	polls := func(count int) {
		for f.ForgetRequests(); len(f.Requests(forgetest.Route("GET", "/issues"))) < count; {
			time.Sleep(50 * time.Millisecond)
		}
	}
	config.ForgePoll = 500 * time.Millisecond
	stop()
	_, stop = start()
	polls(10) // to see the last of the changes above
	for b.Loop() {
		stop()
		_, stop = start()
		for _, hour := range []string{"first", "later"} {
			polls(pollsInAnHour)
			b.ReportMetric(float64(f.Counted()), "counted/"+hour+"-hour")
			b.ReportMetric(float64(len(f.Requests(forgetest.API))), "all/"+hour+"-hour")
		}
	}
	stop()
}
