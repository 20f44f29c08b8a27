package install

import (
	"strings"
	"testing"

	"github.com/belay/belay/internal/connector/release"
)

func TestAnUpgradeKeepsItsKeyAndGetsNoPermissionUnasked(t *testing.T) {
	files := record{
		current: release.Release{Key: "files", Permissions: []string{"files.read:/a"}},
		options: Options{Allow: []string{"files.read:/b"}},
	}
	for name, c := range map[string]struct {
		key         string
		asks, allow []string
		refusal     string // the end of the message; empty if the upgrade is admitted
	}{
		"fewer permissions":      {"files", nil, nil, ""},
		"the same permissions":   {"files", []string{"files.read:/a"}, nil, ""},
		"one given earlier":      {"files", []string{"files.read:/b"}, nil, ""},
		"a new one, allowed":     {"files", []string{"network"}, []string{"network"}, ""},
		"a new one, not allowed": {"files", []string{"files.read:/a", "network"}, nil, "with --allow network"},
		"writing what it read":   {"files", []string{"files.write:/a", "network"}, []string{"network"}, "with --allow files.write:/a"},
		"two new ones":           {"files", []string{"files.read:/c", "network"}, nil, "with --allow files.read:/c --allow network"},
		"another connector":      {"mail", nil, nil, "add it as a connector of its own"},
	} {
		err := files.checkUpgrade(release.Release{Key: c.key, Permissions: c.asks}, c.allow)
		if (err == nil) != (c.refusal == "") || err != nil && !strings.HasSuffix(err.Error(), c.refusal) {
			t.Errorf("%s: got %v, want the refusal %q", name, err, c.refusal)
		}
	}
}
