package cli

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/belay/belay/internal/control/skill"
	"github.com/belay/belay/internal/fault"
)

func TestALocalFolderWinsOverARepositoryOfItsName(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.MkdirAll("team/skills", 0o755); err != nil {
		t.Fatal(err)
	}
	if got, err := locateSkills("team/skills", skill.ImportRequest{}); err != nil || !filepath.IsAbs(got.Source) {
		t.Errorf("a folder that exists: got %q, %v", got.Source, err)
	}
	if got, err := locateSkills("other/skills", skill.ImportRequest{}); err != nil || got.Source != "other/skills" {
		t.Errorf("a repository: got %q, %v", got.Source, err)
	}
	if got, err := locateSkills("team/slip", skill.ImportRequest{}); !fault.Is(err, fault.NotFound) {
		t.Errorf("a slip in a folder's path: got %q, %v", got.Source, err)
	}
}
