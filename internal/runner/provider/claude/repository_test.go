package claude

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/internal/runner/provider/providertest"
	"github.com/belay/belay/internal/wire"
)

func TestSettingsTooLongToReadAreReportedWithOrWithoutASandbox(t *testing.T) {
	for _, sandboxed := range []bool{true, false} {
		run := providertest.NewRun("")
		run.Workspace, run.Sandboxed = t.TempDir(), sandboxed
		path := filepath.Join(run.Workspace, sharedSettings)
		settings := `{"a":"` + strings.Repeat("x", 1<<20) + `","permissions":{"deny":["Bash"]}}`
		if err := errors.Join(os.Mkdir(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(settings), 0o600)); err != nil {
			t.Fatal(err)
		}
		var reported []string
		run.Emit = func(event wire.Event) { reported = append(reported, string(event.Text)) }
		if readRepository(run.Run).loaded || len(reported) != 1 || !strings.Contains(reported[0], "MiB") {
			t.Errorf("sandboxed %v: reported %q", sandboxed, reported)
		}
	}
}
