package server_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/internal/control/asset"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/home"
	"github.com/belay/belay/internal/server"
	"github.com/belay/belay/internal/store/db"
	"github.com/belay/belay/internal/testenv/servertest"
	"github.com/belay/belay/internal/wire"
)

// storedFiles returns the attachments that came from the issue's folder, by path.
func (c climb) storedFiles(issue servertest.JSON) map[string]servertest.JSON {
	c.t.Helper()
	files := map[string]servertest.JSON{}
	for _, item := range c.acme.List("issues/" + issue.ID() + "/attachments").Items() {
		if path, fromFolder := item.Value.(M)["path"].(string); fromFolder {
			files[path] = item
		}
	}
	return files
}

// wantStored compares the stored files with lines of PATH=CONTENT, in order.
func (c climb) wantStored(issue servertest.JSON, want ...string) {
	c.t.Helper()
	var got []string
	for path, file := range c.storedFiles(issue) {
		got = append(got, path+"="+strings.TrimSpace(string(c.Get(file.Text("contentPath")).OK().Body)))
	}
	slices.Sort(got)
	if !slices.Equal(got, want) {
		c.t.Errorf("the stored files are %q, want %q", got, want)
	}
}

func (c climb) eventTexts(runID string) string {
	c.t.Helper()
	return c.Get("/api/runs/" + runID + "/events").OK().String()
}

func TestAServerThatIsStoppedStoresTheFilesOfItsLiveRuns(t *testing.T) {
	eachClimb(t, func(_ *testing.T, c climb) {
		issue, p := c.ada.Start("Write", nil)
		p.Must("for name in a b c d e f; do echo $name >$name; done")
		c.Restart(withoutLocalRunner)
		c.wantStored(issue, "a=a", "b=b", "c=c", "d=d", "e=e", "f=f")
	})
}

func TestAPlainFoldersFilesOutliveABackupAndRestore(t *testing.T) {
	eachClimb(t, func(t *testing.T, c climb) {
		issue, p := c.ada.Start("Write", nil)
		p.Must(fmt.Sprintf(`mkdir -p a/b; echo report >a/b/report.md; echo 'echo ran' >run.sh; chmod +x run.sh; : >empty
			head -c %d /dev/urandom >large`, 2*wire.FileChunkBytes))
		sums := p.Must("cksum a/b/report.md empty large")
		c.finish(p)
		c.storedFiles(issue)["a/b/report.md"].Has(M{"name": "report.md", "title": "a/b/report.md", "createdByRunId": p.RunID})
		c.mentions(c.eventTexts(p.RunID), "files stored with the issue: 4")

		c.Stop()
		to := emptyConfig(t, "")
		_, err := to.Restore(t.Context(), bytes.NewReader(c.backup()), false)
		c.must(err)
		s := servertest.Start(t, "", func(config *server.Config) { config.Home = to.Home })
		s.Post("/api/verify", M{}).OK().Has(M{"ok": true})
		moved := climb{Server: s, t: t, acme: c.acme.Through(s)}
		bo := moved.acme.PuppetAgent("Bo", nil)
		s.Patch("/api/issues/"+issue.ID(), M{"assigneeAgentId": bo.ID, "status": "todo"}).OK()
		p = bo.Next()
		c.mentions(p.Must("cksum a/b/report.md empty large; ./run.sh"), sums, "ran")
		if strings.Contains(p.Prompt, "not here") {
			t.Errorf("the prompt says that files are missing:\n%s", p.Prompt)
		}
		p.Must("rm large; echo final >a/b/report.md")
		moved.finish(p)
		moved.wantStored(issue, "a/b/report.md=final", "empty=", "run.sh=echo ran")
		moved.acme.List("inbox").Are()

		lost := moved.storedFiles(issue)["run.sh"].Text("assetId")
		c.must(os.Remove(filepath.Join(to.Home.Path(home.BlobsDir), asset.Key(lost))))
		c.mentions(s.Post("/api/verify", M{}).OK().Has(M{"ok": false}).String(), "run.sh")
		c.must(os.RemoveAll(filepath.Join(string(to.Home), "workspaces", issue.ID(), "files")))
		moved.comment(issue, "Again", "reopen")
		runs := moved.settles(issue, "blocked", "succeeded", "succeeded", "failed", "failed")
		c.mentions(runs.Text("3.reason"), "run.sh", "belay asset rm "+lost)
		if files := moved.storedFiles(issue); len(files) != 3 {
			t.Errorf("after a restore that failed, the stored files are %v", files)
		}
	})
}

