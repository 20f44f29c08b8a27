package server_test

import (
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/internal/control/signature"
	"github.com/belay/belay/internal/testenv/servertest"
)

func TestAConnectionThatARunCannotUseIsOmittedAndTheRunGoesOn(t *testing.T) {
	eachClimb(t, func(_ *testing.T, c climb) {
		shop, down := c.service(), c.service()
		down.set(func() { down.accepts = func(string) bool { return false } })
		c.connect("a-good", shop, nil)
		path, made := c.connect("b-down", down, nil)
		c.mentions(made.Has(M{"health": "unhealthy"}).Text("healthReason"), "credential_rejected")
		c.connect("c-disabled", shop, M{"enabled": false})
		c.connect("d-archived", shop, M{"status": "archived"})
		c.connect("e-keyless", shop, M{"credentialPolicy": "per_agent"})
		_, p := c.ada.Start("Work", nil)
		c.toolsOf(p).At("connections").Are("a-good")
		c.toolsOf(p).At("omitted").Pluck("connection").Are("b-down", "c-disabled", "d-archived", "e-keyless")

		down.set(func() { down.accepts = nil })
		c.Post(path+"/refresh", nil).OK().Has(M{"health": "healthy", "healthReason": nil})
		c.Put("/api/connections/"+c.acme.List("connections").Text("4.id")+"/credentials", M{
			"ownerId": c.ada.ID, "values": M{"Authorization": "adas-key"},
		}).OK()
		_, p = c.ada.Start("Later", nil)
		c.toolsOf(p).At("connections").Are("a-good", "b-down", "e-keyless")
		p.Call("e-keyless__look", nil).OK()
		c.saw(shop, "look {} Bearer adas-key")
	})
}

func TestAnOriginConnectionIsOnlyOnItsOwnIssuesAndAnotherOnlyAfterOptIn(t *testing.T) {
	eachClimb(t, func(_ *testing.T, c climb) {
		shop, pat := c.service(), newPerson(c.Server, c.acme, "member")
		bot, made := c.connect("bot", shop, M{"availability": "origin", "inboundAgentId": c.ada.ID})
		phone, _ := c.connect("phone", shop, M{"availability": "responsible_user"})
		post := func(key, body string, at time.Time) servertest.Reply {
			stamp := strconv.FormatInt(at.Unix(), 10)
			return c.As("").With("X-Belay-Timestamp", stamp).
				With("X-Belay-Signature", "sha256="+hex.EncodeToString(signature.Sign(key, stamp, []byte(body)))).
				Do("POST", bot+"/inbound", strings.NewReader(body))
		}
		key, now := made.Text("inboundSecret"), time.Now()
		post("wrong", "{}", now).Refused(401, "unauthorized")
		post(key, "{}", now.Add(-time.Hour)).Refused(401, "unauthorized")
		post(key, `{"title":"Review 7"}`, now).Created().Has(M{"identifier": "ACME-1"})
		post(key, `{"title":"Review 7"}`, now).Refused(409, "conflict")
		c.acme.List("issues").At("0").Has(M{"title": "Review 7", "originConnectionId": made.ID()})
		c.toolsOf(c.ada.Next()).At("connections").Are("bot")

		assign := func() *servertest.Puppet {
			pat.Post(c.acme.Path+"/issues", M{"title": "Work", "assigneeAgentId": c.ada.ID}).Created()
			return c.ada.Next()
		}
		c.Post(phone+"/opt-in", nil).OK()
		p := assign()
		c.toolsOf(p).At("connections").Are()
		p.Call("bot__look", nil).Refused(403, "tool_not_advertised")
		pat.Post(phone+"/opt-in", nil).OK()
		p = assign()
		c.toolsOf(p).At("connections").Are("phone")
		p.Call("phone__look", nil).OK()
		pat.Delete(phone + "/opt-in").OK()
		p.Call("phone__look", nil).Refused(403, "tool_not_advertised")
	})
}

