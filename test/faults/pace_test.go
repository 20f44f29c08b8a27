//go:build integration && linux

package faults

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
)

// window is how many issues are kept at work at a time.
const window = 6

// pace is the campaign's progress, by which it times its faults.
type pace struct {
	// demand counts the goroutines that are waiting for the agents to do work. While it is zero, the agents are idle.
	demand int
	// answers counts final answers to calls. failedWrites counts those that reported a blob that could not be stored.
	answers, failedWrites int
	// faults counts the faults that have begun, and healed those that have ended.
	faults, healed int
	struck         map[string]int
	// busy holds the parts that are under a fault.
	busy map[string]bool
}

// workUntil is like await, and keeps the agents working while it waits.
func (c *campaign) workUntil(what string, holds func() bool) {
	c.update(func() { c.pace.demand++ })
	defer c.update(func() { c.pace.demand-- })
	c.await(what, holds)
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
	var filed []*task
	for i, next := range plan {
		for due := window + (c.issues-window)*(i+1)/len(plan); len(filed) < due; {
			c.awaitRoom()
			if filed = append(filed, c.file(len(filed))); len(filed) > window {
				c.update(func() { filed[len(filed)-window-1].unripe = false })
			}
		}
		c.revive()
		random := c.random(fmt.Sprint("fault ", i))
		if remark := random.IntN(20); remark < 4 {
			issue := c.pickAgent(random, func(*agent) bool { return true }).Issue
			healing.Go(func() { c.comment(issue, remark == 0) })
		}
		c.awaitAnswers(1 + random.IntN(30))
		c.inject(next, random, &healing)
	}
	healing.Wait()
	c.update(func() {
		for _, part := range filed {
			part.unripe = false
		}
	})
}

// awaitRoom waits until there is room for another issue. Issues that only wait in a queue would not be exposed to faults.
func (c *campaign) awaitRoom() {
	c.need(c.poll(patience, func() error {
		if live := c.liveRuns(); live > window+2 {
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
	for _, blocked := range get[[]identified](c, "/api/companies/"+c.company.id+"/issues?limit=500&status=blocked") {
		if look(c, func() bool { return c.task(blocked.Identifier).unripe }) {
			c.comment(blocked.Identifier, false)
		}
	}
}

// agentsAtWork returns the agents that keep working until the campaign lets them finish. The caller holds mu.
func (c *campaign) agentsAtWork() []*agent {
	return slices.DeleteFunc(slices.Clone(c.agents), func(a *agent) bool { return a.gone || !a.task.unripe })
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
	b := c.openBooks()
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
