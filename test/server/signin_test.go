package server_test

import (
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/belay/belay/internal/connector/oauth/oauthtest"
)

func TestAnOAuthSignInWorksOnceAndItsTokenIsRenewedOnceAndNeverShown(t *testing.T) {
	eachFixture(t, func(t *testing.T, c fixture) {
		issuer, shop := oauthtest.New(t), c.service()
		front := httptest.NewServer(issuer.Protect(shop.Config.Handler))
		t.Cleanup(func() { hangUp(front) })
		path, made := c.connect("shop", shop, M{"url": front.URL, "oauth": M{}})
		c.mentions(made.Text("healthReason"), "belay connection login")
		back := issuer.Approve(t, c.Post(path+"/oauth", nil).OK().Text("authorizationUrl")).RequestURI()
		c.As("").Get(strings.Replace(back, "state=", "state=x", 1)).Refused(400, "invalid")
		c.As("").Get(back).OK()
		c.As("").Get(back).Refused(400, "invalid")
		c.Get(path).Has(M{"health": "healthy"})

		_, p := c.ada.Start("Work", nil)
		c.mentions(p.Call("shop__look", nil).OK().Text("content.0.text"), "Bearer [masked]")
		issuer.Expire()
		var calls sync.WaitGroup
		for range 8 {
			calls.Go(func() { p.Call("shop__buy", nil).OK().Has(M{"ok": true}) })
		}
		calls.Wait()
		shop.set(func() {})
		if issuer.Refreshes() != 1 || len(shop.calls) != 9 {
			t.Errorf("%d renewals and %d calls", issuer.Refreshes(), len(shop.calls))
		}

		issuer.Revoke()
		p.CallWithID("refused", "shop__buy", nil).Refused(424, "credential_rejected")
		c.mentions(c.Get(path).Has(M{"health": "unhealthy"}).Text("healthReason"), "credential_rejected")
		c.As("").Get(issuer.Approve(t, c.Post(path+"/oauth", nil).OK().Text("authorizationUrl")).RequestURI()).OK()
		p.CallWithID("refused", "shop__buy", nil).OK().Has(M{"ok": true})
	})
}

func TestANewConnectionSignsInByOAuthOnlyIfItWasGivenNoOtherWay(t *testing.T) {
	eachFixture(t, func(t *testing.T, c fixture) {
		shop := c.service()
		front := httptest.NewServer(oauthtest.New(t).Protect(shop.Config.Handler))
		t.Cleanup(func() { hangUp(front) })
		plain, _ := c.connect("plain", shop, M{"url": front.URL})
		c.Post(plain+"/oauth", nil).OK()
		keyed, _ := c.connect("keyed", shop, M{"url": front.URL, "credentialFields": []string{"Authorization"}})
		c.Post(keyed+"/oauth", nil).Refused(409, "conflict")
	})
}
