package server_test

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/home"
	"github.com/belay/belay/internal/server"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/testenv/servertest"
)

func (c fixture) verify(kept ...any) servertest.Reply {
	c.t.Helper()
	return c.Post("/api/verify", M{"checkpoints": append([]any{}, kept...)}).OK()
}

func (c fixture) wantSound(kept ...any) servertest.JSON {
	c.t.Helper()
	report := c.verify(kept...)
	if report.At("ok").Value != true {
		c.t.Fatalf("verify found %s", report)
	}
	return report.At("checked")
}

func (c fixture) wantFinding(kind, subject, phrase string, kept ...any) {
	c.t.Helper()
	c.mentions(c.verify(kept...).Has(M{"ok": false, "finding.kind": kind, "finding.subject": subject}).Text("finding.message"), phrase)
}

func (c fixture) checkpoint() servertest.JSON {
	c.t.Helper()
	return c.Post(c.acme.Path+"/checkpoints", nil).Created().JSON
}

// growLog adds entries to Acme's log, which starts with two.
func (c fixture) growLog(count int) {
	c.t.Helper()
	c.must(c.Store.Write(c.t.Context(), c.acme.ID, func(ctx context.Context, tx *store.Tx) (err error) {
		for i := 0; i < count && err == nil; i++ {
			err = audit.Record(ctx, tx, control.System, audit.Subject{CompanyID: c.acme.ID, Type: "project", ID: store.NewID()}, "created", nil)
		}
		return err
	}))
}

func TestAnEditedRemovedOrReorderedEntryFailsVerify(t *testing.T) {
	eachFixture(t, func(_ *testing.T, c fixture) {
		c.growLog(4)
		c.wantSound().Has(M{"companies": 1, "entries": 6, "unsigned": 6})
		c.tamper("CREATE TABLE pristine AS SELECT * FROM activity")
		try := func(statement, seq, phrase string) {
			c.tamper(statement)
			c.wantFinding("entry", seq, "Acme: activity entry "+seq+" "+phrase)
			c.tamper("DELETE FROM activity; INSERT INTO activity SELECT * FROM pristine")
		}
		for _, column := range []string{"actor_type", "user_id", "agent_id", "run_id", "action", "entity_type", "entity_id", "details", "hash"} {
			try("UPDATE activity SET "+column+" = '' WHERE seq = 4", "4", "does not match its hash")
		}
		try("UPDATE activity SET created_at = created_at + 1 WHERE seq >= 5", "5", "does not match its hash")
		try("UPDATE activity SET action = 'other' WHERE seq = 6", "6", "does not match its hash")
		try("DELETE FROM activity WHERE seq = 3", "3", "is missing")
		try("DELETE FROM activity WHERE seq = 1", "1", "is missing")
		try("DELETE FROM activity", "1", "is missing")
		try("DELETE FROM activity WHERE seq = 5; UPDATE activity SET seq = 5 WHERE seq = 6", "5", "does not match its hash")
		try("UPDATE activity SET seq = 9 WHERE seq = 3; UPDATE activity SET seq = 3 WHERE seq = 4; UPDATE activity SET seq = 4 WHERE seq = 9",
			"3", "does not match its hash")
		try("UPDATE activity SET seq = -1 WHERE seq = 6", "-1", "was added")
		if c.Config.DatabaseURL == "" { // only SQLite lets a column hold another type
			try("UPDATE activity SET created_at = '2026-01-01' WHERE seq = 4", "4", "was changed")
			try("UPDATE activity SET created_at = 'early' WHERE seq = 1", "1", "was changed")
			try("UPDATE activity SET seq = 3.5 WHERE seq = 4", "4", "was changed")
		}
		c.wantSound()
	})
}

func TestATailCutOffBehindACheckpointFailsVerify(t *testing.T) {
	eachFixture(t, func(_ *testing.T, c fixture) {
		early := c.checkpoint().At("envelope").Value
		c.growLog(4)
		late := c.checkpoint().Has(M{"seq": 6}).At("envelope").Value
		c.growLog(1)
		c.wantSound(late, early).Has(M{"entries": 7, "unsigned": 1, "checkpoints": 4})

		c.tamper("DELETE FROM activity WHERE seq > 4")
		c.wantFinding("entry", "5", "a checkpoint signed 6 entries")
		c.mentions(c.Post(c.acme.Path+"/checkpoints", nil).Refused(409, "conflict").Text("error"), "nothing was signed")

		c.tamper("DELETE FROM checkpoints")
		c.wantSound(early)
		c.wantFinding("entry", "5", "a checkpoint signed 6 entries", late, early)
		c.growLog(5)
		c.wantFinding("entry", "6", "the log was rewritten", late)

		c.Delete(c.acme.Path).OK()
		c.wantFinding("checkpoint", "1", "gone with its log", late)
	})
}

