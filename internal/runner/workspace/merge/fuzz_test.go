package merge

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/git"
	"github.com/belay/belay/internal/wire"
)

func FuzzFilesAndCommitsAreReadWholeOrNotAtAll(f *testing.F) {
	f.Add("src/a b.go", "Ada", "Fix it\n\nBelay-Run: run-1\n", uint16(12))
	f.Add("1\t2\t", "", "", uint16(9))
	f.Add("-\t-\tnew\nline", "Zoë", "commit 1\n\x002\nAda", uint16(70))
	f.Fuzz(func(t *testing.T, path, author, message string, cut uint16) {
		_, _ = parseNumstat(path) // only a panic would be wrong
		_, _ = parseCommits(message, "", nil)
		if path == "" || strings.Contains(path+author+message, "\x00") || strings.Contains(author, "\n") {
			return
		}

		counts := fmt.Sprintf("%d\t2\t%s\x000\t1\t\x00%[2]s\x00%[2]s~\x00-\t-\t%[2]s\x00", cut, path)
		files := []wire.ChangedFile{
			{Path: path, LinesAdded: int(cut), LinesRemoved: 2}, {OldPath: path, Path: path + "~", LinesRemoved: 1}, {Path: path, Binary: true},
		}
		readsBack(t, counts, int(cut), files, parseNumstat)

		var listing, sinceBase string
		var commits []commit
		for i, c := range []struct {
			parents, committer, runs string
			sinceBase, own           bool
		}{
			{"", wire.AgentEmail, "", false, false},
			{"1", wire.AgentEmail, "", true, true},
			{"1", wire.AgentEmail, "run-10", true, false},
			{"1", "pat@example.com", "", true, false},
			{"1 2", "pat@example.com", "run-0 run-1", false, true},
		} {
			id := strings.Repeat(fmt.Sprint(i), 40)
			listing += fmt.Sprintf("commit %s\n\x00%s\n%s\na@example.com\n%s\n%s\n%s\x00\n", id, c.parents, author, c.committer, c.runs, message)
			if c.sinceBase {
				sinceBase += id + "\n"
			}
			commits = append(commits, commit{
				id: id, message: strings.TrimSpace(message), author: git.Identity{Name: author, Email: "a@example.com"},
				own: c.own, isMerge: c.parents == "1 2",
			})
		}
		readsBack(t, listing, int(cut), commits, func(text string) ([]commit, error) { return parseCommits(text, sinceBase, []string{"run-1"}) })
	})
}

// readsBack checks that output gives want, and that its first cut bytes give no entry that want lacks.
func readsBack[T comparable](t *testing.T, output string, cut int, want []T, parse func(string) ([]T, error)) {
	t.Helper()
	if got, err := parse(output); err != nil || !slices.Equal(got, want) {
		t.Errorf("%q: got %+v, %v", output, got, err)
	}
	start := output[:cut%len(output)]
	if got, _ := parse(start); !slices.Equal(got, want[:min(len(got), len(want))]) {
		t.Errorf("%q: got %+v", start, got)
	}
}
