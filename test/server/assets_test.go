package server_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/internal/blob/blobtest"
	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/asset"
	"github.com/belay/belay/internal/home"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/testenv/servertest"
)

func TestAnAssetIsServedByRangeAndNeverAsAPage(t *testing.T) {
	servertest.Each(t, func(t *testing.T, s *servertest.Server) {
		acme := s.Company("Acme")
		const page = "<b>0123456789</b>"
		made := postFile(s.Caller, acme.Path+"/assets", "..\\up/.a\u202eb\"é.html", "text/html", page).Created()
		made.Has(M{"name": "a_b_é.html", "kind": "upload", "byteSize": len(page), "sha256": manifest.Digest([]byte(page))})
		s.Get("/api/assets/" + made.ID()).OK().Is(made.Value)
		acme.List("assets").Are(made.Value)

		path := made.Text("contentPath")
		whole := s.Get(path).OK()
		wantPhrases(t, fmt.Sprint(string(whole.Body), whole.Header), page,
			"Content-Disposition:[attachment;", "nosniff", "Content-Security-Policy:[sandbox")
		for header, want := range map[string]string{
			"bytes=3-5": "012 bytes 3-5/17", "bytes=13-": "</b> bytes 13-16/17",
			"bytes=-2": "b> bytes 15-16/17", "bytes=16-99999999999999999999": "> bytes 16-16/17",
		} {
			part := s.With("Range", header).Get(path).Want(206)
			if got := string(part.Body) + " " + part.Header.Get("Content-Range"); got != want {
				t.Errorf("%s gives %q, want %q", header, got, want)
			}
		}
		for _, header := range []string{
			"bytes=17-", "bytes=5-3", "bytes=-0", "bytes=0-1,3-4", "bytes=+1-2", "bytes=-", "lines=1-2", "bytes=4294967296-",
		} {
			refused := s.With("Range", header).Get(path).Refused(416, "range_not_satisfiable")
			wantPhrases(t, refused.Text("error")+refused.Header.Get("Content-Range"), "Range", "bytes */17")
		}
		s.With("Range", "bytes=0-1").With("If-Range", `"other"`).Get(path).OK()
		s.Get(postFile(s.Caller, acme.Path+"/assets", "", "", "").Created().Has(M{"name": "file", "byteSize": 0}).Text("contentPath")).OK()
		wantPhrases(t, s.Post(acme.Path+"/assets", M{}).Refused(400, "invalid").Text("error"), "file")
	})
}

func TestABlobGoesWithItsAttachmentItsIssueOrItsCompany(t *testing.T) {
	eachWithBlobs(t, func(t *testing.T, s *servertest.Server, blobs *blobtest.Faulty) {
		acme, other := s.Company("Acme"), s.Company("Other")
		issue := acme.Issue("Work", nil)
		route := acme.Path + "/issues/ACME-1/attachments"
		atOnce(8, 201, func() servertest.Reply { return postFile(s.With("Idempotency-Key", "once"), route, "a.md", "", "# A") })
		first := s.Get(route).OK().Lacks("1").At("0").
			Has(M{"issueId": issue.ID(), "title": "a.md", "contentType": "text/markdown; charset=utf-8"})
		postFile(s.With("Idempotency-Key", "once"), route, "a.md", "", "# B").Refused(409, "call_id_reused")
		postFile(s.Caller, other.Path+"/issues/ACME-1/attachments", "a.md", "", "# A").Refused(404, "not_found")
		s.Get("/api/attachments/" + first.ID()).OK().Is(first.Value)
		wantBlobs(t, blobs, 1)

		s.Delete("/api/attachments/" + first.ID()).OK()
		s.Get("/api/assets/"+first.Text("assetId")).Refused(404, "not_found")
		wantBlobs(t, blobs, 0)

		postFile(s.Caller, route, "b", "", "b").Created()
		postFile(s.Caller, other.Path+"/assets", "c", "", "c").Created()
		kept := postFile(s.Caller, acme.Path+"/assets", "d", "", "d").Created()
		s.Delete("/api/issues/ACME-1").OK()
		s.Delete(other.Path).OK()
		s.Restart()
		s.Await("the server's own sweep", func() bool { return len(blobs.Keys()) == 1 })
		s.Get(kept.Text("contentPath")).OK()
	})
}

