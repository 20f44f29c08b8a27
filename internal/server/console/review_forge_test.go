package console_test

import (
	"testing"
	"time"

	"github.com/belay/belay/internal/forge"
	"github.com/belay/belay/internal/forge/forgetest"
	"github.com/belay/belay/internal/server"
)

func TestAPullRequestIsOpenedFromTheReviewAndItsCommentsComeBack(t *testing.T) {
	f := forgetest.GitHub(t)
	pat := f.User("pat")
	remote := f.Repo(pat, forgetest.RepoOptions{})
	w := newWorkshop(t, "", func(c *server.Config) { c.ForgePoll = 250 * time.Millisecond })
	w.repo.Git("remote", "add", "origin", remote.Remote())
	w.repo.Git("fetch", "--quiet", remote.DirectRemote(pat), "+main:refs/remotes/origin/main")
	w.repo.Git("reset", "--quiet", "--hard", "origin/main")
	bot := f.User("bot")
	remote.Grant(bot, forgetest.Write)
	w.Post(w.acme.Path+"/forges", M{"name": "work", "kind": f.Kind, "url": f.URL, "credential": M{"token": bot.Token}}).Created()
	w.done("Count", "seq 3 >count.txt", "Counted.")

	b := signedIn(t, w.Server, w.Caller)
	b.press("Review the changes")
	b.has(".ln.add")
	b.keys("o\r")
	b.sees("Merge on the forge", "Pull request #1")
	b.misses("Squash")
	remote.Issue(1).Review(pat, forge.ChangesRequested, "One thing.", forgetest.Line("count.txt", 2, "Spell it out."))
	w.dev.Next().Call("answer_line_comment", M{"number": 1, "answer": "I will."}).OK()
	b.sees("Spell it out.", "line 2", "On the forge", "I will.")
	b.inspect("review-forge")
}
