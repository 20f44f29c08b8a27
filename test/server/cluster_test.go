package server_test

import (
	"bytes"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/belay/belay/internal/connector/oauth/oauthtest"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/home"
	"github.com/belay/belay/internal/server"
	"github.com/belay/belay/internal/testenv"
	"github.com/belay/belay/internal/testenv/servertest"
)

// cluster is two servers without runners that share one PostgreSQL and one bucket. The embedded fixture belongs to the first
// server.
type cluster struct {
	fixture
	second *servertest.Server
	// bucket is a proxy between both servers and the blob store.
	bucket *testenv.Proxy
	minio  testenv.Bucket
}

func newCluster(t *testing.T) cluster {
	t.Parallel()
	database, minio := servertest.Postgres(t), testenv.NewBucket(t)
	c := cluster{bucket: testenv.NewProxy(t, minio.Endpoint), minio: minio}
	shared := func(config *server.Config) {
		config.NoRunner, config.BlobURL, config.MasterKey = true, minio.URL(c.bucket.URL, "blobs"), strings.Repeat("k", 32)
	}
	first := servertest.Start(t, database, shared)
	c.second = servertest.Start(t, database, shared)
	acme := first.Company("Acme")
	c.fixture = fixture{Server: first, t: t, acme: acme, ada: acme.PuppetAgent("Ada", nil)}
	return c
}

// onSecond is the company as the second server serves it.
func (c cluster) onSecond() servertest.Company { return c.acme.Through(c.second) }

func TestAnyServerTakesAnyRequestOfARunWhoseRunnerIsOnAnother(t *testing.T) {
	c := newCluster(t)
	runner := c.onSecond().Runner("far", nil)
	c.teach(skillFolder(t, "knots", "Tie knots"))
	// The first server installs the connector, and the second must launch it.
	connector := c.Post(c.acme.Path+"/connectors", M{"source": scriptConnector(t, "1.0.0", "")}).Created()
	c.Post(c.acme.Path+"/connections", M{"name": "v", "transport": "cli", "connectorId": connector.ID()}).Created()
	c.Put("/api/agents/"+c.ada.ID+"/tools", []M{{"effect": "include", "connection": "v"}}).OK()

	on, p := c.ada.Start("Work", nil)
	c.mentions(p.Must(`cat "$BELAY_SKILLS_DIR/knots/SKILL.md"; echo North >topo`), "Tie knots")
	c.mentions(p.Call("v__version", nil).OK().Text("content.0.text"), "1.0.0")
	p.Call("register_deliverable", M{"path": "topo", "title": "Topo"}).OK()
	if got := c.Get(c.acme.List("issues/" + on.ID() + "/attachments").Text("0.contentPath")); string(got.Body) != "North\n" {
		t.Errorf("the first server read %q", got.Body)
	}
	c.As(p.API.Token).Patch("/api/issues/"+on.ID(), M{"billingCode": "B"}).OK()

	// The runner moves to the first server, and its run goes on.
	c.second.Stop()
	runner.Point(c.URL)
	p.Call("report_progress", M{"body": "Still here."}).OK()
	c.second.Restart()
	c.second.Post("/api/runs/"+p.RunID+"/cancel", nil).OK()
	c.second.AwaitRun(p.RunID).Has(M{"status": "cancelled"})
	c.second.Post("/api/verify", M{}).OK().Has(M{"ok": true})
	for _, s := range []*servertest.Server{c.Server, c.second} {
		if _, err := os.Stat(s.Config.Home.Path(home.BlobsDir)); err == nil {
			t.Error("a server keeps blobs in its home")
		}
	}
}

