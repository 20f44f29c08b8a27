//go:build integration && linux

package faults

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net"
	"strings"
)

// agent is the campaign's connection to one agent process, which does what the campaign orders.
type agent struct {
	greeting
	c    *campaign
	task *task
	// runner is nil if the agent runs on the server's built-in runner.
	runner *runner
	// ordinal numbers the agent processes of one issue, from 1.
	ordinal int
	random  *rand.Rand
	conn    net.Conn
	heard   chan answer

	// lines is how many it was told to print, and tokens what it last reported to have used.
	lines, tokens int
	// modelAnswers counts the whole answers that it got from the model, and failedFiles the times that it met a full disk.
	modelAnswers, failedFiles int
	gone, killed              bool
}

// admitAgents starts accepting connections from agents, and returns the address for them to dial.
func (c *campaign) admitAgents() string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	c.need(err)
	c.helpers.Go(func() { <-c.ctx.Done(); _ = listener.Close() })
	c.helpers.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			c.helpers.Go(func() { c.attend(conn) })
		}
	})
	return listener.Addr().String()
}

func (c *campaign) attend(conn net.Conn) {
	defer conn.Close()
	defer context.AfterFunc(c.ctx, func() { _ = conn.Close() })()
	a, answers := &agent{c: c, conn: conn, heard: make(chan answer, 1)}, json.NewDecoder(conn)
	if answers.Decode(&a.greeting) != nil {
		return // it was killed at once
	}
	for _, r := range c.runners {
		if strings.HasPrefix(a.Home, r.home) {
			a.runner = r
		}
	}
	c.note("%s has an agent in the run %s, at %.9s", a.Issue, a.RunID, strings.TrimPrefix(a.Home, c.root))
	if a.Crowded {
		c.violated("one agent", "the run %s of %s started beside a live process of another", a.RunID, a.Issue)
	}
	if a.Key == modelKey {
		c.violated("the key", "the run %s has the model's key", a.RunID)
	}
	c.update(func() {
		a.task = c.task(a.Issue)
		a.task.agents++
		a.ordinal = a.task.agents
		a.random, c.agents = c.random(fmt.Sprint(a.Issue, " ", a.task.agents)), append(c.agents, a)
	})
	c.helpers.Go(a.work)
	var next answer
	for answers.Decode(&next) == nil && !next.Dying {
		a.heard <- next
	}
	close(a.heard)
	c.update(func() { a.gone, a.killed = true, next.Dying })
}

func (a *agent) tell(o order) error { return json.NewEncoder(a.conn).Encode(o) }

// kill returns false if the agent had ended in another way.
func (a *agent) kill() bool {
	_ = a.tell(order{Die: true}) // fails only if the agent is already dead
	a.c.await("the agent of "+a.Issue+" to die", func() bool { return a.gone })
	return a.killed
}

// work does each kind of step once, then random steps for as long as the campaign needs work, and finally reports the task's
// outcome.
func (a *agent) work() {
	for _, i := range a.random.Perm(len(steps)) {
		if !steps[i](a) {
			return
		}
	}
	for a.moreIsWanted() {
		if !steps[a.random.IntN(len(steps))](a) {
			return
		}
	}
	if a.task.delegates && !a.delegate() {
		return
	}
	if look(a.c, func() bool { return a.task.reviewed }) && !a.answerReview() {
		return
	}
	if a.report() {
		_ = a.tell(order{Exit: true}) // it may have been killed
	}
}

func (a *agent) moreIsWanted() (more bool) {
	a.c.await("a use for the agent of "+a.Issue, func() bool {
		more = !a.gone && a.task.keepWorking
		return !more || a.c.pace.demand > 0
	})
	return more
}

// ask has the agent print a numbered line and send a request.
func (a *agent) ask(o order) (got answer, alive bool) {
	o.Stubborn = a.task.stubborn
	a.c.update(func() { a.lines++; o.Say = line(a.lines) })
	if a.tell(o) != nil {
		return got, false
	}
	select {
	case got, alive = <-a.heard:
	case <-a.c.ctx.Done():
	}
	if got.DiskFull {
		a.c.update(func() { a.failedFiles++ })
	}
	return got, alive
}

func line(number int) string { return fmt.Sprintln("line", number) }

func (a *agent) make(made *call, o order) bool {
	_, alive := a.c.sendUntilFinal(made, a.random.IntN(4) == 0, func() (answer, bool) { return a.ask(o) })
	return alive
}