func TestATextAssetIsPagedByRangeOnCharacterBoundaries(t *testing.T) {
	eachWithBlobs(t, func(t *testing.T, s *servertest.Server, blobs *blobtest.Faulty) {
		acme := s.Company("Acme")
		_, p := acme.PuppetAgent("Ada", nil).Start("Work", nil)
		text := strings.Repeat("é€😀", 5600)
		id := postFile(s.Caller, acme.Path+"/assets", "a.txt", "text/plain", text).Created().ID()
		var joined string
		for more := true; more; {
			before := blobs.BytesRead()
			page := readAssetPage(p, id, len(joined), 1000).OK().
				Has(M{"ok": true, "status": 206, "responseText.offsetBytes": len(joined), "responseText.totalBytes": len(text)})
			if spare := int(blobs.BytesRead()-before) - len(page.Text("data")); spare >= 5 || page.Text("data") == "" {
				t.Fatalf("%d spare bytes were read for %s", spare, page)
			}
			joined += page.Text("data")
			if more = page.At("responseText.nextOffsetBytes").Value != nil; more {
				page.Has(M{"responseText.nextOffsetBytes": len(joined)})
			}
		}
		if joined != text {
			t.Error("the pages do not join to the text")
		}
		readAssetPage(p, id, len(text), 4).OK().Has(M{"status": 206, "data": "", "responseText.nextOffsetBytes": nil})
		for _, offset := range []int{1, -1, len(text) + 1} {
			wantPhrases(t, readAssetPage(p, id, offset, 100).Refused(400, "invalid").Text("error"), "responseText.offsetBytes")
		}
		for _, limit := range []int{0, 3, 24577} {
			wantPhrases(t, readAssetPage(p, id, 0, limit).Refused(400, "invalid").Text("error"), "responseText.limitBytes")
		}
		wantPhrases(t, p.Call("call_api", M{"operationId": createProject, "body": M{"name": "Site"}, "responseText": M{}}).
			Refused(400, "invalid").Text("error"), "responseText")
		wantPhrases(t, p.Call("call_api", M{"operationId": listProjects, "responseText": "{}"}).Refused(400, "invalid").
			Text("error"), "got a JSON string")
		wantPhrases(t, callAPI(p, readContent, id, nil).OK().Has(M{"artifact.artifactId": id, "data": nil}).Text("preview"), "é€😀")

		foreign := postFile(s.Caller, s.Company("Other").Path+"/assets", "a.txt", "text/plain", text).Created().ID()
		readAssetPage(p, foreign, 0, 100).OK().Has(M{"ok": false, "status": 404}).Is(readAssetPage(p, unknownID, 0, 100).Value)
		blobs.Fail(blobtest.BeforeRead, os.ErrDeadlineExceeded)
		readAssetPage(p, id, 0, 100).OK().Has(M{"ok": false, "outcome": "read_failed", "error": "api_transport_failure"})
		acme.List("assets").Pluck("id").Are(id)
		captureUsage(s, p).Has(M{"chargedBytes": 0, "companyBytes": 0})
		receipts(s, p).Are()
	})
}

func TestAPageBeyondFourGiBReadsBack(t *testing.T) {
	servertest.Each(t, func(t *testing.T, s *servertest.Server) {
		acme := s.Company("Acme")
		_, p := acme.PuppetAgent("Ada", nil).Start("Work", nil)
		const offset, tail = 5 << 30, "the far end: é"
		row := asset.NewRow(control.System, acme.ID, asset.KindUpload, "sparse.txt", "text/plain")
		row.ByteSize = offset + int64(len(tail))
		path := filepath.Join(s.Config.Home.Path(home.BlobsDir), asset.Key(row.ID))
		_ = os.MkdirAll(filepath.Dir(path), 0o700)
		file, err := os.Create(path)
		if err == nil {
			defer file.Close()
			_, err = file.WriteAt([]byte(tail), offset)
		}
		if err == nil {
			err = s.Store.Write(t.Context(), acme.ID, func(ctx context.Context, tx *store.Tx) error {
				if err := asset.OpenSlot(ctx, tx, row, 0); err != nil {
					return err
				}
				return asset.Commit(ctx, tx, row)
			})
		}
		if err != nil {
			t.Fatal(err)
		}
		readAssetPage(p, row.ID, offset, 100).OK().
			Has(M{"data": tail, "responseText": M{"offsetBytes": offset, "nextOffsetBytes": nil, "totalBytes": row.ByteSize}})
		wantPhrases(t, string(s.With("Range", fmt.Sprintf("bytes=%d-", offset)).Get("/api/assets/"+row.ID+"/content").Want(206).Body), tail)
	})
}
