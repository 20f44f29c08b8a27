package server_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/blob/blobtest"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/testenv/servertest"
)

func TestAWorkspaceFileOrAnArtifactIsUploadedOnce(t *testing.T) {
	eachWithBlobs(t, func(t *testing.T, s *servertest.Server, blobs *blobtest.Faulty) {
		acme := s.Company("Acme")
		ada := acme.PuppetAgent("Ada", nil)
		issue, p := ada.Start("Work", nil)
		p.Must(`mkdir out; yes abcdefg | head -c 1600000 >out/big.txt; head -c 40000 /dev/zero >zero.bin; echo '{"a":1}' >a.json; : >empty`)
		arguments := M{
			"operationId": attachFile, "pathParams": M{"issueId": "ACME-1"}, "body": M{"title": "Big"}, "files": []M{{"path": "out/big.txt"}},
		}
		atOnce(4, 200, func() servertest.Reply { return p.CallWithID("big", "call_api", arguments) })
		p.Must("rm out/big.txt")
		big := p.CallWithID("big", "call_api", arguments).OK().Has(M{
			"ok": true, "status": 201, "data.issueId": issue.ID(), "data.name": "big.txt", "data.title": "Big", "data.createdByAgentId": ada.ID,
			"data.sha256": manifest.Digest([]byte(strings.Repeat("abcdefg\n", 200000))),
		})
		wantBlobs(t, blobs, 1)

		send := func(file M) servertest.Reply {
			return p.Call("call_api", M{"operationId": uploadAsset, "files": []M{file}}).OK().Want(200)
		}
		send(M{"artifactId": big.Text("data.assetId"), "field": "file"}).
			Has(M{"status": 201, "data.sha256": big.Text("data.sha256"), "data.name": "big.txt"})
		callAPI(p, readContent, send(M{"path": p.Must("pwd -P") + "/a.json"}).Text("data.id"), nil).OK().Has(M{"status": 206, "data": M{"a": 1}})
		callAPI(p, readContent, send(M{"path": "./empty"}).Text("data.id"), nil).OK().Has(M{"ok": true, "data": ""})
		binary := send(M{"path": "zero.bin"}).At("data")
		callAPI(p, readContent, binary.ID(), nil).OK().Lacks("preview").
			Has(M{"ok": true, "status": 206, "data": nil, "byteSize": 40000, "artifact": M{
				"artifactId": binary.ID(), "contentType": "application/octet-stream", "byteSize": 40000, "sha256": binary.Text("sha256"),
			}})
		wantPhrases(t, readAssetPage(p, binary.ID(), 0, 100).Refused(400, "invalid").Text("error"), "not UTF-8 text")
		send(M{"path": "empty", "field": "other"}).Has(M{"ok": false, "status": 400})
		wantBlobs(t, blobs, 5)
		captureUsage(s, p).Has(M{"chargedBytes": 0})
	})
}

func TestOnlyARegularFileOfTheWorkspaceOrTheCompanysArtifactCanBeSent(t *testing.T) {
	eachWithBlobs(t, func(t *testing.T, s *servertest.Server, blobs *blobtest.Faulty) {
		acme := s.Company("Acme")
		_, p := acme.PuppetAgent("Ada", nil).Start("Work", nil)
		outside := filepath.Join(t.TempDir(), "private.txt")
		servertest.WriteFile(t, outside, "private")
		p.Must("echo ok >ok; mkdir dir; mkfifo pipe; ln -s ok near; ln -s " + outside + " far; ln -s " + filepath.Dir(outside) + " through; " +
			`dd if=/dev/zero of=huge bs=1 count=1 seek=104857600; echo "token=$BELAY_RUN_TOKEN" >leak`)
		send := func(files any) servertest.Reply {
			return p.Call("call_api", M{"operationId": uploadAsset, "files": files})
		}
		refused := func(path string, status int, code string) {
			wantPhrases(t, send([]M{{"path": path}}).Refused(status, code).Text("error"), "files[0].path")
			wantPhrases(t, p.Call("register_deliverable", M{"path": path, "title": "T"}).Refused(status, code).Text("error"), "path: ")
		}
		for _, path := range []string{
			"../x", "dir/../../x", outside, "near", "far", "through/private.txt", "dir", ".", "pipe", "leak", strings.Repeat("n", 300),
		} {
			refused(path, 400, "invalid")
		}
		refused("missing", 404, "not_found")
		refused("ok/below", 404, "not_found")
		refused("huge", 413, "too_large")
		p.Must("rm huge pipe")

		foreign := postFile(s.Caller, s.Company("Other").Path+"/assets", "a", "", "a").Created().ID()
		send([]M{{"artifactId": foreign}}).Refused(404, "not_found").Is(send([]M{{"artifactId": unknownID}}).Value)
		for _, files := range []any{
			nil,
			[]M{{}},
			[]M{{"path": "ok", "artifactId": foreign}},
			[]M{{"path": "ok", "field": "a\r\nb"}},
			slices.Repeat([]M{{"path": "ok"}}, 11), `[{"path":"ok"}]`,
			[]string{"ok"},
		} {
			wantPhrases(t, send(files).Refused(400, "invalid").Text("error"), "files")
		}
		wantPhrases(t,
			p.Call("call_api", M{"operationId": createProject, "files": []M{{"path": "ok"}}}).Refused(400, "invalid").Text("error"), "files")
		receipts(s, p).Are()
		acme.List("activity?action=runner.api_called").Are()
		acme.List("assets").Are()
		wantBlobs(t, blobs, 1)
	})
}

