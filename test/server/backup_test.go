package server_test

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/belay/belay/internal/blob"
	"github.com/belay/belay/internal/home"
	"github.com/belay/belay/internal/server"
	"github.com/belay/belay/internal/testenv"
	"github.com/belay/belay/internal/testenv/servertest"
)

// emptyConfig is the settings of a server that has never started.
func emptyConfig(t *testing.T, databaseURL string) server.Config {
	return server.Config{Home: home.Home(testenv.TempDir(t)), DatabaseURL: databaseURL}
}

// restored is a server with no runner on a restored backup.
func restored(t *testing.T, to server.Config, backup []byte) *servertest.Server {
	t.Helper()
	if _, err := to.Restore(t.Context(), bytes.NewReader(backup), false); err != nil {
		t.Fatal(err)
	}
	return servertest.Start(t, to.DatabaseURL, withoutLocalRunner, func(c *server.Config) { c.Home, c.BlobURL = to.Home, to.BlobURL })
}

func (c climb) backup() []byte {
	c.t.Helper()
	var written bytes.Buffer
	_, err := c.Config.Backup(c.t.Context(), &written, true)
	c.must(err)
	return written.Bytes()
}

// rowsOf lists a backup's blobs and rows, each after its table's name, and leaves out the operator's tokens.
func rowsOf(backup []byte) (rows []string) {
	var table string
	for line := range strings.Lines(string(backup)) {
		if name, starts := strings.CutPrefix(line, `{"table":{"name":`); starts {
			table, _, _ = strings.Cut(name, ",")
		} else if line[0] == '[' && !strings.Contains(line, `"operator","01`) || strings.HasPrefix(line, `{"blob"`) {
			rows = append(rows, table+line)
		}
	}
	slices.Sort(rows)
	return rows
}

// populate creates one entity of every kind, and leaves no run live.
func (c climb) populate() furniture {
	things := furnish(c.t, c.Server, c.acme)
	c.Post("/api/runs/"+things["runs"]+"/cancel", nil).OK()
	c.AwaitRun(things["runs"])
	c.Put("/api/agents/"+c.ada.ID+"/skills", []M{{"key": "knots"}}).OK()
	c.instruct(M{"AGENTS.md": "Climb é.\n"})
	boss := c.acme.Agent("Boss", nil)
	c.Patch("/api/agents/"+c.ada.ID, M{"reportsTo": boss.ID(), "env": M{"KEPT": M{"secret": "KEPT"}}}).OK()
	project := c.acme.Project("Crag", M{"repository": servertest.NewRepository(c.t).Dir, "check": "true"})
	_, p := c.ada.Start("Find the north face", M{"projectId": project.ID()})
	p.Print("NUL \x00 and \xff\n")
	p.Must("echo North >topo")
	p.Tools.Post("/usage", M{"model": "kept", "inputTokens": 9007199254}).Want(http.StatusNoContent)
	p.Call("report_progress", M{"body": "Nearly."}).OK()
	c.finish(p)
	c.Post("/api/routines/"+things["routines"]+"/triggers", M{"kind": "cron", "cronExpression": "0 0 29 2 *"}).Created()
	c.Post(c.acme.Path+"/checkpoints", nil).Created()
	things["runs"] = p.RunID
	return things
}

func TestABackupMadeWhileServingRestoresWholeIntoEitherEngine(t *testing.T) {
	eachClimb(t, func(t *testing.T, c climb) {
		things := c.populate()
		token := c.Post(c.acme.Path+"/tokens", M{"userId": things["users"]}).Created().Text("token")
		key := c.Post("/api/agents/"+c.ada.ID+"/keys", nil).Created().Text("token")
		saved := c.backup()
		other := emptyConfig(t, "")
		if c.Config.DatabaseURL == "" {
			bucket := testenv.NewBucket(t)
			other.DatabaseURL, other.BlobURL = testenv.Postgres(t), bucket.URL(bucket.Endpoint, "")
		}

		_, err := other.Restore(t.Context(), bytes.NewReader(saved), false)
		c.must(err)
		var again bytes.Buffer
		_, err = other.Backup(t.Context(), &again, false)
		c.must(err)
		if diff := cmp.Diff(rowsOf(saved), rowsOf(again.Bytes())); diff != "" || !strings.Contains(again.String(), `{"job":{"kind":"routine`) {
			t.Errorf("the restored database differs, or lacks its routine's job (-saved +restored):\n%s", diff)
		}

		s := servertest.Start(t, other.DatabaseURL, func(c *server.Config) { c.Home, c.BlobURL = other.Home, other.BlobURL })
		s.Post("/api/verify", M{}).OK().Has(M{"ok": true})
		s.As(c.Token).Get("/api/companies").Refused(401, "unauthorized")
		s.As(token).Get(c.acme.Path + "/issues?q=north").OK().Pluck("title").Are("Find the north face")
		s.As(key).Post("/api/agents/me/secrets/KEPT/value", nil).OK().Has(M{"value": "value"})
		s.Get("/api/runs/" + things["runs"] + "/attestation").OK().Is(c.Get("/api/runs/" + things["runs"] + "/attestation").Value)
		s.Post(c.acme.Path+"/connections", M{"name": "v", "transport": "cli", "connectorId": things["connectors"]}).Created().
			Has(M{"health": "healthy"})
		s.Post("/api/runs/"+things["runs"]+"/replays", M{}).Created()
		c.mentions(c.ada.Next().Must(`cat "$BELAY_INSTRUCTIONS"`), "Climb é.")
		s.Stop()
	})
}