func TestWorkWaitsOutABlobStoresOutageAndReadinessTellsOfIt(t *testing.T) {
	c := newCluster(t)
	c.acme.Runner("near", nil)
	c.instruct(M{"AGENTS.md": "Wait."})
	c.As("").Get("/api/ready").OK()
	c.bucket.Cut()
	on := c.ada.Assign("Work", nil)
	c.Put(c.instructionsPath(), M{"files": M{"AGENTS.md": "Climb."}}).Refused(503, "unavailable")
	c.mentions(c.As("").Get("/api/ready").Refused(503, "unavailable").Text("error"), "blob store")
	c.As("").Get("/api/health").OK()
	c.Post("/api/verify", M{}).Refused(503, "unavailable")
	c.Await("an admission to meet the outage", func() bool {
		return strings.Contains(c.Log.String()+c.second.Log.String(), "cannot admit wakes")
	})
	c.bucket.Point(c.minio.Endpoint)
	c.finish(c.ada.Next())
	c.settles(on, "done", "succeeded")
}

func TestTwoServersRenewAnOAuthTokenOnce(t *testing.T) {
	c := newCluster(t)
	issuer, shop := oauthtest.New(t), c.service()
	front := httptest.NewServer(issuer.Protect(shop.Config.Handler))
	t.Cleanup(func() { hangUp(front) })
	path, _ := c.connect("shop", shop, M{"url": front.URL, "oauth": M{}})
	c.second.As("").Get(issuer.Approve(t, c.Post(path+"/oauth", nil).OK().Text("authorizationUrl")).RequestURI()).OK()
	for round := 1; round <= 5; round++ {
		issuer.Expire()
		var checks sync.WaitGroup
		for _, s := range []*servertest.Server{c.Server, c.second} {
			checks.Go(func() { s.Post(path+"/refresh", nil).OK().Has(M{"health": "healthy"}) })
		}
		checks.Wait()
		if issuer.Refreshes() != round {
			t.Fatalf("%d renewals in %d rounds", issuer.Refreshes(), round)
		}
	}
}

func TestANewServerDoesNotMakeItsOwnMasterKeyForASharedDatabase(t *testing.T) {
	t.Parallel()
	config := servertest.Start(t, servertest.Postgres(t)).Config
	config.Home = home.Home(t.TempDir())
	for range 2 {
		if _, err := server.Open(t.Context(), config); err == nil || !strings.Contains(err.Error(), "set BELAY_MASTER_KEY") {
			t.Fatalf("got %v", err)
		}
	}
}

func TestNeitherAnotherMasterKeyNorARestoreJoinsRunningServers(t *testing.T) {
	t.Parallel()
	running := servertest.Start(t, servertest.Postgres(t))
	counted := func() bool {
		serves, err := running.Store.GroupIsRunning(t.Context(), "")
		return serves && err == nil
	}
	running.Await("the server to be counted", counted)
	other := running.Config
	other.Home, other.MasterKey = home.Home(t.TempDir()), strings.Repeat("k", 32)
	wantNoStart(t, other, fault.Usage, "other servers are running")
	var saved bytes.Buffer
	if _, err := running.Config.Backup(t.Context(), &saved, true); err != nil {
		t.Fatal(err)
	}
	if _, err := emptyConfig(t, other.DatabaseURL).Restore(t.Context(), &saved, false); err == nil ||
		!strings.Contains(err.Error(), "stop every server") {
		t.Errorf("got %v", err)
	}

	// After the master key is lost, all servers continue with the new one.
	rekeyed := func(config *server.Config) { config.MasterKey = other.MasterKey }
	running.Restart(rekeyed)
	running.Await("the server to be counted again", counted)
	servertest.Start(t, other.DatabaseURL, rekeyed, running.SharingBlobs()).Get("/api/companies").OK()
}

func TestAStoppingServerAnswersTheOutsideCallUnderWay(t *testing.T) {
	c := newCluster(t)
	runner, shop := c.onSecond().Runner("far", nil), c.service()
	c.connect("shop", shop, nil)
	_, p := c.ada.Start("Work", nil)
	address := strings.TrimPrefix(c.second.URL, "http://")
	runner.Point(c.URL) // its next connection goes to this server
	shop.set(func() {
		shop.during = func(string) *mcp.CallToolResult {
			go c.second.Stop()
			awaitClosed(address)
			return nil
		}
	})
	c.mentions(p.Call("shop__buy", nil).OK().Has(M{"ok": true}).String(), "buy")
	c.finish(p)
}

