package connection

import (
	"testing"
)

func TestWhoseCredentialACallUses(t *testing.T) {
	for name, c := range map[string]struct {
		reach  Reach
		person *string
		want   string
	}{
		"shared":                   {Reach{CredentialPolicy: Shared}, new("ann"), ""},
		"per agent":                {Reach{CredentialPolicy: PerAgent}, new("ann"), "dev"},
		"per user":                 {Reach{CredentialPolicy: PerUser}, new("ann"), "ann"},
		"per user, with no person": {Reach{CredentialPolicy: PerUser}, nil, ""},
	} {
		if got := ownerFor(Config{Reach: c.reach}, "dev", c.person); got != c.want {
			t.Errorf("%s: owner %q, want %q", name, got, c.want)
		}
	}
}