func TestARunSaysWhichFilesWereNotStoredAndWhy(t *testing.T) {
	eachClimb(t, func(t *testing.T, c climb) {
		c.Post(c.acme.Path+"/secrets", M{"key": "KEY", "value": "an-invented-secret"}).Created()
		c.Patch("/api/agents/"+c.ada.ID, M{"env": M{"KEY": M{"secret": "KEY"}}}).OK()
		outside := filepath.Join(t.TempDir(), "outside")
		servertest.WriteFile(t, filepath.Join(outside, "private"), "private")
		issue, p := c.ada.Start("Write", nil)
		p.Must("echo clean >settings")
		c.finish(p)
		c.comment(issue, "More", "reopen")
		p = c.ada.Next()
		p.Must(fmt.Sprintf(`echo kept >kept; echo "$KEY" >settings; : >"named-$KEY"; ln -s %[1]s/private link; ln -s %[1]s linked
			mkfifo pipe; mkdir node_modules; : >node_modules/x; dd if=/dev/null of=huge bs=1048576 seek=101
			: >"$(printf 'bad\377')"`, outside))
		c.Post("/api/runs/"+p.RunID+"/cancel", nil).OK()
		c.AwaitRun(p.RunID).Has(M{"status": "cancelled"})

		c.wantStored(issue, "kept=kept", "settings=clean")
		c.mentions(c.eventTexts(p.RunID), "secrets), and only in", ": named-[masked], settings", "symbolic link", ": link, linked, pipe",
			"a tool's own", ": node_modules/", "100 MiB", ": huge", "not UTF-8")
	})
}

func TestOnlyTheFilesNearestTheRootAreStoredOfTooMany(t *testing.T) {
	s := servertest.Start(t, "")
	c := climb{Server: s, t: t, acme: s.Company("Acme")}
	issue, p := c.acme.PuppetAgent("Ada", nil).Start("Write", nil)
	p.Must("mkdir a; i=1000; while [ $i -lt 2030 ]; do : >a/$i; i=$((i+1)); done; echo report >z")
	c.finish(p)
	c.mentions(c.eventTexts(p.RunID), "files stored with the issue: 1000", "limit of 1000 files", ": a/1999, a/2000", "a/2018 and 11 more")
	files, err := c.Store.ListFolderFiles(t.Context(), issue.ID())
	c.must(err)
	if len(files) != wire.MaxFolderFiles || !slices.ContainsFunc(files, func(row db.Asset) bool { return row.FolderPath == "z" }) {
		t.Errorf("%d files are stored, want %d with z among them", len(files), wire.MaxFolderFiles)
	}
}

func TestARunnerWithAnOlderFolderTakesTheNewerFilesAndLosesNoneOfItsOwn(t *testing.T) {
	eachClimb(t, func(t *testing.T, c climb) {
		c.acme.Runner("first", labelled(map[string]string{"name": "first"}))
		c.acme.Runner("second", labelled(map[string]string{"name": "second"}))
		moveTo := func(name string) { c.Patch("/api/agents/"+c.ada.ID, M{"runnerLabels": M{"name": name}}).OK() }
		moveTo("first")
		issue, p := c.ada.Start("Write", nil)
		dir := strings.TrimSpace(p.Must("for name in changed deleted both same; do echo 1 >$name; done; pwd"))
		c.finish(p)
		// Leave the files as they would be after a run that was killed before it stored them.
		servertest.WriteFile(t, filepath.Join(dir, "both"), "unsaved")
		servertest.WriteFile(t, filepath.Join(dir, "new"), "unsaved")

		moveTo("second")
		c.comment(issue, "More", "reopen")
		p = c.ada.Next()
		p.Must("echo 2 >changed; echo 2 >both; rm deleted")
		c.finish(p)

		moveTo("first")
		c.comment(issue, "More", "reopen")
		p = c.ada.Next()
		aside := "both.conflict-" + p.RunID[len(p.RunID)-8:]
		c.mentions(p.Prompt, aside)
		c.finish(p)
		c.wantStored(issue, aside+"=unsaved", "both=2", "changed=2", "new=unsaved", "same=1")
		c.acme.List("inbox").Are()
	}, withoutLocalRunner)
}

func TestARunnerReachesOnlyTheFolderOfARunThatItHolds(t *testing.T) {
	eachClimb(t, func(_ *testing.T, c climb) {
		first := c.acme.Runner("first", nil)
		issue, p := c.ada.Start("Write", nil)
		p.Must("echo theirs >file")
		c.finish(p)
		first.Stop()
		r := c.connectRunner("other", time.Hour, wire.Hello{MaxRuns: 1})
		c.ada.Assign("Another", nil)
		lease := (<-r.starts).Lease
		save := func(files ...wire.FolderFile) wire.Message {
			return wire.Message{SaveFolder: &wire.SaveFolder{Lease: lease, Files: files}}
		}
		r.refused(wire.Message{Fetch: &wire.Fetch{Lease: lease, AssetID: c.storedFiles(issue)["file"].Text("assetId")}}, fault.NotFound)
		r.refused(wire.Message{ListFolder: &wire.ListFolder{Lease: wire.Lease{RunID: p.RunID, Fence: 1}}}, fault.BindingNotAuthorized)
		r.refused(save(wire.FolderFile{Path: "../file", SHA256: "00"}), fault.Invalid)
		r.refused(save(wire.FolderFile{Path: "file", SHA256: "00", Size: wire.MaxFolderBytes + 1}), fault.TooLarge)
		r.finish(lease)
		r.refused(save(), fault.BindingNotAuthorized)
	}, withoutLocalRunner)
}
