package server_test

import (
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/internal/control/connection"
	"github.com/belay/belay/internal/control/secret"
	"github.com/belay/belay/internal/store"
)

func TestChecksOfAPerUserConnectionInTroubleBackOff(t *testing.T) {
	eachClimb(t, func(t *testing.T, c climb) {
		shop, pat := c.service(), newPerson(c.Server, c.acme, "member")
		path, made := c.connect("shop", shop, M{"credentialPolicy": "per_user"})
		logIn := func() { pat.Put(path+"/credentials", M{"values": M{"Authorization": "pats-key"}}).OK() }
		logIn()
		shop.set(func() { shop.broken = true })
		logIn()

		// A periodic check uses no user's credential and calls no connector, so any master key will do and no transport is needed.
		secrets, err := secret.New(c.Store, strings.Repeat("k", 52))
		if err != nil {
			t.Fatal(err)
		}
		checker := &connection.Service{Store: c.Store, Secrets: secrets}
		failuresAfter := func(wait time.Duration) int64 {
			t.Helper()
			row, err := c.Store.GetConnection(t.Context(), made.ID())
			if err == nil {
				err = checker.CheckDue(t.Context(), store.Time(row.CheckedAt).Add(wait))
			}
			if err == nil {
				row, err = c.Store.GetConnection(t.Context(), made.ID())
			}
			if err != nil {
				t.Fatal(err)
			}
			return row.FailedChecks
		}
		for i, seconds := range []int{20, 40, 80, 160, 320, 640, 900, 900} {
			wait, before := time.Duration(seconds)*time.Second, int64(i+1)
			if early, late := failuresAfter(wait-time.Second), failuresAfter(wait+time.Second); early != before || late != before+1 {
				t.Fatalf("%d failed checks just before %v and %d just after, want %d and %d", early, wait, late, before, before+1)
			}
		}
		c.mentions(c.Get(path).Has(M{"health": "unhealthy"}).Text("healthReason"), "connection_")

		shop.set(func() { shop.broken = false })
		logIn()
		if failures := failuresAfter(time.Hour); failures != 0 {
			t.Errorf("a healthy connection has %d failed checks", failures)
		}
	})
}
