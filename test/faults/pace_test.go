//go:build integration && linux

package faults

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// window is how many issues are kept at work at a time.
	window = 6
	// codexEvery is how many issues go to the campaign's own agent for each that goes to Codex.
	codexEvery = 16
	maxHold    = 3 * time.Second
)

// pace is the campaign's progress, by which it times its faults.
type pace struct {
	// demand counts the goroutines that are waiting for the agents to do work. While it is zero, the agents are idle.
	demand int
	// answers counts final answers to calls. failedWrites counts those that reported a blob that could not be stored.
	answers, failedWrites int
	// faults counts the faults that have begun, and healed those that have ended.
	faults, healed int
	// strikes counts the faults that have taken effect, and struck does so by kind.
	strikes int
	struck  map[string]int
	// held counts, by what they were, the answers that were held back until a fault had struck.
	held map[string]int
	// injecting is true until the last fault has struck.
	injecting bool
	// busy holds the parts that are under a fault.
	busy map[string]bool
}

// workUntil is like await, and keeps the agents working while it waits.
func (c *campaign) workUntil(what string, holds func() bool) {
	defer c.demandWork()()
	c.await(what, holds)
}

// demandWork keeps the agents working until the returned function is called.
func (c *campaign) demandWork() (enough func()) {
	c.update(func() { c.pace.demand++ })
	return func() { c.update(func() { c.pace.demand-- }) }
}

// holdForAFault delays an answer until the next fault has struck, so that faults fall between an effect and the news of it.
// It gives up after maxHold, since the next fault may be waiting for this very answer.
func (c *campaign) holdForAFault(what string) {
	before := look(c, func() int { return c.pace.strikes })
	for limit := time.After(maxHold); ; {
		c.mu.Lock()
		now, changed := c.pace, c.changed
		c.mu.Unlock()
		if now.strikes > before {
			c.update(func() { c.pace.held[what]++ })
		}
		if now.strikes > before || !now.injecting {
			return
		}
		select {
		case <-changed:
		case <-limit:
			return
		}
	}
}

func (c *campaign) awaitAnswers(count int) {
	target := count + look(c, func() int { return c.pace.answers })
	c.workUntil("calls to be answered", func() bool { return c.pace.answers >= target })
}

// injectFaults injects the planned faults, and files the issues evenly among them. Faults may overlap.
func (c *campaign) injectFaults() {
	plan := c.plan()
	var healing sync.WaitGroup
	defer healing.Wait()
	c.update(func() { c.pace.injecting = true })
	var healed atomic.Bool
	c.follow(func() {
		for ; !healed.Load(); c.pause(followInterval) {
			c.revive()
		}
	})
	var filed []*task
	for i, next := range plan {
		for due := window + (c.issues-window)*(i+1)/len(plan); len(filed) < due; {
			c.awaitRoom()
			if filed = append(filed, c.file(len(filed))); len(filed) > window {
				c.release(filed[len(filed)-window-1])
			}
			if len(filed)%codexEvery == window+1 {
				c.fileForCodex()
			}
		}
		random := c.random(fmt.Sprint("fault ", i))
		if remark := random.IntN(20); remark < 4 {
			issue := c.pickAgent(random, func(*agent) bool { return true }).Issue
			healing.Go(func() { c.comment(issue, remark == 0) })
		}
		c.awaitAnswers(1 + random.IntN(20))
		c.inject(next, random, &healing)
	}
	c.update(func() { c.pace.injecting = false })
	healing.Wait()
	healed.Store(true)
	for _, part := range filed[len(filed)-window:] {
		c.release(part)
	}
}

// awaitRoom waits until there is room for another issue. Issues that only wait in a queue would not be exposed to faults.
func (c *campaign) awaitRoom() {
	c.need(c.poll(patience, func() error {
		if live := c.liveRuns(); live > window+4 {
			return fmt.Errorf("%d runs stay live", live)
		}
		return nil
	}))
}

// revive restarts issues that faults have blocked, by commenting on them, when too few agents are left for faults to hit.
func (c *campaign) revive() {
	if look(c, func() int { return len(c.agentsAtWork()) }) >= window-1 {
		return
	}
	for _, status := range []string{"blocked", "in_review"} {
		for _, stopped := range get[[]identified](c, "/api/companies/"+c.company.id+"/issues?limit=500&status="+status) {
			if look(c, func() bool { return c.task(stopped.Identifier).keepWorking }) {
				c.comment(stopped.Identifier, false)
			}
		}
	}
}

// agentsAtWork returns the agents that keep working until the campaign lets them finish. The caller holds mu.
func (c *campaign) agentsAtWork() []*agent {
	return slices.DeleteFunc(slices.Clone(c.agents), func(a *agent) bool { return a.gone || !a.task.keepWorking })
}

// pickAgent waits for a live agent for which fits returns true.
func (c *campaign) pickAgent(random *rand.Rand, fits func(*agent) bool) (picked *agent) {
	turn := random.IntN(1 << 16)
	c.await("an agent to hit", func() bool {
		fitting := slices.DeleteFunc(c.agentsAtWork(), func(a *agent) bool { return !fits(a) })
		if len(fitting) > 0 {
			picked = fitting[turn%len(fitting)]
		}
		return picked != nil
	})
	return picked
}

// awaitRest waits until no work is left, or until some is clearly stuck, which the checks then report. It uses a single SQL
// statement, because work moves between the runs and wakes tables and two queries could miss it.
func (c *campaign) awaitRest() {
	b := c.openDatabase()
	defer b.Close()
	err := c.poll(patience, func() error {
		left := rows[string](b, `SELECT identifier || ' is ' || status FROM issues WHERE status IN ('todo', 'in_progress')
			UNION ALL SELECT 'the run ' || id || ' is ' || status FROM runs WHERE ended_at = 0
			UNION ALL SELECT issue_id || ' has a wake' FROM wakes WHERE held_by IS NULL`)
		if len(left) > 0 {
			return fmt.Errorf("work is left: %q", left)
		}
		return nil
	})
	if err != nil {
		c.violated("done or blocked", "%v", err)
	}
}