func TestAPerUserConnectionStaysWhenUnhealthyAndFollowsWhoeverGivesTheInstruction(t *testing.T) {
	eachClimb(t, func(t *testing.T, c climb) {
		shop := c.service()
		pat, sam, kim := newPerson(c.Server, c.acme, "member"), newPerson(c.Server, c.acme, "member"), newPerson(c.Server, c.acme, "owner")
		path, made := c.connect("shop", shop, M{"credentialPolicy": "per_user"})
		made.Has(M{"health": "unknown"})
		shared, _ := c.connect("shared", shop, M{"oauth": M{}})
		pat.Put(shared+"/credentials", M{"values": M{"Authorization": "x"}}).Refused(403, "forbidden")
		pat.Post(shared+"/oauth", nil).Refused(403, "forbidden")
		pat.Delete(path+"/credentials?ownerId="+sam.id).Refused(403, "forbidden")
		for i, person := range []servertest.Caller{pat.Caller, sam.Caller} {
			person.Put(path+"/credentials", M{"values": M{"Authorization": fmt.Sprint("key-of-", i)}}).OK()
		}
		pat.Put(path+"/credentials", M{"values": M{"X-Other": "x"}}).Refused(400, "invalid")
		kim.Put(path+"/credentials", M{"ownerId": pat.id, "values": M{"Authorization": "x"}}).Refused(403, "forbidden")
		pat.Get(path + "/credentials").OK().Pluck("ownerId").Are(pat.id)
		shop.set(func() { shop.broken = true })
		pat.Put(path+"/credentials", M{"values": M{"Authorization": "key-of-0"}}).OK()
		c.Get(path).Has(M{"health": "unhealthy"})
		shop.set(func() { shop.broken = false })

		issue := pat.Post(c.acme.Path+"/issues", M{"title": "Work", "assigneeAgentId": c.ada.ID}).Created()
		p := c.ada.Next()
		p.Call("shop__look", nil).OK()
		approval := "/api/approvals/" + p.Call("shop__burn", nil).Want(403).Text("details.approvalId")
		kim.Post(approval+"/approve", nil).Refused(403, "forbidden")
		for _, person := range []servertest.Caller{sam.Caller, kim.Caller} {
			person.Post("/api/issues/"+issue.ID()+"/comments", M{"body": "Go on"}).Created()
			p.Exit(0)
			p = c.ada.Next()
			p.Call("shop__look", nil)
		}
		p.Call("shop__look", nil).Refused(424, "credential_missing")
		c.saw(shop, "look {} Bearer key-of-0", "look {} Bearer key-of-1")

		c.Patch(path, M{"url": c.service().URL}).OK()
		if held := c.Get(path + "/credentials").OK(); len(held.Items()) > 0 {
			t.Errorf("another host would get %s", held)
		}
	})
}

func TestOnlyTheOperatorSaysWhereAConnectionGoes(t *testing.T) {
	eachClimb(t, func(_ *testing.T, c climb) {
		owner := newPerson(c.Server, c.acme, "owner")
		owner.Post(c.acme.Path+"/connections", draftConnection("mine")).Refused(403, "forbidden")
		path := "/api/connections/" + c.Post(c.acme.Path+"/connections", draftConnection("shop")).Created().ID()
		c.Post(c.acme.Path+"/connections", draftConnection("SHOP")).Refused(409, "conflict")
		for field, value := range (M{
			"url": "https://other.invalid", "headers": M{}, "settings": M{}, "oauth": M{}, "openapi": "{}", "openapiUrl": "https://mcp.invalid/a",
			"credentialFields": []string{}, "credentialPolicy": "shared", "risks": M{},
		}) {
			owner.Patch(path, M{field: value}).Refused(403, "forbidden")
		}
		owner.Patch(path, M{"instructions": "Be kind."}).OK()
		for _, bad := range []M{{"url": "ftp://mcp.invalid"}, {"url": "https://a:b@mcp.invalid"}, {
			"rules": []M{{"effect": "deny", "matches": "("}},
		}, {"headers": M{"a b": "c"}}} {
			c.Patch(path, bad).Refused(400, "invalid")
		}
	})
}
