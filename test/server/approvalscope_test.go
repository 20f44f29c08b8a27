package server_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/belay/belay/internal/testenv/servertest"
)

func asksApproval(p *servertest.Puppet, tool string, arguments M) (path string) {
	return "/api/approvals/" + p.Call(tool, arguments).Refused(403, "approval_required").Text("details.approvalId")
}

func TestAToolWithNoHintsIsDestructiveAndNeedsNoReviewForBecomingSo(t *testing.T) {
	eachFixture(t, func(_ *testing.T, c fixture) {
		shop := c.service()
		path, _ := c.connect("shop", shop, nil)
		_, p := c.ada.Start("Work", nil)
		p.Call("shop__buy", nil).OK()
		shop.offer("buy", "Buys rope.", nil)
		c.Post(path+"/refresh", nil).OK()
		c.Get(path + "/tools").OK().At("1").Has(M{"name": "buy", "risk": "destructive", "status": "accepted"})
		asksApproval(p, "shop__buy", nil)
	})
}

func TestAnApprovalCanCoverAToolOnItsIssueOrFromNowOn(t *testing.T) {
	eachFixture(t, func(_ *testing.T, c fixture) {
		shop, member := c.service(), newPerson(c.Server, c.acme, "member")
		path, _ := c.connect("shop", shop, M{"rules": []M{{"effect": "approval", "argument": "shelf", "matches": "^top$"}}})
		_, p := c.ada.Start("First", nil)
		first, second := asksApproval(p, "shop__burn", M{"n": 1}), asksApproval(p, "shop__burn", M{"n": 2})
		member.Post(first+"/approve?scope=always", nil).Refused(403, "forbidden")
		member.Post(first+"/approve?scope=issue", nil).OK().Has(M{"status": "approved", "scope": "issue"})
		c.Get(second).OK().Has(M{"status": "approved", "scope": "call"})
		for n := range 3 {
			p.Call("shop__burn", M{"n": n + 3}).OK()
		}
		c.Post(asksApproval(p, "shop__burn", M{"shelf": "top"})+"/reject", nil).OK()
		p.Call("shop__burn", M{"shelf": "top"}).Refused(403, "approval_rejected")
		p.Exit(0)

		_, p = c.ada.Start("Second", nil)
		always := asksApproval(p, "shop__burn", nil)
		c.Post(always+"/approve?scope=always", nil).OK()
		p.Call("shop__burn", nil).OK()
		p.Exit(0)

		_, p = c.ada.Start("Third", nil)
		p.Call("shop__burn", M{"n": 9}).OK()
		effective := c.Get("/api/agents/" + c.ada.ID + "/effective-tools").OK()
		effective.At("tools.0").Has(M{"name": "shop__burn", "access": "conditional"})
		effective.At("approvals").Pluck("scope").Are("always")

		bo := c.acme.PuppetAgent("Bo", nil)
		c.Put("/api/agents/"+bo.ID+"/tools", []M{{"effect": "include", "connection": "shop"}}).OK()
		_, other := bo.Start("Fourth", nil)
		asksApproval(other, "shop__burn", nil)

		member.Post(always+"/revoke", nil).OK().Has(M{"scope": "call"})
		c.Post(asksApproval(p, "shop__burn", nil)+"/approve?scope=always", nil).OK()
		c.Patch(path, M{"url": shop.URL + "/production"}).OK()
		asksApproval(p, "shop__burn", M{"n": 10})
	})
}

func TestARESTToolUploadsAWorkspaceFileAndAnApprovalCoversItsContent(t *testing.T) {
	eachFixture(t, func(t *testing.T, c fixture) {
		front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Link", "</next?key="+r.Header.Get("X-Key")+`>; rel="next"`)
			if file, header, err := r.FormFile("file"); err == nil {
				content, _ := io.ReadAll(file)
				fmt.Fprintf(w, "%s %q", header.Filename, content)
			}
		}))
		t.Cleanup(front.Close)
		c.connect("shop", &service{Server: front}, M{
			"transport": "rest_api", "headers": M{"X-Key": "invented-key"}, "rules": []M{{"effect": "approval"}},
			"openapi": `{"swagger":"2.0","paths":{"/":{"post":{"operationId":"send","consumes":["multipart/form-data"],"parameters":[
				{"name":"X-Key","in":"header","required":true,"type":"string"},{"name":"file","in":"formData","type":"file"}]}}}}`,
		})
		_, p := c.ada.Start("Work", nil)
		p.Must(`printf 'a\000' >plan.bin; ln -s /etc/passwd link`)
		file := func(name string) M { return M{"body": M{"file": M{"workspaceFile": name}}} }
		p.Call("shop__send", file("link")).Refused(400, "invalid")
		p.Call("shop__send", file("gone")).Refused(404, "not_found")
		c.Post(asksApproval(p, "shop__send", file("plan.bin"))+"/approve", nil).OK()
		p.Must("printf b >plan.bin")
		asksApproval(p, "shop__send", file("plan.bin"))
		p.Must(`printf 'a\000' >plan.bin`)
		p.Call("shop__send", file("plan.bin")).OK().Has(M{
			"content": []M{{"type": "text", "text": `plan.bin "a\x00"`}}, "headers": M{"Link": `</next?key=[masked]>; rel="next"`},
		})
	})
}
