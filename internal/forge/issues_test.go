package forge_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/belay/belay/internal/forge"
	"github.com/belay/belay/internal/forge/forgetest"
)

func TestAnIssueAndItsEvents(t *testing.T) {
	onEach(t, func(t *testing.T, x *fixture) {
		ctx, repo, start := t.Context(), x.repo.Repo, time.Now()
		issue := x.repo.OpenIssue(x.owner, "WIP: Title", "Body")
		issue.Label(x.bot, "belay")
		same(t, must(x.client.Issue(ctx, repo, issue.Number)).in(t), forge.Issue{
			Text: forge.Text{Title: "WIP: Title", Body: "Body"}, Number: issue.Number, URL: issue.URL(),
			Author: forge.User{Login: x.owner.Login}, Labels: []string{"belay"}, Open: true, CreatedAt: start, UpdatedAt: start,
		}, cmpopts.EquateApproxTime(time.Minute))

		x.repo.Push(x.owner, branch, forgetest.Files{"b": "b"})
		pull := x.repo.OpenPull(x.owner, x.repo, branch, "Change", "")
		pull.Label(x.bot, "belay")
		pull.Comment(x.owner, "not an event")
		pull.RequestReview(x.owner, x.bot)
		same(t, must(x.client.Events(ctx, repo, pull.Number)).in(t), []forge.Event{
			{Kind: forge.Labeled, Actor: forge.User{Login: x.bot.Login}, Subject: "belay", At: start},
			{Kind: forge.ReviewRequested, Actor: forge.User{Login: x.owner.Login}, Subject: x.bot.Login, At: start},
		}, cmpopts.EquateApproxTime(time.Minute), cmpopts.IgnoreFields(forge.Event{}, "ID"))

		wantCause(t, errOf(x.client.Issue(ctx, repo, 99)), forge.NotFound, "")
		wantCause(t, errOf(x.client.Events(ctx, repo, 99)), forge.NotFound, "")
		wantCause(t, errOf(x.client.Comments(ctx, repo, 99, time.Time{})), forge.NotFound, "")
		wantCause(t, errOf(x.client.AddComment(ctx, repo, 99, "hello")), forge.NotFound, "")
		wantCause(t, errOf(x.client.TextAt(ctx, repo, 99, start)), forge.NotFound, "")
		wantCause(t, errOf(x.client.Pull(ctx, repo, issue.Number)), forge.NotFound, "")
	})
}

func TestUpdatedListsEachKindOfChange(t *testing.T) {
	onEach(t, func(t *testing.T, x *fixture) {
		quiet, pull := x.repo.OpenIssue(x.owner, "Quiet", ""), x.openPull()
		line := forgetest.Line("a.txt", 2, "Why?")
		for _, step := range []struct {
			name   string
			change func()
		}{
			{"comment", func() { pull.Comment(x.owner, "hello") }},
			{"label", func() { pull.Label(x.owner, "belay") }},
			{"request", func() { pull.RequestReview(x.bot, x.owner) }},
			{"review", func() { pull.Review(x.owner, forge.Commented, "", line) }},
			{"reply", func() { pull.Reply(x.owner, pull.Reviews()[0].Lines[0], "Well?") }},
			{"push", func() { x.repo.Push(x.bot, branch, forgetest.Files{"b": "b"}) }},
			{"close", func() { pull.Close(x.owner) }},
			{"reopen", func() { pull.Reopen(x.owner) }},
			{"merge", func() { pull.Merge(x.owner, forgetest.Squash) }},
		} {
			since := forgetest.NextSecond()
			same(t, must(x.client.Updated(t.Context(), x.repo.Repo, since)).in(t), nil)
			step.change()
			got := must(x.client.Updated(t.Context(), x.repo.Repo, since)).in(t)
			// Gitea follows a push in the background.
			for step.name == "push" && len(got) == 0 && time.Since(since) < 30*time.Second {
				time.Sleep(20 * time.Millisecond)
				got = must(x.client.Updated(t.Context(), x.repo.Repo, since)).in(t)
			}
			if step.name == "push" {
				same(t, x.repo.File("refs/pull/2/head", "b"), "b")
			}
			if len(got) != 1 || got[0].Number != pull.Number || !got[0].IsPull {
				t.Fatalf("after a %s, got %v", step.name, got)
			}
			if x.Kind == forge.GitHub {
				break // the rest would only show what the stand-in assumes
			}
		}
		same(t, len(must(x.client.Updated(t.Context(), x.repo.Repo, quiet.Get().UpdatedAt)).in(t)), 2)
	})
}

func TestUpdatedIsWholeAcrossPages(t *testing.T) {
	onEach(t, func(t *testing.T, x *fixture) {
		for range 101 {
			x.repo.OpenIssue(x.owner, "Title", "")
		}
		same(t, len(must(x.client.Updated(t.Context(), x.repo.Repo, time.Time{})).in(t)), 101)
	})
}

