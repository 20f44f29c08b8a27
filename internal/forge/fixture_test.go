package forge_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/belay/belay/internal/forge"
	"github.com/belay/belay/internal/forge/forgetest"
	"github.com/belay/belay/internal/testenv"
)

func TestMain(m *testing.M) {
	testenv.Overlap()
	m.Run()
}

const (
	branch   = "belay/work"
	original = "one\ntwo\nthree\nfour\n"
	changed  = "one\n2\n3\nfour\n"
)

// fixture is a repository, and the client of an account that can write to it.
type fixture struct {
	*forgetest.Forge
	owner, bot *forgetest.User
	repo       *forgetest.Repo
	client     forge.Client
}

func newFixture(f *forgetest.Forge, private bool) *fixture {
	x := &fixture{Forge: f, owner: f.User("owner"), bot: f.User("bot")}
	x.repo = f.Repo(x.owner, forgetest.RepoOptions{Private: private, Files: forgetest.Files{"a.txt": original}})
	x.repo.Grant(x.bot, forgetest.Write)
	x.client = f.Client(x.bot.Credential())
	return x
}

// onEach runs test on a public repository of each kind of forge.
func onEach(t *testing.T, test func(t *testing.T, x *fixture)) {
	t.Parallel()
	forgetest.Each(t, func(t *testing.T, f *forgetest.Forge) { test(t, newFixture(f, false)) })
}

// openPull opens the bot's pull request, which changes lines 2 and 3 of a.txt.
func (x *fixture) openPull() *forgetest.Issue {
	x.repo.Push(x.bot, branch, forgetest.Files{"a.txt": changed})
	return x.repo.OpenPull(x.bot, x.repo, branch, "Use digits", "")
}

// result lets a test write must(call()).in(t).
type result[T any] struct {
	value T
	err   error
}

func must[T any](value T, err error) result[T] { return result[T]{value, err} }

func (r result[T]) in(t *testing.T) T {
	t.Helper()
	check(t, r.err)
	return r.value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func errOf[T any](_ T, err error) error { return err }

func same[T any](t *testing.T, got, want T, options ...cmp.Option) {
	t.Helper()
	if diff := cmp.Diff(want, got, append(options, cmpopts.EquateEmpty())...); diff != "" {
		t.Fatalf("(-want +got):\n%s", diff)
	}
}

func wantCause(t *testing.T, err error, cause forge.Cause, words string) forge.Error {
	t.Helper()
	failure, ok := errors.AsType[*forge.Error](err)
	if !ok || failure.Cause != cause || !strings.Contains(err.Error(), words) || err.Error() != failure.Message {
		t.Fatalf("got %#v, want %s with %q", err, cause, words)
	}
	return *failure
}
