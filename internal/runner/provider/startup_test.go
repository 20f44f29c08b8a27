package provider

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/wire"
)

func TestStartupFilesGoOnlyFromAnIsolatedHomeAndNoLinkIsFollowed(t *testing.T) {
	for mode, stays := range map[enum.HomeMode]bool{"isolated": false, "preconfigured": true} {
		run := Run{Home: t.TempDir(), Agent: wire.Agent{HomeMode: mode}}
		link, target := filepath.Join(run.Home, ".zshenv"), filepath.Join(t.TempDir(), "outside")
		if err := errors.Join(os.WriteFile(target, nil, 0o600), os.Symlink(target, link), run.RemoveStartupFiles()); err != nil {
			t.Fatal(err)
		}
		if _, err := os.Lstat(link); (err == nil) != stays {
			t.Errorf("%s: the file stays: %t, want %t", mode, err == nil, stays)
		}
		if _, err := os.Stat(target); err != nil {
			t.Errorf("%s: the link's target is gone: %v", mode, err)
		}
	}
}
