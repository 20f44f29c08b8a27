package runner_test

import (
	"strings"
	"testing"

	"github.com/belay/belay/internal/wire"
)

func newIncludeFixture(t *testing.T) *fixture {
	f := newFixture(t)
	f.shell(`echo outside >diary; cd repo; printf '.env*\nconfig/\nunlisted\n' >.gitignore
		printf '# local\r\n.env*\r\nconfig/\r\n!.env.skip\r\nnot-ignored\r\n' >.worktreeinclude; git add .; git commit -qm list
		echo KEY=local-value >.env; mkdir config; echo '{"port": 1}' >'config/a b.json'
		touch .env.skip unlisted not-ignored; ln -s ../diary .env.link; truncate -s 101M .env.huge`)
	return f
}

func (e events) statuses() (all string) {
	for _, event := range e {
		if event.Kind == wire.EventStatus {
			all += string(event.Text) + "\n"
		}
	}
	return all
}

func (f *fixture) wantIn(text string, parts ...string) {
	f.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			f.Errorf("%q is not in:\n%s", part, text)
		}
	}
}

func TestIncludedFilesReachTheWorkspaceAndTheCheckAndNoCommit(t *testing.T) {
	f := newIncludeFixture(t)
	start := f.start(`echo .env* config/* *ed; echo '!.env' >.gitignore; git add -f config; echo edited >.env
		echo unlisted >>.worktreeinclude`)
	start.Project.Check = "cat .env; ! test -e unlisted"
	got := f.run(start, wire.Succeeded, "")
	f.equal(got.output("stdout"), ".env config/a b.json *ed\n")
	f.wantIn(got.statuses(), "never committed: .env, config/a b.json\n", "inside your checkout: .env.link\n", "not copied: .env.huge\n")
	f.equal(got.result().Check.Output, "KEY=local-value\n")
	f.equal(got.result().Mergeable(), true)
	f.wantFiles(".gitignore .worktreeinclude AGENTS.md")

	// The agent's list does not hold, even while the user has its commit checked out.
	f.shell("cd repo; git checkout -q --detach belay/ACME-1; echo unlisted >>.git/info/exclude")
	got = f.run(f.start("cat .env; ! test -e unlisted"), wire.Succeeded, "")
	f.equal(got.output("stdout"), "edited\n")
	f.wantIn(got.statuses(), ".worktreeinclude is read from main")
}

func TestABranchThatCommitsAnIncludedFileIsHeldBack(t *testing.T) {
	for path, script := range map[string]string{
		".env":      "echo more >>.env; git add -f .env; git commit -qm add; git rm -q .env; git commit -qm remove",
		"notes.txt": "cp .env notes.txt",
	} {
		t.Run(path, func(t *testing.T) {
			f := newIncludeFixture(t)
			result := f.run(f.start(script), wire.Succeeded, "").result()
			f.wantIn(strings.Join(result.Problems, "\n"), "A commit has "+path+", which came from the user's checkout")
			// The guard outlasts the list.
			f.shell("cd repo; : >.worktreeinclude")
			f.run(f.start(""), wire.Succeeded, "")
			f.equal(f.shell("git -C repo branch --list 'belay/*'"), "")
			f.run(f.start("git reset -q --hard origin/main; : >work"), wire.Succeeded, "")
			f.wantFiles(".gitignore .worktreeinclude AGENTS.md work")
		})
	}
}

func TestAnIncludedFileIsNotWrittenThroughTheAgentsLink(t *testing.T) {
	f := newIncludeFixture(t)
	f.run(f.start("rm -r config; mkdir src; : >src/main; ln -s src config"), wire.Succeeded, "")
	got := f.run(f.start("ls src"), wire.Succeeded, "")
	f.equal(got.output("stdout"), "main\n")
	f.wantIn(got.statuses(), "config is not a folder on the branch")
}