// awaitClosed returns once a server has stopped listening.
func awaitClosed(address string) {
	for {
		probe, err := net.Dial("tcp", address)
		if err != nil {
			return
		}
		_ = probe.Close()
	}
}

func TestAServerNeverUsesTheStateOfACredentialThatAnotherReplaced(t *testing.T) {
	c := newCluster(t)
	c.onSecond().Runner("far", nil)
	source := scriptConnector(t, "1.0.0", "")
	servertest.WriteFile(t, filepath.Join(source, "run.sh"), "#!/bin/sh\necho $TOKEN >>seen; cat seen\n")
	id := c.Post(c.acme.Path+"/connectors", M{"source": source}).Created().ID()
	connection := c.Post(c.acme.Path+"/connections", M{
		"name": "v", "transport": "cli", "connectorId": id, "credentialPolicy": "per_agent", "credentialFields": []string{"TOKEN"},
	}).Created().ID()
	signIn := func(token string) {
		c.Put("/api/connections/"+connection+"/credentials", M{"ownerId": c.ada.ID, "values": M{"TOKEN": token}}).OK()
	}
	signIn("invented-first")
	c.Put("/api/agents/"+c.ada.ID+"/tools", []M{{"effect": "include", "connection": "v"}}).OK()
	_, p := c.ada.Start("Work", nil)
	p.Call("v__version", nil).OK()
	signIn("invented-second")
	p.Call("v__version", nil).OK().At("content.0").Has(M{"text": "[masked]\n"})
	c.finish(p)

	state := filepath.Join(c.second.Config.Home.Path(home.ConnectorsDir), id, "state", connection, "owners", c.ada.ID)
	shared := c.second.Config.DatabaseURL
	c.second.Restart(func(config *server.Config) { config.DatabaseURL = "" }) // a wrong setting, which must not lose any data
	for _, want := range []int{1, 0} {
		c.second.Restart(func(config *server.Config) { config.DatabaseURL = shared })
		if kept, _ := os.ReadDir(state); len(kept) != want {
			t.Errorf("the second server keeps %v, want %d", kept, want)
		}
		c.Delete("/api/connections/" + connection + "/credentials?ownerId=" + c.ada.ID).OK()
	}
}

func TestARequestUnderWayIsFinishedWhenTheServerStops(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t, "")
	acme := s.Company("Acme")
	body, more := io.Pipe()
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, s.URL+acme.Path+"/issues", body)
	request.Header = http.Header{"Authorization": {"Bearer " + s.Token}, "Content-Type": {"application/json"}, "Expect": {"100-continue"}}
	answered := make(chan int)
	go func() {
		// This transport sends the body only once the handler asks for it.
		response, err := (&http.Transport{ExpectContinueTimeout: time.Hour, DisableKeepAlives: true}).RoundTrip(request)
		if err != nil {
			t.Error(err)
			close(answered)
			return
		}
		_ = response.Body.Close()
		answered <- response.StatusCode
	}()
	_, _ = io.WriteString(more, `{"title":`)
	go s.Stop()
	awaitClosed(strings.TrimPrefix(s.URL, "http://"))
	_, _ = io.WriteString(more, `"Late"}`)
	_ = more.Close()
	if status := <-answered; status != http.StatusCreated {
		t.Errorf("the request got %d", status)
	}
}

func TestAServerWithNoLinkShowsAndMergesThroughAnothersRunner(t *testing.T) {
	c, repo := newCluster(t), servertest.NewRepository(t)
	far := c.onSecond().Runner("far", nil)
	s := site{c.fixture, repo, c.acme.Project("Site", M{"repository": repo.Dir}).ID()}
	issue := s.work(nil, "touch new")
	s.changes(issue).At("files").Pluck("path").Are("new")
	s.merge(issue, nil).OK().Has(M{"merged.commit": repo.Git("rev-parse", "belay/ACME-1")})
	far.Stop()
	c.mentions(c.Get("/api/issues/ACME-1/changes").Refused(503, "unavailable").Text("error"), "runner")
}
