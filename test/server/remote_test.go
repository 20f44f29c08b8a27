package server_test

import (
	"database/sql"
	"fmt"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/home"
	"github.com/belay/belay/internal/runner"
	"github.com/belay/belay/internal/server"
	"github.com/belay/belay/internal/testenv"
	"github.com/belay/belay/internal/testenv/servertest"
	"github.com/belay/belay/internal/wire"
)

func labelled(labels map[string]string) func(*runner.Config) {
	return func(config *runner.Config) { config.Host.Labels = labels }
}

func (c fixture) ranOn(p *servertest.Puppet, r *servertest.Runner) {
	c.t.Helper()
	if home, _ := filepath.EvalSymlinks(r.Home); !strings.HasPrefix(p.Env["HOME"], home+"/") {
		c.t.Fatalf("the run's home is %s, not under %s", p.Env["HOME"], home)
	}
}

func (c fixture) waitingFor(issue servertest.JSON) string {
	c.t.Helper()
	c.Await("a run", func() bool { return len(c.runs(issue).Items()) > 0 })
	return c.Get("/api/runs/" + c.runs(issue).Text("0.id")).OK().Has(M{"status": "queued"}).Text("waitingFor")
}

func TestARunThatNoRunnerFitsIsInTheInboxUntilItStartsOrEnds(t *testing.T) {
	eachFixture(t, func(_ *testing.T, c fixture) {
		issue := c.ada.Assign("Work", nil)
		c.Await("the notice", func() bool { return len(c.acme.List("inbox?kind=no_runner").Items()) == 1 })
		c.Post("/api/runs/"+c.runs(issue).Text("0.id")+"/cancel", nil).OK()
		c.acme.List("inbox").Are()
	}, withoutLocalRunner, func(config *server.Config) { config.Lease = time.Second })
}

func TestWorkLeftOnAnotherRunnerStaysInTheInbox(t *testing.T) {
	eachFixture(t, func(t *testing.T, c fixture) {
		first, repo := c.acme.Runner("first", nil), servertest.NewRepository(t)
		issue, p := c.ada.Start("Work", M{"projectId": c.acme.Project("Wall", M{"repository": repo.Dir}).ID()})
		p.Must("echo left >left.txt")
		repo.Git("switch", "--quiet", "--create", "belay/ACME-1")
		p.Exit(0)
		c.settles(issue, "in_review", "succeeded")
		first.Stop()
		repo.Git("switch", "--quiet", "main")
		c.acme.Runner("second", nil)
		c.comment(issue, "Again", "resume")
		c.ada.Next().Exit(0)
		c.settles(issue, "done", "succeeded", "succeeded")
		c.mentions(c.acme.List("inbox").String(), "went on without work", "on the runner first")
	}, withoutLocalRunner)
}

func TestACopyOfARunnersHomeTurnsTheOlderOneAwayAndWaitsForItsLease(t *testing.T) {
	eachFixture(t, func(t *testing.T, c fixture) {
		original := c.acme.Runner("original", func(config *runner.Config) { config.Host.HostID = "copied" })
		issue, _ := c.ada.Start("Work", nil)
		link, err := wire.Dial(t.Context(), c.URL, original.Token)
		if err != nil {
			t.Fatal(err)
		}
		clone := &fakeRunner{t: t, peer: wire.NewPeer(link)}
		go func() { _ = clone.peer.Serve(t.Context(), func(wire.Message) {}) }()
		original.Cut()
		clone.call(wire.Message{Hello: &wire.Hello{Version: wire.Version, Host: wire.Host{HostID: "copied"}, Instance: "clone"}})
		original.Point(c.URL)
		if err := original.Ended(); !fault.Is(err, fault.Conflict) {
			t.Errorf("the original ended with %v", err)
		}
		c.runs(issue).Pluck("status").Are("running")
	}, withoutLocalRunner)
}

func TestRemoteRunnerFetchesItsBundlesAndDeliversFromAGitURL(t *testing.T) {
	eachFixture(t, func(t *testing.T, c fixture) {
		remote, repo := c.acme.Runner("far", nil), servertest.NewRepository(t)
		large := strings.Repeat("0123456789abcdef", wire.FileChunkBytes/8)
		c.Put("/api/agents/"+c.ada.ID+"/instructions", M{"files": M{"AGENTS.md": "Climb on", "large.md": large, "empty.md": ""}}).OK()
		issue, p := c.ada.Start("Work", M{"projectId": c.acme.Project("Wall", M{"repository": "file://" + repo.Dir}).ID()})
		c.ranOn(p, remote)
		c.mentions(p.Must(`cat "$BELAY_INSTRUCTIONS"; wc -c <"$(dirname "$BELAY_INSTRUCTIONS")/large.md"; echo report >report.txt`),
			fmt.Sprint("Climb on", len(large)))
		p.Call("register_deliverable", M{"path": "report.txt", "title": "Report"}).OK()
		p.API.Get("/api/issues/ACME-1").OK()
		c.Get("/api/runners/" + remote.ID).OK().At("hosts.0").Has(M{"hostname": "far", "status": "online", "liveRuns": 1})
		p.Exit(0)
		c.settles(issue, "done", "succeeded").At("0").Has(M{"delivery": "pushed"})
		c.mentions(repo.Git("show", "belay/ACME-1:report.txt"), "report")
		remote.Stop()
		if left, _ := filepath.Glob(filepath.Join(remote.Home, "outbox", "*", "*")); len(left) > 0 {
			t.Errorf("the outbox still holds %v", left)
		}
	}, withoutLocalRunner)
}

