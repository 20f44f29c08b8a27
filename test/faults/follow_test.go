//go:build integration && linux

package faults

import (
	"fmt"
	"net/http"
	"runtime"
	"strings"
	"time"
)

// followInterval is how often the operator looks at an issue that they wait for.
const followInterval = 500 * time.Millisecond

// shownIssue is an issue as the API shows it.
type shownIssue struct {
	identified
	Branch, HeadCommit string
	Working            bool
	CheckResult        struct{ Status, Commit string }
	Merged             *struct{ Commit string }
	PullRequest        struct {
		State, Problem string
		Number         int64
	}
}

// follow runs what a person does about one issue, beside the faults. The checks begin when all of that has ended.
func (c *campaign) follow(errand func()) { c.errands.Go(errand) }

// awaitIssue looks at an issue until it is as wanted.
func (c *campaign) awaitIssue(identifier, what string, wanted func(shownIssue) bool) shownIssue {
	for began := time.Now(); ; c.pause(followInterval) {
		on := get[shownIssue](c, "/api/issues/"+identifier)
		if wanted(on) {
			return on
		}
		if time.Since(began) > 2*patience { // faults go on meanwhile
			c.violated("progress", "waited in vain for %s to be %s: %+v", identifier, what, on)
			runtime.Goexit() // ends only this errand, so that the checks still run
		}
	}
}

// awaitDone starts the issue again whenever faults have stopped it. Once it is done, its check is compared with its branch.
func (c *campaign) awaitDone(identifier, repository string) shownIssue {
	on := c.awaitIssue(identifier, "done", func(on shownIssue) bool {
		if !on.Working && (on.Status == "blocked" || on.Status == "in_review") {
			c.comment(identifier, false)
		}
		return !on.Working && on.Status == "done"
	})
	if repository != "" {
		c.checkTree(on, repository)
	}
	return on
}

// mergeWhenDone merges an issue through the API, and then has the runners free it.
func (c *campaign) mergeWhenDone(identifier string, squash bool) {
	on := c.awaitDone(identifier, c.company.repository)
	method := map[bool]string{false: "merge", true: "squash"}[squash]
	request := order{
		Path: "/api/issues/" + identifier + "/merge", Body: fmt.Sprintf(`{"head": %q, "method": %q}`, on.HeadCommit, method),
		IdempotencyKey: "merge-" + identifier,
	}
	c.merging.Lock() // merges into one branch refuse each other
	defer c.merging.Unlock()
	c.insist(request)
	if get[shownIssue](c, "/api/issues/"+identifier).Merged == nil {
		c.violated("acknowledged", "the merge of %s is not recorded", identifier)
	}
	c.follow(func() { c.insist(order{Path: "/api/gc", Body: "{}"}) })
}

// insist sends a request until it succeeds. Only a fault may hold it up.
func (c *campaign) insist(request order) (got answer) {
	c.need(c.poll(2*patience, func() error {
		before := look(c, func() pace { return c.pace })
		if got = c.request(http.MethodPost, request); got.Status == http.StatusOK {
			return nil
		}
		c.note("%s is to be sent again: %d %.400s", request.Path, got.Status, got.Body)
		calm := look(c, func() bool { return before.healed == c.pace.faults })
		if strings.Contains(got.Body, `"internal"`) || calm && got.Status > 0 && got.Status < http.StatusInternalServerError {
			c.violated("clear answers", "%s got %v", request.Path, got)
		}
		c.pause(followInterval)
		return fmt.Errorf("%s is still answered with %v", request.Path, got)
	}))
	return got
}
