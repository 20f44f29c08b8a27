package forge_test

import (
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"github.com/belay/belay/internal/forge"
	"github.com/belay/belay/internal/forge/forgetest"
)

func TestAnAccountSeesItselfAndItsRepository(t *testing.T) {
	onEach(t, func(t *testing.T, x *fixture) {
		ctx, repo := t.Context(), x.repo.Repo
		same(t, len(x.Requests(forgetest.Any)), 0)
		same(t, must(x.client.Self(ctx)).in(t), forge.User{Login: x.bot.Login})
		same(t, must(x.client.Repository(ctx, repo)).in(t), forge.Repository{Repo: repo, DefaultBranch: "main", CanPush: true})
		same(t, must(x.Client(x.User("stranger").Credential()).Repository(ctx, repo)).in(t).CanPush, false)

		commit := x.repo.Push(x.bot, "belay/a#b%c", forgetest.Files{"b": "b"})
		same(t, must(x.client.BranchTip(ctx, repo, "belay/a#b%c")).in(t), commit)
		wantCause(t, errOf(x.client.BranchTip(ctx, repo, "belay")), forge.NotFound, "")

		x.repo.Archive()
		same(t, must(x.client.Repository(ctx, repo)).in(t).CanPush, false)
	})
}

func TestOnlyThoseWhoCanPushCanWrite(t *testing.T) {
	onEach(t, func(t *testing.T, x *fixture) {
		reader, writer := x.User("reader"), x.User("writer")
		x.repo.Grant(reader, forgetest.Read)
		x.repo.Grant(writer, forgetest.Write)
		for login, want := range map[string]bool{
			x.owner.Login: true, strings.ToUpper(writer.Login): true, reader.Login: false, x.User("stranger").Login: false, "missing": false,
		} {
			if got := must(x.client.CanWrite(t.Context(), x.repo.Repo, login)).in(t); got != want {
				t.Errorf("%s: got %v", login, got)
			}
		}
		x.repo.Grant(writer, forgetest.Read)
		same(t, must(x.client.CanWrite(t.Context(), x.repo.Repo, writer.Login)).in(t), false)
		same(t, must(x.Client(reader.Credential()).CanWrite(t.Context(), x.repo.Repo, x.owner.Login)).in(t), true)
	})
}

func TestARenamedRepositoryIsFollowedOnlyForReading(t *testing.T) {
	onEach(t, func(t *testing.T, x *fixture) {
		old, issue := x.repo.Repo, x.repo.OpenIssue(x.owner, "Title", "")
		x.repo.Rename("renamed")
		same(t, must(x.client.Repository(t.Context(), old)).in(t).Repo, x.repo.Repo)
		wantCause(t, errOf(x.client.AddComment(t.Context(), old, issue.Number, "hello")), forge.Refused, "new name")
		same(t, len(x.Requests(forgetest.Writes)), 1)
		same(t, issue.Comments(), nil)
	})
}

func TestForkFindsOrMakesOneWhateverItsName(t *testing.T) {
	onEach(t, func(t *testing.T, x *fixture) {
		fresh, hasFork, hasNamesake := x.User("fresh"), x.User("forker"), x.User("namesake")
		x.repo.Fork(hasFork, "mine")
		x.Repo(hasNamesake, forgetest.RepoOptions{Name: x.repo.Name})
		for _, user := range []*forgetest.User{fresh, hasFork, hasNamesake} {
			client := x.Client(user.Credential())
			fork := must(client.Fork(t.Context(), x.repo.Repo)).in(t)
			same(t, fork.Owner, user.Login)
			same(t, fork.Name == x.repo.Name, user == fresh)
			same(t, fork.Name == "mine", user == hasFork)
			same(t, must(client.BranchTip(t.Context(), fork, "main")).in(t), x.repo.Tip("main"))
			same(t, must(client.Fork(t.Context(), x.repo.Repo)).in(t), fork)
		}
	})
}

func TestTheGitCredentialPushesUnlessTheBranchIsProtected(t *testing.T) {
	t.Parallel()
	forgetest.Each(t, func(t *testing.T, f *forgetest.Forge) {
		x, dir := newFixture(f, true), t.TempDir()
		x.repo.Protect("locked/*")
		username, password, err := x.client.GitCredential(t.Context(), x.repo.Repo)
		check(t, err)
		remote := strings.Replace(x.repo.Remote(), "://", "://"+username+":"+password+"@", 1)
		git := func(args ...string) (string, error) {
			command := exec.Command("git", append([]string{"-c", "credential.helper="}, args...)...)
			command.Dir, command.Env = dir, append(command.Environ(), "GIT_TERMINAL_PROMPT=0")
			output, err := command.CombinedOutput()
			return string(output), err
		}
		if _, err := git("ls-remote", x.repo.Remote()); err == nil {
			t.Fatal("a private repository was read without a token")
		}
		must(git("clone", "--bare", remote, ".")).in(t)
		must(git("push", remote, "main:free")).in(t)
		same(t, x.repo.Tip("free"), x.repo.Tip("main"))
		same(t, x.Requests(forgetest.Pushes)[0].Status, http.StatusOK)
		if output, err := git("push", remote, "main:locked/one"); err == nil || !strings.Contains(strings.ToLower(output), "protected branch") {
			t.Fatalf("got %v: %s", err, output)
		}
	})
}