func TestARecomputedChainFailsAgainstACheckpoint(t *testing.T) {
	eachFixture(t, func(t *testing.T, c fixture) {
		c.growLog(2)
		kept := c.checkpoint().At("envelope").Value
		rows, err := c.Store.ListActivityFrom(t.Context(), c.acme.ID, 1, 10)
		c.must(err)
		rows[0].Details = `{"name":"Forged"}`
		var hash string
		for _, row := range rows {
			hash = store.EntryHash(hash, &row)
			c.tamper("UPDATE activity SET details = $1, hash = $2 WHERE seq = $3", row.Details, hash, row.Seq)
		}
		c.wantFinding("entry", "4", "the log was rewritten")
		c.Post(c.acme.Path+"/checkpoints", nil).Refused(409, "conflict")
		c.tamper("UPDATE checkpoints SET hash = $1", hash)
		c.wantFinding("checkpoint", "4", "differs from what was signed")

		// The forgery is detected even if it is signed again with the instance's own key.
		c.tamper("DELETE FROM checkpoints")
		c.checkpoint()
		c.wantSound()
		c.wantFinding("entry", "4", "the log was rewritten", kept)

		c.tamper("DELETE FROM checkpoints; DELETE FROM signing_keys")
		c.wantFinding("checkpoint", "signing-key", "no signing key", kept)
		c.checkpoint()
		c.wantFinding("checkpoint", "1", "no signature of the key", kept)
	})
}

func TestVerifyReadsALogOfManyPagesToItsEnd(t *testing.T) {
	eachFixture(t, func(_ *testing.T, c fixture) {
		c.growLog(998)
		c.checkpoint().Has(M{"seq": 1000})
		c.growLog(3)
		c.wantSound().Has(M{"entries": 1003, "unsigned": 3})
		c.tamper("DELETE FROM activity WHERE seq = 1001")
		c.wantFinding("entry", "1001", "is missing")
	})
}

func TestTheChainCanBeWorkedOutFromTheAPIAsDocumented(t *testing.T) {
	eachFixture(t, func(t *testing.T, c fixture) {
		c.acme.Project("<Café> & \u2028 \"more\"", nil)
		var entries []audit.Entry
		c.must(json.Unmarshal(c.Get(c.acme.Path+"/activity").OK().Body, &entries))
		var hash string
		for _, e := range slices.Backward(entries) {
			sum := sha256.New()
			for _, field := range []*string{
				new("belay.activity.v1"), &hash, &e.CompanyID, new(fmt.Sprint(e.Seq)), new(string(e.ActorType)), e.UserID, e.AgentID, e.RunID,
				&e.Action, &e.EntityType, &e.EntityID, new(string(e.Details)), new(fmt.Sprint(e.CreatedAt.UnixMilli())),
			} {
				if field == nil {
					fmt.Fprint(sum, "-,")
				} else {
					fmt.Fprintf(sum, "%d:%s,", len(*field), *field)
				}
			}
			if hash = fmt.Sprintf("%x", sum.Sum(nil)); hash != e.Hash {
				t.Errorf("entry %d has the hash %s, want %s", e.Seq, e.Hash, hash)
			}
		}
		first := c.checkpoint().Has(M{"seq": 3, "hash": hash})
		c.checkpoint().Is(first.Value)
		c.acme.List("checkpoints").Are(first.Value)
	})
}

func TestNewEntriesGetACheckpointUnasked(t *testing.T) {
	eachFixture(t, func(_ *testing.T, c fixture) {
		c.checkpoint()
		c.growLog(1)
		c.Restart(func(config *server.Config) { config.Clock = func() time.Time { return time.Now().Add(time.Hour) } })
		c.Await("a checkpoint", func() bool { return len(c.acme.List("checkpoints").Items()) > 1 })
		c.acme.List("checkpoints").Pluck("seq").Are(3, 2)
		c.wantSound().Has(M{"checkpoints": 2, "unsigned": 0})
	})
}

func TestTheSigningKeyIsMadeOnceAndOpensOnlyWithItsMasterKey(t *testing.T) {
	eachFixture(t, func(t *testing.T, c fixture) {
		c.wantSound()
		if _, err := c.Store.GetSigningKey(t.Context(), "signing-key"); !store.IsNoRows(err) {
			t.Errorf("verify made a key: %v", err)
		}
		get := func() servertest.Reply { return c.Get("/api/signing-key") }
		rival := meanwhile(get)
		key := get().OK()
		(<-rival).OK().Is(key.Value)
		c.checkpoint().Has(M{"envelope.signatures.0.keyid": key.Text("keyId")})

		c.Restart(func(config *server.Config) { config.MasterKey = strings.Repeat("other", 8) })
		c.mentions(get().Refused(409, "conflict").Text("error"), "master key")
		c.wantFinding("checkpoint", "signing-key", "master key")
		c.Restart(func(config *server.Config) { config.MasterKey = "" })
		get().OK().Is(key.Value)
		c.wantSound()
	})
}