func TestADeliverableBecomesAnAttachmentInPlanningModeButNotInAskMode(t *testing.T) {
	servertest.Each(t, func(t *testing.T, s *servertest.Server) {
		acme := s.Company("Acme")
		ada := acme.PuppetAgent("Ada", nil)
		_, p := ada.Start("Plan", M{"workMode": "planning"})
		arguments := M{"path": "plan.md", "title": "The plan"}
		p.Must("echo first >plan.md")
		made := p.CallWithID("plan", "register_deliverable", arguments).OK().Has(M{"title": "The plan", "createdByRunId": p.RunID})
		p.Must("rm plan.md")
		p.CallWithID("plan", "register_deliverable", arguments).OK().Is(made.Value)
		acme.List("issues/ACME-1/attachments").Are(made.Value)
		wantPhrases(t, string(s.Get(made.Text("contentPath")).OK().Body), "first")

		_, p = ada.Start("Answer", M{"workMode": "ask"})
		p.Call("register_deliverable", arguments).Refused(403, "read_only_mode")
	})
}

func TestAFileThatChangesWhileItIsReadIsRefused(t *testing.T) {
	eachWithBlobs(t, func(t *testing.T, s *servertest.Server, blobs *blobtest.Faulty) {
		_, p := s.Company("Acme").PuppetAgent("Ada", nil).Start("Work", nil)
		p.Must("head -c 2000000 /dev/zero >big")
		reached, release := holdBlobs(t, blobs, blobtest.BeforePut)
		reply := meanwhile(func() servertest.Reply { return p.Call("register_deliverable", M{"path": "big", "title": "Big"}) })
		<-reached
		p.Must("echo more >>big")
		release()
		(<-reply).Refused(409, "conflict")
		wantBlobs(t, blobs, 0)
	})
}

func TestARunThatEndsDuringAnUploadLeavesNoAsset(t *testing.T) {
	eachWithBlobs(t, func(t *testing.T, s *servertest.Server, blobs *blobtest.Faulty) {
		acme := s.Company("Acme")
		ada := acme.PuppetAgent("Ada", nil)
		// In a plain folder, the file would be stored at the run's end.
		project := acme.Project("Wall", M{"repository": servertest.NewRepository(t).Dir})
		for _, upload := range []struct {
			tool      string
			arguments M
			point     blobtest.Point
		}{
			{"call_api", M{"operationId": uploadAsset, "files": []M{{"path": "big"}}}, blobtest.AfterPut},
			{"register_deliverable", M{"path": "big", "title": "Big"}, blobtest.AfterPut},
			{"register_deliverable", M{"path": "big", "title": "Big"}, blobtest.BeforePut},
		} {
			_, p := ada.Start("Work", M{"projectId": project.ID()})
			p.Must("head -c 2000000 /dev/zero >big")
			reached, release := holdBlobs(t, blobs, upload.point)
			discarded, proceed := holdBlobs(t, blobs, blobtest.BeforeDelete)
			reply := meanwhile(func() servertest.Reply { return p.Call(upload.tool, upload.arguments) })
			<-reached
			s.Post("/api/runs/"+p.RunID+"/cancel", nil).OK()
			s.AwaitRun(p.RunID)
			release()
			<-discarded
			proceed()
			if answer := <-reply; answer.Status < 400 {
				t.Errorf("%s answered %s", upload.tool, answer.Body)
			}
			s.Await("the blob to go", func() bool { return len(blobs.Keys()) == 0 })
			receipts(s, p).Are()
			acme.List("assets").Are()
		}
	})
}