func TestRunnersTakeOnlyTheirCompanysRunsThatTheirLabelsFit(t *testing.T) {
	eachFixture(t, func(_ *testing.T, c fixture) {
		picky := c.acme.PuppetAgent("Picky", M{"runnerLabels": M{"gpu": "yes"}})
		c.Company("Other").Runner("foreign", labelled(map[string]string{"gpu": "yes"}))
		plain := c.acme.Runner("plain", labelled(map[string]string{"gpu": "no"}))
		waiting := picky.Assign("Train", nil)
		_, p := c.ada.Start("Any", nil)
		c.ranOn(p, plain)
		c.mentions(c.waitingFor(waiting), `a runner with the labels {"gpu":"yes"}`)

		gpu := c.acme.Runner("gpu", labelled(map[string]string{"gpu": "yes", "os": "linux"}))
		c.ranOn(picky.Next(), gpu)
	}, withoutLocalRunner)
}

func TestWorkThatIsOnlyOnOneRunnerStaysThereWhileThatRunnerIsUp(t *testing.T) {
	eachFixture(t, func(_ *testing.T, c fixture) {
		first := c.acme.Runner("first", func(config *runner.Config) { config.MaxRuns = 1 })
		issue, p := c.ada.Start("Write", nil)
		p.Must("echo draft >notes.txt")
		p.Exit(0)
		c.settles(issue, "done", "succeeded")
		_, busy := c.ada.Start("Keep the first runner busy", nil)
		second := c.acme.Runner("second", nil)
		c.comment(issue, "More", "reopen")
		_, later := c.ada.Start("Queued after it", nil)
		c.mentions(later.Prompt, "Queued after it")
		busy.Exit(0)
		p = c.ada.Next()
		c.mentions(p.Must("cat notes.txt"), "draft")

		first.Stop()
		p = c.ada.Next()
		c.ranOn(p, second)
		c.mentions(p.Must("cat notes.txt"), "draft")
	}, withoutLocalRunner)
}

func TestASilentRunnerHoldsUpNoOthersCollection(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t, "", withoutLocalRunner)
	acme := s.Company("Acme")
	runners := []*servertest.Runner{acme.Runner("far", nil), acme.Runner("near", nil)}
	for _, remote := range runners {
		remote.Deafen()
	}
	answered := make(chan servertest.Reply)
	go func() { answered <- s.Post("/api/gc", M{}) }()
	database, err := sql.Open("sqlite", s.Config.Home.Path(home.DatabaseFile))
	if err != nil {
		t.Fatal(err)
	}
	defer database.Close()
	s.Await("both runners to be asked", func() bool {
		var asked int
		return database.QueryRow("SELECT count(*) FROM runner_jobs WHERE link_id <> ''").Scan(&asked) == nil && asked == len(runners)
	})
	for _, remote := range runners {
		remote.Cut()
	}
	const lost = "the runner went away before it answered; try again"
	(<-answered).OK().Pluck("error").Are(lost, lost)
}

func TestALostAnswerAndAServerRestartLoseAndDoubleNothing(t *testing.T) {
	eachFixture(t, func(t *testing.T, c fixture) {
		remote := c.acme.Runner("far", nil)
		issue, p := c.ada.Start("Work", nil)
		remote.Deafen()
		p.Print("before\n")
		answered := make(chan servertest.Reply)
		go func() { answered <- p.Call("report_progress", M{"body": "Once"}) }()
		c.Await("the comment", func() bool { return strings.Contains(c.conversation(issue), "Once") })
		remote.Cut()
		c.Restart()
		p.Print("during\n")
		remote.Point(c.URL)
		(<-answered).OK()
		remote.Cut()
		p.Print("after\n")
		p.Exit(0)
		remote.Point(c.URL)

		c.settles(issue, "done", "succeeded")
		c.Get("/api/issues/" + issue.ID() + "/comments").OK().Pluck("body").Are("Once")
		var output string
		for i, event := range c.Get("/api/runs/" + p.RunID + "/events").OK().Items() {
			event.Has(M{"seq": i + 1})
			if event.Text("kind") == "output" {
				output += event.Text("text")
			}
		}
		if output != "before\nduring\nafter\n" {
			t.Errorf("the output is %q", output)
		}
	}, withoutLocalRunner)
}

