package skill

import (
	"testing"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
)

// The check only reads the source's text: nothing is opened or fetched.
func TestOnlyTheOperatorNamesAPathOrSSH(t *testing.T) {
	owner := control.Actor{Type: control.ActorUser, Role: enum.UserOwner}
	for address, forOwners := range map[string]bool{
		"https://example.com/skills.git":   true,
		"git://example.com/skills.git":     true,
		"ssh://git@example.com/skills.git": false,
		"git@example.com:skills.git":       false,
		"file:///srv/skills":               false,
		"/srv/skills":                      false,
	} {
		origin := Origin{Source: address}
		if err := origin.check(owner); forOwners && err != nil || !forOwners && !fault.Is(err, fault.Forbidden) {
			t.Errorf("%s for an owner: got %v, want allowed = %t", address, err, forOwners)
		}
		if err := origin.check(control.Actor{Operator: true}); err != nil {
			t.Errorf("%s for the operator: %v", address, err)
		}
	}
	if err := (Origin{Source: "./skills"}).check(control.Actor{Operator: true}); !fault.Is(err, fault.Invalid) {
		t.Errorf("a relative path: got %v, want invalid", err)
	}
}