func TestCommentsAreAddedEditedAndListedByTime(t *testing.T) {
	onEach(t, func(t *testing.T, x *fixture) {
		ctx, repo, issue := t.Context(), x.repo.Repo, x.repo.OpenIssue(x.owner, "Title", "")
		added := must(x.client.AddComment(ctx, repo, issue.Number, "first <!-- marker -->")).in(t)
		same(t, must(x.client.Comments(ctx, repo, issue.Number, added.CreatedAt)).in(t), []forge.Comment{added})
		same(t, added.Author, forge.User{Login: x.bot.Login})
		issue.Comment(x.owner, "second")

		since, long := forgetest.NextSecond(), strings.Repeat("x", forge.MaxBodyBytes)
		check(t, x.client.EditComment(ctx, repo, added.ID, long))
		added.Body = long
		same(t, must(x.client.Comments(ctx, repo, issue.Number, since)).in(t), []forge.Comment{added})

		wantCause(t, x.client.EditComment(ctx, repo, 1<<40, "gone"), forge.NotFound, "")
		wantCause(t, errOf(x.client.AddComment(ctx, repo, issue.Number, "")), forge.Refused, "")
	})
}

func TestAThreadOfAThousandComments(t *testing.T) {
	onEach(t, func(t *testing.T, x *fixture) {
		issue := x.repo.OpenIssue(x.owner, "Title", "")
		issue.CommentMany(x.owner, 1000)
		issue.Label(x.owner, "belay")
		comments := must(x.client.Comments(t.Context(), x.repo.Repo, issue.Number, time.Time{})).in(t)
		same(t, len(comments), 1000)
		for i, comment := range comments {
			same(t, comment.Body, fmt.Sprint("Comment ", i+1))
		}
		if count := x.Counted(); count > 11 {
			t.Errorf("it took %d requests", count)
		}
		events := must(x.client.Events(t.Context(), x.repo.Repo, issue.Number)).in(t)
		same(t, slices.ContainsFunc(events, func(e forge.Event) bool { return e.Subject == "belay" }), true)
	})
}

func TestTextAtGivesWhatWasThereThen(t *testing.T) {
	onEach(t, func(t *testing.T, x *fixture) {
		first := forge.Text{Title: "First", Body: "Mend <b>it</b> & test\n"}
		second := forge.Text{Title: "Second", Body: "Mend <span class='gd'>that</span> &amp; tëst\r\n\n  more"}
		untouched, issue := x.repo.OpenIssue(x.owner, first.Title, first.Body), x.repo.OpenIssue(x.owner, first.Title, first.Body)
		textAt := func(issue *forgetest.Issue, at time.Time) forge.Text {
			t.Helper()
			return must(x.client.TextAt(t.Context(), x.repo.Repo, issue.Number, at)).in(t)
		}
		early := time.Now()
		issue.Edit(x.owner, second.Title, second.Body)
		late := forgetest.NextSecond()
		for _, one := range []*forgetest.Issue{untouched, issue} {
			one.Label(x.owner, "belay")
			one.Comment(x.owner, "later activity")
		}
		same(t, textAt(untouched, late), first)
		same(t, textAt(issue, late), second)

		issue.Edit(x.owner, "Third", "Something else")
		issue.Comment(x.owner, "this hides the edit's time")
		same(t, textAt(issue, late.Add(999*time.Millisecond)), second)
		same(t, textAt(issue, early), first)

		// The forge drops old revisions, so an older one must not be taken for the one that is gone.
		for i := range map[forge.Kind]int{forge.GitHub: 100, forge.Gitea: 20}[x.Kind] {
			issue.Edit(x.owner, "", fmt.Sprint(i))
		}
		wantCause(t, errOf(x.client.TextAt(t.Context(), x.repo.Repo, issue.Number, late)), forge.Edited, "")
	})
}

func TestTextAtInAPrivateRepositoryNeverGivesALaterEdit(t *testing.T) {
	t.Parallel()
	forgetest.Each(t, func(t *testing.T, f *forgetest.Forge) {
		x, want := newFixture(f, true), forge.Text{Title: "Title", Body: "Body"}
		issue := x.repo.OpenIssue(x.owner, want.Title, want.Body)
		at := forgetest.NextSecond()
		same(t, must(x.client.TextAt(t.Context(), x.repo.Repo, issue.Number, at)).in(t), want)

		issue.Edit(x.owner, "", "Edited")
		issue.Comment(x.owner, "this hides the edit's time")
		got, err := x.client.TextAt(t.Context(), x.repo.Repo, issue.Number, at)
		if x.Kind == forge.Gitea {
			wantCause(t, err, forge.Edited, "")
		} else {
			same(t, must(got, err).in(t), want)
		}
	})
}
