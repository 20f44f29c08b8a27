package issue

import (
	"fmt"
	"strings"

	"github.com/belay/belay/internal/git"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store/db"
	"github.com/belay/belay/internal/wire"
)

// ChangeSize says how much an issue's branch changes.
type ChangeSize struct {
	Files        int  `json:"files"`
	LinesAdded   int  `json:"linesAdded"`
	LinesRemoved int  `json:"linesRemoved"`
	Partial      bool `json:"partial,omitempty" doc:"Only the start of a large patch was counted. Asking for the issue's changes counts all"`
}

// InWords formats the size as in "2 files +10 -3". It is empty for nil.
func (c *ChangeSize) InWords() string {
	if c == nil {
		return ""
	}
	files := "files"
	if c.Files == 1 {
		files = "file"
	}
	words := fmt.Sprintf("%d %s +%d -%d", c.Files, files, c.LinesAdded, c.LinesRemoved)
	if c.Partial {
		return "at least " + words
	}
	return words
}

type storedChangeSize struct {
	Commit string `json:"commit"`
	ChangeSize
}

// ChangeSizeOf returns the size of the issue's change, or nil if its head commit has not been measured.
func ChangeSizeOf(row db.Issue) *ChangeSize {
	if row.ChangeSize == "" {
		return nil
	}
	stored, err := jsonx.Decode[storedChangeSize](row.ChangeSize)
	if err != nil || stored.Commit != ptr.Value(row.HeadCommit) {
		return nil
	}
	return &stored.ChangeSize
}

// SetChangeSize sets the size of the change at the row's head commit. It does not save the row.
func SetChangeSize(row *db.Issue, size ChangeSize) {
	row.ChangeSize = jsonx.Encode(storedChangeSize{ptr.Value(row.HeadCommit), size})
}

// sizeOfPatch counts the files and lines in the output of git diff.
func sizeOfPatch(patch wire.Patch) ChangeSize {
	files := git.SplitPatch(patch.Text)
	size := ChangeSize{Files: len(files), Partial: patch.Truncated}
	for _, file := range files {
		size.LinesAdded += strings.Count(file.Hunks, "\n+")
		size.LinesRemoved += strings.Count(file.Hunks, "\n-")
	}
	return size
}