func TestACancelDuringAnOutageArrivesOnTheNextLink(t *testing.T) {
	eachFixture(t, func(_ *testing.T, c fixture) {
		remote := c.acme.Runner("far", nil)
		_, p := c.ada.Start("Work", nil)
		remote.Cut()
		c.Post("/api/runs/"+p.RunID+"/cancel", nil).OK()
		remote.Point(c.URL)
		c.AwaitRun(p.RunID).Has(M{"status": "cancelled"})
	}, withoutLocalRunner)
}

func TestADrainingRunnerFinishesItsRunAndOneForOnceTakesOne(t *testing.T) {
	eachFixture(t, func(t *testing.T, c fixture) {
		draining := c.acme.Runner("draining", nil)
		first, p := c.ada.Start("First", nil)
		draining.Drain()
		c.Await("the drain", func() bool { return c.Get("/api/runners/"+draining.ID).Text("hosts.0.status") == "draining" })
		second, third := c.ada.Assign("Second", nil), c.ada.Assign("Third", nil)
		p.Exit(0)
		if err := draining.Ended(); err != nil {
			t.Fatal(err)
		}
		c.settles(first, "done", "succeeded")

		once := c.acme.Runner("once", func(config *runner.Config) { config.Once = true })
		c.ada.Next().Exit(0)
		if err := once.Ended(); err != nil {
			t.Fatal(err)
		}
		if statuses := c.runs(second).Text("0.status") + " " + c.runs(third).Text("0.status"); statuses != "succeeded queued" &&
			statuses != "queued succeeded" {
			t.Errorf("the runs are %s", statuses)
		}
	}, withoutLocalRunner)
}

func TestARevokedRunnerIsCutOffAndItsIssuePassesOn(t *testing.T) {
	testenv.Slow(t)
	eachFixture(t, func(t *testing.T, c fixture) {
		owner := newPerson(c.Server, c.acme, "owner")
		owner.Post(c.acme.Path+"/runners", M{"name": "mine"}).Refused(403, "forbidden")
		revoked := c.acme.Runner("revoked", nil)
		c.As(revoked.Token).Get(c.acme.Path + "/issues").Want(401)
		issue, _ := c.ada.Start("Work", nil)
		owner.Delete("/api/runners/" + revoked.ID).OK()
		if err := revoked.Ended(); !fault.Is(err, fault.Unauthorized) {
			t.Errorf("the runner ended with %v", err)
		}
		for _, token := range []string{"", c.Token, revoked.Token} {
			if _, err := wire.Dial(t.Context(), c.URL, token); !fault.Is(err, fault.Unauthorized) {
				t.Errorf("dialling gave %v", err)
			}
		}
		c.Restart(func(config *server.Config) { config.NoRunner, config.Lease = false, time.Minute })
		c.ada.Next().Exit(0)
		c.settles(issue, "done", "interrupted", "succeeded")
	}, withoutLocalRunner, func(config *server.Config) { config.Lease = 6 * time.Second })
}

// The credentials come from a helper in the runner's git settings, which no agent can read.
func TestAPrivateRemoteIsFetchedAndPushedWithTheHostsCredentials(t *testing.T) {
	repo, settings := servertest.NewRepository(t), filepath.Join(testenv.TempDir(t), "gitconfig")
	git, err := exec.LookPath("git")
	if err != nil {
		t.Fatal(err)
	}
	backend := &cgi.Handler{
		Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + repo.Dir, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=pat"},
	}
	host := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "hunter2" {
			w.Header().Set("WWW-Authenticate", "Basic")
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		backend.ServeHTTP(w, r)
	}))
	defer host.Close()
	t.Setenv("GIT_CONFIG_GLOBAL", settings)
	s := servertest.Start(t, "")
	c := fixture{Server: s, t: t, acme: s.Company("Acme")}
	c.ada = c.acme.PuppetAgent("Ada", nil)
	issue := c.ada.Assign("Work", M{"projectId": c.acme.Project("Private", M{"repository": host.URL + "/.git"}).ID()})
	c.mentions(c.settles(issue, "blocked", "failed", "failed").Text("0.reason"), "git credentials")

	if err := os.WriteFile(settings,
		[]byte("[credential]\nhelper = \"!f() { echo username=pat; echo password=hunter2; }; f\"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	c.comment(issue, "Try again")
	p := c.ada.Next()
	if output, status := p.Shell("echo new >new.txt; git ls-remote " + host.URL + "/.git </dev/null"); status == 0 {
		t.Errorf("the agent reached the remote itself: %s", output)
	}
	p.Exit(0)
	c.settles(issue, "done", "failed", "failed", "succeeded")
	c.mentions(repo.Git("show", "belay/ACME-1:new.txt"), "new")
}
