package skill

import (
	"errors"
	"testing"

	"github.com/belay/belay/internal/fault"
)

func TestTwoSkillsOfAnAgentCannotShareAFolder(t *testing.T) {
	for _, c := range []struct {
		first, second string
		clash         bool
	}{
		{"deploy", "deploy-2", false},
		{"deploy", "deploy", true},
		{"deploy", "DEPLOY", true},
		{"caf\u00e9", "cafe\u0301", true}, // two ways to write the same accent
		{"caf\u00e9", "cafe", false},
	} {
		names := runtimeNames{}
		err := errors.Join(names.add("one", c.first), names.add("two", c.second))
		if c.clash && !fault.Is(err, fault.Conflict) || !c.clash && err != nil {
			t.Errorf("%q and %q: got %v, want clash = %t", c.first, c.second, err, c.clash)
		}
	}
}
