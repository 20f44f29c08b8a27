package install

import (
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/connector/release"
	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/fault"
)

func TestAConnectorsNameIsSafeInACommand(t *testing.T) {
	for _, name := range []string{"a", "7zip", "My_files-1.2", strings.Repeat("a", 64)} {
		if err := checkName(name); err != nil {
			t.Errorf("%q was refused: %v", name, err)
		}
	}
	for _, name := range []string{"", "-files", "..", "my files", "a/b", "a;b", "é", "files\n", strings.Repeat("a", 65)} {
		if err := checkName(name); !fault.Is(err, fault.Invalid) {
			t.Errorf("%q: got %v, want invalid", name, err)
		}
	}
}

func TestEveryoneSeesPermissionsButOnlyTheOperatorSeesArguments(t *testing.T) {
	r := record{
		current: release.Release{Permissions: []string{"network"}},
		options: Options{Allow: []string{"network", "files.read:/a"}, Args: []string{"hunter2"}},
	}
	for operator, wantArgs := range map[bool][]string{true: {"hunter2"}, false: nil} {
		got := r.view(control.Actor{Operator: operator})
		if !slices.Equal(got.Args, wantArgs) || !slices.Equal(got.Permissions, []string{"files.read:/a", "network"}) {
			t.Errorf("operator = %t: arguments %q, permissions %q", operator, got.Args, got.Permissions)
		}
	}
}
