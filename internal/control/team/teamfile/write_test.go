package teamfile

import (
	"os"
	"path/filepath"
	"testing"
)

func TestWriteStaysInsideItsFolder(t *testing.T) {
	outer := t.TempDir()
	dir, beside := filepath.Join(outer, "team"), filepath.Join(outer, "beside")
	for _, err := range []error{os.Mkdir(dir, 0o755), os.Mkdir(beside, 0o755), os.Symlink(beside, filepath.Join(dir, "link"))} {
		if err != nil {
			t.Fatal(err)
		}
	}
	for _, path := range []string{"../beside/a", beside + "/a", `..\beside\a`, "link/a"} {
		if err := Write(dir, Files{{Path: path, Text: "x"}}, true); err == nil {
			t.Errorf("%s was written", path)
		}
	}
	if entries, _ := os.ReadDir(beside); len(entries) > 0 {
		t.Errorf("files were written outside: %v", entries)
	}
}
