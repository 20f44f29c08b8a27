package forge_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/belay/belay/internal/forge"
	"github.com/belay/belay/internal/forge/forgetest"
)

// outline gives each review on a line, with its author, verdict, body and comments.
func outline(reviews []forge.Review) (lines []string) {
	for _, review := range reviews {
		name, _, _ := strings.Cut(review.Author.Login, "-")
		text := fmt.Sprintf("%s %s %q", name, review.Verdict, review.Body)
		for _, line := range review.Lines {
			text += fmt.Sprintf(" %s:%s%d %q", line.Path, map[bool]string{true: "-"}[line.Old], line.Line, line.Body)
		}
		lines = append(lines, text)
	}
	return lines
}

func TestReviewsAndTheirThreads(t *testing.T) {
	onEach(t, func(t *testing.T, x *fixture) {
		ctx, repo, pull := t.Context(), x.repo.Repo, x.openPull()
		reviewed := x.repo.Push(x.bot, branch, forgetest.Files{"b": "b"})
		span, old := forgetest.Line("a.txt", 3, "Both"), forgetest.Line("a.txt", 2, "Keep")
		span.StartLine, old.Old = 2, true
		pull.RequestReview(x.bot, x.owner)
		same(t, must(x.client.Reviews(ctx, repo, pull.Number)).in(t), nil)
		pull.Review(x.owner, forge.ChangesRequested, "Not yet", span, old)
		x.repo.Push(x.bot, branch, forgetest.Files{"a.txt": "zero\none\nTWO\nTHREE\nfour\n"})

		lines := must(x.client.Reviews(ctx, repo, pull.Number)).in(t)[0].Lines
		same(t, lines[0].StartLine, map[forge.Kind]int64{forge.GitHub: 2}[x.Kind])
		same(t, lines[0].Commit, reviewed)
		if !strings.HasPrefix(lines[0].Hunk, "@@") || !strings.HasSuffix(lines[0].Hunk, "\n+3") || !strings.HasPrefix(lines[0].URL, pull.URL()) {
			t.Fatalf("got %+v", lines[0])
		}
		pull.Reply(x.User("stranger"), lines[0], "Me too")
		pull.Reply(x.owner, lines[0], "And more")
		check(t, x.client.Reply(ctx, repo, pull.Number, pull.Reviews()[2].Lines[0], "Done"))
		check(t, x.client.Reply(ctx, repo, pull.Number, lines[1], "Kept"))
		pull.Review(x.User("other"), forge.Approved, "")

		reviews := must(x.client.Reviews(ctx, repo, pull.Number)).in(t)
		same(t, outline(reviews), []string{
			`owner changes_requested "Not yet" a.txt:3 "Both" a.txt:-2 "Keep"`,
			`stranger commented "" a.txt:3 "Me too"`,
			`owner commented "" a.txt:3 "And more"`,
			`bot commented "" a.txt:3 "Done"`,
			`bot commented "" a.txt:-2 "Kept"`,
			`other approved ""`,
		})
		for i, thread := range []int{0, 0, 0, 0, 1} {
			same(t, reviews[i].Lines[0].ThreadID, lines[thread].ID)
			same(t, reviews[i].ID < reviews[i+1].ID, true)
		}
	})
}

func TestAddReview(t *testing.T) {
	onEach(t, func(t *testing.T, x *fixture) {
		pull := x.openPull()
		span, old := forgetest.Line("a.txt", 3, "Both"), forgetest.Line("a.txt", 2, "Keep")
		span.StartLine, old.Old = 2, true
		added := must(x.client.AddReview(t.Context(), x.repo.Repo, pull.Number, forge.ReviewDraft{
			Commit: pull.Pull().HeadCommit, Body: "Fine", Lines: []forge.LineComment{span, old, forgetest.Line("a.txt", 0, "Whole")},
		})).in(t)
		reviews := must(x.client.Reviews(t.Context(), x.repo.Repo, pull.Number)).in(t)
		same(t, outline(reviews), []string{map[forge.Kind]string{
			forge.GitHub: "bot commented \"Fine\\n\\n`a.txt`: Whole\" a.txt:3 \"Both\" a.txt:-2 \"Keep\"",
			forge.Gitea:  `bot commented "Fine" a.txt:3 "Both" a.txt:-2 "Keep" a.txt:0 "Whole"`,
		}[x.Kind]})
		same(t, added.Comment, reviews[0].Comment)
		wantCause(t, errOf(x.client.AddReview(t.Context(), x.repo.Repo, pull.Number, forge.ReviewDraft{})), forge.Refused, "")

		outside := forge.ReviewDraft{Body: "Far", Lines: []forge.LineComment{forgetest.Line("a.txt", 99, "?"), forgetest.Line("none", 1, "?")}}
		_, err := x.client.AddReview(t.Context(), x.repo.Repo, pull.Number, outside)
		if x.Kind == forge.GitHub {
			wantCause(t, err, forge.Refused, "could not be resolved")
		} else {
			check(t, err)
		}
	})
}

func TestAnUnfinishedReviewIsNeitherListedNorPublished(t *testing.T) {
	onEach(t, func(t *testing.T, x *fixture) {
		ctx, repo, pull := t.Context(), x.repo.Repo, x.openPull()
		pull.StartReview(x.bot, forgetest.Line("a.txt", 2, "Half a thought"))
		since := forgetest.NextSecond()
		pull.Review(x.owner, forge.Commented, "", forgetest.Line("a.txt", 3, "Why?"))
		wantCause(t, errOf(x.client.AddReview(ctx, repo, pull.Number, forge.ReviewDraft{Body: "Fine"})), forge.Refused, "review")
		wantCause(t, x.client.Reply(ctx, repo, pull.Number, pull.Reviews()[0].Lines[0], "Because"), forge.Refused, "review")
		want := []string{`owner commented "" a.txt:3 "Why?"`}
		same(t, outline(must(x.client.Reviews(ctx, repo, pull.Number)).in(t)), want)

		forgetest.NextSecond()
		pull.Review(x.bot, forge.Commented, "Finished")
		reviews := must(x.client.Reviews(ctx, repo, pull.Number)).in(t)
		same(t, outline(reviews), append(want, `bot commented "Finished" a.txt:2 "Half a thought"`))
		same(t, reviews[1].CreatedAt.After(since), true)
	})
}

func TestALongReviewHidesNothingAfterIt(t *testing.T) {
	onEach(t, func(t *testing.T, x *fixture) {
		pull := x.openPull()
		var lines []forge.LineComment
		for i := range 101 {
			lines = append(lines, forgetest.Line("a.txt", 2, fmt.Sprint(i)))
		}
		pull.Review(x.owner, forge.Commented, "", lines...)
		pull.Label(x.owner, "belay")
		same(t, len(must(x.client.Reviews(t.Context(), x.repo.Repo, pull.Number)).in(t)[0].Lines), len(lines))
		same(t, len(must(x.client.Events(t.Context(), x.repo.Repo, pull.Number)).in(t)), 1)
	})
}
