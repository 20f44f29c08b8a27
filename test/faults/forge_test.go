//go:build integration && linux

package faults

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"github.com/belay/belay/internal/forge"
	"github.com/belay/belay/internal/forge/forgetest"
)

// writesOfATask is how many writes a task from the forge makes at least: its comment, a push, its pull request and the attestation.
const writesOfATask = 4

// gitea is the real Gitea, behind a proxy that loses answers.
type gitea struct {
	*forgetest.Forge
	c           *campaign
	person, bot *forgetest.User
	repo        *forgetest.Repo
	merging     sync.Mutex

	// writes are those that Gitea has carried out, in order. Pushes are only counted, in changes.
	writes  []forgetest.Request
	changes int
	// toLose holds the numbers of the coming changes whose answers are to be lost.
	toLose  map[int]bool
	down    bool
	refused int
}

// abortingTB lets forgetest's helpers fail on any of the campaign's goroutines.
type abortingTB struct {
	testing.TB
	c *campaign
}

func (a abortingTB) Fatal(args ...any)                 { a.c.need(errors.New(fmt.Sprint(args...))) }
func (a abortingTB) Fatalf(format string, args ...any) { a.c.need(fmt.Errorf(format, args...)) }

func (c *campaign) openForge() *gitea {
	g := &gitea{Forge: forgetest.Gitea(abortingTB{c.t, c}), c: c, toLose: map[int]bool{}}
	g.person, g.bot = g.User("pat"), g.User("bot")
	g.repo = g.Repo(g.person, forgetest.RepoOptions{Private: true, Files: forgetest.Files{".gitattributes": attributes}})
	g.repo.Grant(g.bot, forgetest.Write)
	g.Intercept(forgetest.Any, g.intercept)
	return g
}

func (g *gitea) intercept(w http.ResponseWriter, r *http.Request, next http.Handler) {
	request := forgetest.Request{Method: r.Method, Path: r.URL.Path}
	var down, lose bool
	g.c.update(func() {
		if down = g.down && forgetest.API(request); down {
			g.refused++
		}
	})
	switch {
	case down:
		forgetest.Fail(http.StatusServiceUnavailable, "injected")(w, r, next)
		return
	case !forgetest.Writes(request) && !forgetest.Pushes(request):
		next.ServeHTTP(w, r)
		return
	}
	request.Body, _ = io.ReadAll(r.Body) // the proxy has it in memory
	r.Body = io.NopCloser(bytes.NewReader(request.Body))
	result := httptest.NewRecorder()
	next.ServeHTTP(result, r.WithContext(context.WithoutCancel(r.Context())))
	g.c.note("the forge answers %s %s with %d", r.Method, r.URL.Path, result.Code)
	if result.Code < http.StatusMultipleChoices {
		g.c.update(func() {
			if forgetest.Writes(request) {
				g.writes = append(g.writes, request)
			}
			g.changes++
			lose = g.toLose[g.changes]
			delete(g.toLose, g.changes)
		})
		g.c.holdForAFault("write to the forge")
	}
	if lose {
		forgetest.LoseRequest(w, r, next)
	}
	maps.Copy(w.Header(), result.Header())
	w.WriteHeader(result.Code)
	_, _ = w.Write(result.Body.Bytes()) // the sender may have been killed
}

// loseForgesAnswer starts a task from the forge, and loses the answer to one of the next writes.
func loseForgesAnswer(c *campaign, v victim) func() {
	g, number := c.forge, 0
	c.update(func() {
		for number = g.changes + 1 + v.random.IntN(writesOfATask); g.toLose[number]; {
			number++
		}
		g.toLose[number] = true
	})
	return func() {
		title := c.newCall("", noEffect).mark
		g.repo.OpenIssue(g.person, title, "At once.").Label(g.person, "belay")
		c.follow(func() { g.mergeWhenDone(c.awaitTaskFromForge(title), v.random.IntN(2) == 0) })
		c.await("an answer of the forge's to be lost", func() bool { return !g.toLose[number] })
	}
}

// takeForgeDown refuses the forge's API, but not git, until Belay has noticed.
func takeForgeDown(c *campaign, v victim) func() {
	g, before := c.forge, 0
	c.update(func() { g.down, before = true, g.refused })
	return func() {
		c.await("a request to the forge", func() bool { return g.refused > before })
		c.linger(v)
		c.update(func() { g.down = false })
	}
}

func (c *campaign) awaitTaskFromForge(title string) (identifier string) {
	c.need(c.poll(2*patience, func() error {
		c.pause(followInterval)
		found := get[[]identified](c, "/api/companies/"+c.company.id+"/issues?limit=500&projectId="+c.company.forgeProjectID)
		at := slices.IndexFunc(found, func(on identified) bool { return on.Title == title })
		if at < 0 {
			return fmt.Errorf("the label on %s starts no task", title)
		}
		identifier = found[at].Identifier
		return nil
	}))
	return identifier
}

// mergeWhenDone merges an issue's pull request on the forge. With review set, it first asks for a change and waits for the answer.
func (g *gitea) mergeWhenDone(identifier string, review bool) {
	c, pull := g.c, g.awaitPull(identifier)
	if review {
		var before int
		c.update(func() { c.task(identifier).reviewed, before = true, c.task(identifier).agents })
		pull.Review(g.person, forge.ChangesRequested, "Not yet.", forgetest.Line(trailFile(identifier), 1, "Mend this."))
		c.await("the follow-up to the review of "+identifier, func() bool { return c.task(identifier).agents > before })
		g.awaitPull(identifier)
	}
	commit := g.merge(pull)
	c.awaitIssue(identifier, "merged", func(on shownIssue) bool { return on.Merged != nil && on.Merged.Commit == commit })
}

func (g *gitea) merge(pull *forgetest.Issue) (commit string) {
	g.merging.Lock() // Gitea refuses one of two merges at once
	defer g.merging.Unlock()
	return pull.Merge(g.person, forgetest.Squash)
}

// awaitPull waits until the issue is done, and its pull request is ready and has the status of its head.
func (g *gitea) awaitPull(identifier string) *forgetest.Issue {
	g.c.awaitDone(identifier, g.c.company.forgeCopy)
	on := g.c.awaitIssue(identifier, "ready on the forge", func(on shownIssue) bool {
		return on.PullRequest.State == "open" && len(g.repo.Checks(on.HeadCommit)) > 0
	})
	return g.repo.Issue(on.PullRequest.Number)
}
