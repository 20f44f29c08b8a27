package merge

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/internal/git"
)

// fakeGit returns a repository whose git runs script if one of its arguments is word, and otherwise prints nothing.
func fakeGit(t *testing.T, word, script string) git.Repo {
	t.Helper()
	dir := t.TempDir()
	program := "#!/bin/sh\ncase \" $* \" in *' " + word + " '*) " + script + ";; esac\n"
	if err := os.WriteFile(filepath.Join(dir, "git"), []byte(program), 0o755); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", dir)
	return git.Repo{Dir: dir}
}

func TestAKilledGitListsNoConflicts(t *testing.T) {
	for _, printed := range []string{"", `\000src/ma`} {
		repo := fakeGit(t, "merge-tree", "printf '"+strings.Repeat("a", 40)+printed+"'; kill -KILL $$")
		if conflicts, err := Conflicts(t.Context(), repo, "main", "work"); err == nil || len(conflicts) > 0 {
			t.Errorf("%q: got %q, %v", printed, conflicts, err)
		}
	}
}

func TestOutputThatIsCutShortIsAnError(t *testing.T) {
	for name, test := range map[string]struct{ word, script string }{
		"killed in a count":  {"--numstat", `printf '1\t2\ta\0003'; kill -KILL $$`},
		"killed in a rename": {"--numstat", `printf '1\t2\t\000old\000'; kill -KILL $$`},
		"cut in a path":      {"--numstat", `printf '1\t2\tsrc/ma'`},
		"cut in a commit":    {"--topo-order", `printf 'commit 1\n\0002\nAda'`},
	} {
		t.Run(name, func(t *testing.T) {
			preview := Preview{repo: fakeGit(t, test.word, test.script)}
			if changes, err := preview.Changes(t.Context()); err == nil || len(changes.Files) > 0 {
				t.Errorf("got %+v, %v", changes, err)
			}
		})
	}
}

func TestAFoldedTrailerStaysOutOfTheSubject(t *testing.T) {
	user := git.Identity{Name: "Pat", Email: "pat@example.com"}
	repo := git.Repo{Dir: t.TempDir()}.WithEnv("GIT_CONFIG_GLOBAL=" + os.DevNull).WithEnv(user.AsAuthor()...).WithEnv(user.AsCommitter()...)
	for _, args := range [][]string{
		{"init"}, {"commit", "--allow-empty", "-m", "Start"}, {"commit", "--allow-empty", "-m", "Fix it\n\nBelay-Run: run-1\n  run-2"},
	} {
		if err := repo.Run(t.Context(), args...); err != nil {
			t.Fatal(err)
		}
	}
	preview := Preview{Branch: Branch{Head: "HEAD", Target: "HEAD^", RunIDs: []string{"run-2"}}, repo: repo}
	if commits, err := preview.commits(t.Context()); err != nil || len(commits) != 1 || commits[0].subject() != "Fix it" || !commits[0].own {
		t.Errorf("got %+v, %v", commits, err)
	}
}