// meddling is a blob store that calls a function just before the first blob is read.
type meddling struct {
	blob.Store
	meddle func()
}

func (m meddling) Open(ctx context.Context, key string, offset, length int64) (io.ReadCloser, error) {
	m.meddle()
	return m.Store.Open(ctx, key, offset, length)
}

func TestABackupIsOfOneMomentWhateverIsWrittenOrDeletedMeanwhile(t *testing.T) {
	eachClimb(t, func(t *testing.T, c climb) {
		c.acme.Issue("Before", nil)
		doomed := operation{method: http.MethodPost, upload: true}.send(c.Caller, c.acme.Path+"/assets").Created()
		c.Config.WrapBlobs = func(blobs blob.Store) blob.Store {
			return meddling{blobs, sync.OnceFunc(func() {
				c.acme.Issue("After", nil)
				c.Delete("/api/assets/" + doomed.ID()).OK()
			})}
		}
		s := restored(t, emptyConfig(t, ""), c.backup())
		s.Get(c.acme.Path + "/issues").Pluck("title").Are("Before")
		s.Get(c.acme.Path + "/assets").Are()
		s.Post("/api/verify", M{}).OK().Has(M{"ok": true})
	})
}

func TestABadRestoreIsRefusedByItsCauseAndLeavesTheDatabaseAsItWas(t *testing.T) {
	eachClimb(t, func(t *testing.T, c climb) {
		c.acme.Issue("Rope", nil)
		saved, to := string(c.backup()), emptyConfig(t, "")
		if c.Config.DatabaseURL != "" {
			to.DatabaseURL = testenv.Postgres(t)
		}
		refused := func(to server.Config, backup, phrase string) {
			t.Helper()
			if _, err := to.Restore(t.Context(), strings.NewReader(backup), false); err == nil || !strings.Contains(err.Error(), phrase) {
				t.Errorf("got %v, want %q", err, phrase)
			}
		}
		var keyless bytes.Buffer
		_, err := c.Config.Backup(t.Context(), &keyless, false)
		c.must(err)
		refused(to, keyless.String(), "master key")
		refused(to, "PK\x03\x04", "not a backup")
		refused(to, strings.Replace(saved, `"schema":`, `"schema":99`, 1), "newer Belay")
		refused(to, saved[:strings.LastIndex(saved, `{"sha256"`)], "cut short")
		refused(to, strings.Replace(saved, "Rope", "Hope", 1), "digest")
		refused(to, strings.Replace(saved, `"name":"issues"`, `"name":"issues\"; DROP TABLE runs; --"`, 1), "not as its schema")
		refused(c.Config, saved, "already uses")

		s := restored(t, to, []byte(saved))
		s.Post(c.acme.Path+"/issues", M{"title": "Newer"}).Created()
		s.Stop()
		refused(to, saved, "has companies")
		s.Restart()
		s.Get(c.acme.Path+"/issues").Pluck("title").Are("Newer", "Rope")
	})
}

func TestADamagedBackupSpoilsNoAssetAndTheWrongKeyOrBlobsAreNoticed(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t, "", withoutLocalRunner)
	acme := s.Company("Acme")
	c := climb{Server: s, t: t, acme: acme, ada: acme.PuppetAgent("Ada", nil)}
	c.instruct(M{"AGENTS.md": "Climb."})
	uploaded := operation{method: http.MethodPost, upload: true}.send(c.Caller, c.acme.Path+"/assets").Created()
	saved, to := c.backup(), emptyConfig(t, "")

	c.must(os.Symlink(c.Config.Home.Path(home.BlobsDir), to.Home.Path(home.BlobsDir)))
	damaged := regexp.MustCompile(`(`+uploaded.ID()+`"}\n{"data":")....`).ReplaceAll(saved, []byte("${1}AAAA"))
	if _, err := to.Restore(t.Context(), bytes.NewReader(damaged), false); err == nil ||
		!strings.Contains(err.Error(), "a blob does not match") {
		t.Errorf("a damaged asset gave %v", err)
	}
	c.Post("/api/verify", M{}).OK().Has(M{"ok": true})

	mistaken := c.Config
	mistaken.MasterKey = strings.Repeat("k", 32)
	if _, err := mistaken.Backup(t.Context(), io.Discard, true); err == nil || !strings.Contains(err.Error(), "not the database's") {
		t.Errorf("another key gave %v", err)
	}
	c.Delete("/api/assets/" + uploaded.ID()).OK()
	mistaken.WrapBlobs = func(blob.Store) blob.Store {
		empty, err := blob.NewDisk(t.TempDir())
		c.must(err)
		return empty
	}
	if summary, err := mistaken.Backup(t.Context(), io.Discard, false); err != nil || summary.MissingBlobs != 1 {
		t.Errorf("another blob store gave %+v, %v", summary, err)
	}
}

func TestADatabaseRestoredWithoutItsKeyTakesTheNewOne(t *testing.T) {
	t.Parallel()
	var keyless bytes.Buffer
	if _, err := servertest.Start(t, "").Config.Backup(t.Context(), &keyless, false); err != nil {
		t.Fatal(err)
	}
	to := emptyConfig(t, "")
	if _, err := to.Restore(t.Context(), &keyless, true); err != nil {
		t.Fatal(err)
	}
	s := servertest.Start(t, "", func(c *server.Config) { c.Home = to.Home })
	if _, err := s.Config.Backup(t.Context(), io.Discard, true); err != nil || strings.Contains(s.Log.String(), "master key") {
		t.Errorf("got %v, and the log %s", err, s.Log)
	}
}