func TestAnOwnerVerifiesOneCompanyAndTheOperatorAll(t *testing.T) {
	eachFixture(t, func(_ *testing.T, c fixture) {
		other, owner := c.Company("Other"), newPerson(c.Server, c.acme, "owner")
		foreign := c.Post(other.Path+"/checkpoints", nil).Created().At("envelope").Value
		c.wantSound(foreign).Has(M{"companies": 2})
		c.tamper("UPDATE activity SET action = 'other' WHERE company_id = $1", other.ID)
		c.verify().Has(M{"finding.companyId": other.ID})
		for _, path := range []string{"/api/verify", c.acme.Path + "/verify"} {
			owner.Post(path, nil).OK().Has(M{"ok": true, "checked.companies": 1})
			owner.Post(path, M{"checkpoints": []any{foreign}}).Refused(400, "invalid")
		}
	})
}

func TestEveryBlobThatIsChangedOrMissingFailsVerify(t *testing.T) {
	eachFixture(t, func(t *testing.T, c fixture) {
		c.instruct(M{"AGENTS.md": "Old"})
		c.instruct(M{"AGENTS.md": "New", "more.md": "More"})
		c.teach(skillFolder(t, "knots", "Tie knots"))
		c.importSkills(M{"source": skillFolder(t, "hitches", "Tie hitches"), "as": "repository"}).Created()
		c.Post(c.acme.Path+"/connectors", M{"source": scriptConnector(t, "1.0.0", "")}).Created()
		c.Post(c.acme.Path+"/connections", M{
			"name": "Rest", "transport": "rest_api", "url": newReceiver(t).URL, "status": "draft",
			"openapi": `{"openapi":"3.0.3","info":{"title":"Rest","version":"1"},"paths":{}}`,
		}).Created()
		postFile(c.Caller, c.acme.Path+"/assets", "note.txt", "text/plain", "A note.").Created()
		c.turn("true")

		var blobs int
		var messages string
		c.must(filepath.WalkDir(c.Config.Home.Path(home.BlobsDir), func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() || c.isBlobMark(path) {
				return err
			}
			blobs++
			content, err := os.ReadFile(path)
			c.must(err)
			digest := fmt.Sprintf("%x", sha256.Sum256(content))
			c.must(os.Remove(path))
			c.wantFinding("blob", digest, "is missing")
			c.must(os.WriteFile(path, append(slices.Clone(content), ' '), 0o600))
			c.wantFinding("blob", digest, "does not match its hash")
			messages += c.verify().Text("finding.message")
			return os.WriteFile(path, content, 0o600)
		}))
		c.mentions(messages,
			`"AGENTS.md" in revision 1 of the instructions of Ada`, "the manifest of version 1 of the skill knots", "the skill hitches",
			"the tool finish_task in the context of run", "the connector", "the connection Rest", `"note.txt"`)
		c.wantSound().Has(M{"blobs": blobs})

		c.tamper(`UPDATE run_contexts SET context = replace(context, '"text":"', '"text":"Also, ')`)
		c.wantFinding("record", c.acme.List("runs").Text("0.id"), "its prompt does not match")
	})
}

func TestADamagedCachedBundleFailsVerifyAndIsLeftAsItIs(t *testing.T) {
	eachFixture(t, func(_ *testing.T, c fixture) {
		c.instruct(M{"AGENTS.md": "Climb"})
		_, p := c.ada.Start("Work", nil)
		digest := c.contextOf(p).Text("instructions.bundle.digest")
		c.wantSound().Has(M{"bundles": 1})
		c.finish(p)
		damage := func() {
			entry := filepath.Join(c.Config.Home.Path(home.BundlesDir), digest, "AGENTS.md")
			c.must(os.Chmod(entry, 0o644))
			c.must(os.WriteFile(entry, []byte("Slide"), 0))
			c.must(os.Chmod(entry, 0o444))
		}
		damage()
		c.wantFinding("bundle", digest, `file "AGENTS.md"`)
		c.Post(c.acme.Path+"/verify", nil).OK().Has(M{"finding.subject": digest})
		c.turn("true")
		c.wantSound()

		damage()
		c.Delete(c.acme.Path).OK()
		c.wantFinding("bundle", digest, `file "AGENTS.md"`)
	})
}
