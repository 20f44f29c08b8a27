package forge_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/belay/belay/internal/forge"
	"github.com/belay/belay/internal/forge/forgetest"
)

func TestAPullRequestFromDraftToMerge(t *testing.T) {
	onEach(t, func(t *testing.T, x *fixture) {
		ctx, repo, head := t.Context(), x.repo.Repo, forge.Branch{Repo: x.repo.Repo, Name: branch}
		commit := x.repo.Push(x.bot, branch, forgetest.Files{"a.txt": changed})
		wantCause(t, errOf(x.client.FindPull(ctx, repo, head, "main")), forge.NotFound, "")
		draft := forge.PullDraft{Text: forge.Text{Title: "Title", Body: "Body"}, Head: head, Base: "main", Draft: true}
		opened := must(x.client.OpenPull(ctx, repo, draft)).in(t)
		pull := x.repo.Issue(opened.Number)
		want := forge.Pull{
			Issue: forge.Issue{Text: draft.Text, Number: 1, URL: pull.URL(), Author: forge.User{Login: x.bot.Login}, IsPull: true, Open: true},
			Head:  head, HeadCommit: commit, Base: "main", Draft: true,
		}
		anyTime := cmpopts.IgnoreFields(forge.Issue{}, "CreatedAt", "UpdatedAt")
		same(t, opened, want, anyTime)
		same(t, must(x.client.FindPull(ctx, repo, head, "main")).in(t), want, anyTime)
		same(t, must(x.client.Issue(ctx, repo, 1)).in(t), want.Issue, anyTime)
		wantCause(t, errOf(x.client.OpenPull(ctx, repo, draft)), forge.Exists, "already exists")

		edit := func(patch forge.PullPatch) {
			t.Helper()
			check(t, x.client.EditPull(ctx, repo, 1, patch))
			same(t, must(x.client.Pull(ctx, repo, 1)).in(t), want, anyTime)
		}
		want.Title = "New title"
		edit(forge.PullPatch{Title: &want.Title})
		for _, want.Draft = range []bool{false, true, true, false} {
			edit(forge.PullPatch{Draft: &want.Draft})
		}
		want.Body = ""
		edit(forge.PullPatch{Body: &want.Body})
		want.HeadCommit = x.repo.Push(x.bot, branch, forgetest.Files{"b.txt": "new\n"})
		edit(forge.PullPatch{})
		same(t, x.repo.File("refs/pull/1/head", "b.txt"), "new\n")

		x.repo.Push(x.owner, "main", forgetest.Files{"base.txt": "only on the base\n"})
		diff := must(x.client.Diff(ctx, repo, 1)).in(t)
		if !strings.HasPrefix(diff, "diff --git a/a.txt") || !strings.Contains(diff, "\n+new\n") || strings.Contains(diff, "base.txt") {
			t.Fatal(diff)
		}

		want.Open, want.MergeCommit = false, pull.Merge(x.owner, forgetest.MergeCommit)
		x.repo.DeleteBranch(x.owner, branch)
		edit(forge.PullPatch{})
	})
}

func TestAClosedPullRequestIsNotFound(t *testing.T) {
	onEach(t, func(t *testing.T, x *fixture) {
		ctx, repo, first := t.Context(), x.repo.Repo, x.openPull()
		draft := forge.PullDraft{Text: forge.Text{Title: "Again"}, Head: forge.Branch{Repo: repo, Name: branch}, Base: "main"}
		for range 2 {
			check(t, x.client.EditPull(ctx, repo, first.Number, forge.PullPatch{Close: true}))
		}
		if got := first.Pull(); got.Open || got.MergeCommit != "" {
			t.Fatalf("got %+v", got)
		}
		wantCause(t, errOf(x.client.FindPull(ctx, repo, draft.Head, "main")), forge.NotFound, "")
		second := must(x.client.OpenPull(ctx, repo, draft)).in(t)
		same(t, must(x.client.FindPull(ctx, repo, draft.Head, "main")).in(t).Number, second.Number)

		x.repo.DeleteBranch(x.owner, branch)
		if got := must(x.client.Pull(ctx, repo, second.Number)).in(t); got.Open || got.Head != draft.Head || got.HeadCommit != second.HeadCommit {
			t.Fatalf("got %+v", got)
		}
		cause := map[forge.Kind]forge.Cause{forge.GitHub: forge.Refused, forge.Gitea: forge.NotFound}[x.Kind]
		wantCause(t, errOf(x.client.OpenPull(ctx, repo, draft)), cause, "")
	})
}

func TestAPullRequestFromAFork(t *testing.T) {
	onEach(t, func(t *testing.T, x *fixture) {
		ctx, repo, outsider := t.Context(), x.repo.Repo, x.User("outsider")
		x.openPull() // from a branch of the same name
		fork, client := x.repo.Fork(outsider, "other-name"), x.Client(outsider.Credential())
		commit := fork.Push(outsider, branch, forgetest.Files{"b": "b"})
		head := forge.Branch{Repo: fork.Repo, Name: branch}
		wantCause(t, errOf(client.FindPull(ctx, repo, head, "main")), forge.NotFound, "")
		opened := must(client.OpenPull(ctx, repo, forge.PullDraft{Text: forge.Text{Title: "Title"}, Head: head, Base: "main", Draft: true})).in(t)
		check(t, client.EditPull(ctx, repo, opened.Number, forge.PullPatch{Draft: new(false)}))
		found := must(client.FindPull(ctx, repo, head, "main")).in(t)
		if found.Number != opened.Number || found.Head != head || found.HeadCommit != commit || found.Draft {
			t.Fatalf("got %+v", found)
		}
		cause := map[forge.Kind]forge.Cause{forge.GitHub: forge.NotFound, forge.Gitea: forge.Forbidden}[x.Kind]
		wantCause(t, client.SetStatus(ctx, repo, commit, forge.Check{Name: "belay", State: forge.CheckPassed}), cause, "")

		fork.Delete()
		same(t, must(client.Pull(ctx, repo, opened.Number)).in(t).Head, forge.Branch{Name: branch})
	})
}
