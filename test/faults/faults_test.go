//go:build integration && linux

package faults

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"syscall"
	"time"
)

// target is what a kind of fault hits.
type target int

const (
	aServer target = iota
	theDatabase
	theBlobs
	aProvider
	aRunner
	// aLease targets a runner for so long that its leases expire and other runners take over its runs.
	aLease
	// aServersLeases targets a server for longer than a lease.
	aServersLeases
	// aClock targets the servers' clock, or a runner's.
	aClock
	theForge
	// theNextCall targets whichever run comes next to the model or the forge.
	theNextCall
)

// victim is the part that a fault hits.
type victim struct {
	server *server
	agent  *agent
	*runner
	random *rand.Rand
}

func (v victim) machine() *machine {
	if v.server != nil {
		return &v.server.machine
	}
	return &v.runner.machine
}

type kind struct {
	name string
	// weight is how often this kind of fault is chosen in a long campaign, relative to the others.
	weight int
	target target
	// strike starts the fault. The heal function that it returns waits for the fault's duration and then ends it.
	strike func(*campaign, victim) (heal func())
}

var kinds = []kind{
	{"kill a server", 36, aServer, func(c *campaign, v victim) func() {
		c.endServer(v.server, syscall.SIGKILL)
		return func() { c.linger(v); c.startServer(v.server) }
	}},
	{"crash PostgreSQL", 12, theDatabase, restartPostgres(syscall.SIGQUIT)},
	{"restart PostgreSQL", 8, theDatabase, restartPostgres(syscall.SIGINT)},
	{"fail blob writes", 20, theBlobs, func(c *campaign, v victim) func() {
		heal := c.blobs.failWrites(v.random.IntN(2) == 0)
		before := look(c, func() int { return c.pace.failedWrites })
		return func() {
			c.workUntil("a blob write to fail", func() bool { return c.pace.failedWrites > before })
			heal()
		}
	}},
	{"kill a provider", 24, aProvider, func(_ *campaign, v victim) func() {
		if !v.agent.kill() {
			return nil
		}
		return func() {}
	}},
	{"kill a runner", 26, aRunner, func(c *campaign, v victim) func() {
		c.end(v.process, syscall.SIGKILL)
		return func() { c.linger(v); c.startRunner(v.runner) }
	}},
	{"cut a link", 32, aRunner, func(c *campaign, v victim) func() {
		c.reroute(func() { v.cut = true })
		return func() { c.linger(v); c.reroute(func() { v.cut = false }) }
	}},
	{"lose a link's answers", 32, aRunner, func(c *campaign, v victim) func() {
		c.reroute(func() { v.deaf = true })
		return func() {
			c.linger(v)
			c.reroute(func() { v.link.Cut(); v.deaf = false })
		}
	}},
	{"kill a runner past its lease", 2, aLease, func(c *campaign, v victim) func() {
		c.end(v.process, syscall.SIGKILL)
		return func() { c.awaitTakeover(v.agent); c.startRunner(v.runner) }
	}},
	{"freeze a runner past its lease", 3, aLease, func(c *campaign, v victim) func() {
		c.need(v.process.Signal(syscall.SIGSTOP))
		return func() { c.awaitTakeover(v.agent); c.need(v.process.Signal(syscall.SIGCONT)) }
	}},
	{"cut a link past its lease", 3, aLease, func(c *campaign, v victim) func() {
		c.reroute(func() { v.cut = true })
		return func() { c.awaitTakeover(v.agent); c.reroute(func() { v.cut = false }) }
	}},
	{"freeze a server", 14, aServer, func(c *campaign, v victim) func() {
		thaw := c.freezeServer(v.server)
		// Belay takes a gap of two seconds for a sleep of its machine, so the pauses lie on both sides of that.
		return func() { c.pause(time.Duration(v.random.Int64N(int64(3 * time.Second)))); thaw() }
	}},
	{"freeze a server past its leases", 2, aServersLeases, func(c *campaign, v victim) func() {
		thaw := c.freezeServer(v.server)
		return func() {
			c.pause((leaseSeconds + 1) * time.Second)
			if len(c.servers) > 1 { // the other must get the company's lock, which this one may hold
				c.change(http.MethodPost, aProject, "/api/companies/"+c.company.id+"/projects", `{"name": "MARK"}`)
			}
			thaw()
		}
	}},
	{"fail a model call", 10, theNextCall, failModelCall},
	{"kill Codex", 3, theNextCall, killCodex},
	{"lose the forge's answer", 5, theNextCall, loseForgesAnswer},
	{"take the forge down", 6, theForge, takeForgeDown},
}

// diskKinds need a mount namespace.
var diskKinds = []kind{
	{"fill a server's disk", 12, aServer, fillServersDisk},
	{"fill a runner's disk", 12, aRunner, fillRunnersDisk},
}

// clockKinds need the build with another time.Now.
var clockKinds = []kind{
	{"set a clock forward", 8, aClock, jumpClock(1)},
	{"set a clock back", 8, aClock, jumpClock(-1)},
}

func restartPostgres(signal syscall.Signal) func(*campaign, victim) func() {
	return func(c *campaign, v victim) func() {
		c.end(c.postgres.process, signal)
		return func() { c.linger(v); c.postgres.start() }
	}
}

func (c *campaign) kinds() []kind {
	all := slices.Clone(kinds)
	if mayMount() {
		all = append(all, diskKinds...)
	}
	if c.clocks {
		all = append(all, clockKinds...)
	}
	return slices.DeleteFunc(all, func(k kind) bool { return k.target == theDatabase && c.postgres == nil })
}

// plan lists the faults to inject: each kind once, and the rest drawn by weight.
func (c *campaign) plan() []kind {
	random, plan := c.random("plan"), c.kinds()
	var urn []kind
	for _, k := range plan {
		urn = append(urn, slices.Repeat([]kind{k}, k.weight)...)
	}
	for len(plan) < c.faults {
		plan = append(plan, urn[random.IntN(len(urn))])
	}
	random.Shuffle(len(plan), func(i, j int) { plan[i], plan[j] = plan[j], plan[i] })
	return plan
}

func (c *campaign) inject(k kind, random *rand.Rand, healing *sync.WaitGroup) {
	v, parts := c.choose(k, random)
	// The first fault of each kind, and a third of the others, are timed to fall between an outside mutation and its answer.
	if random.IntN(3) == 0 || look(c, func() bool { return c.pace.struck[k.name] == 0 }) {
		defer c.shop.holdAnOrder()()
	}
	c.update(func() { c.pace.faults++ })
	c.note("%s %v", k.name, parts)
	heal := k.strike(c, v)
	for ; heal == nil; heal = k.strike(c, v) { // its victim was dead already
		v, _ = c.choose(k, random)
	}
	c.update(func() { c.pace.struck[k.name]++; c.pace.strikes++ })
	healing.Go(func() {
		heal()
		c.note("healed: %s %v", k.name, parts)
		c.update(func() {
			c.pace.healed++
			for _, part := range parts {
				delete(c.pace.busy, part)
			}
		})
	})
}

// choose picks the fault's victim, and reserves the parts that no other fault may touch until this one has healed.
func (c *campaign) choose(k kind, random *rand.Rand) (v victim, parts []string) {
	v.random = rand.New(rand.NewPCG(random.Uint64(), 0))
	take := func(part string) {
		c.await(part+" to be healed", func() bool { return !c.pace.busy[part] })
		c.update(func() { c.pace.busy[part], parts = true, append(parts, part) })
	}
	switch k.target {
	case theNextCall:
	case theForge:
		take("forge")
	case aClock:
		if random.IntN(2) == 0 {
			v.server = c.servers[0]
		} else {
			v.runner = c.runners[random.IntN(len(c.runners))]
		}
	case aServersLeases:
		take("a lease")
		fallthrough
	case aServer:
		v.server = c.servers[random.IntN(len(c.servers))]
		take(v.server.name)
	case theDatabase:
		take("postgres")
	case theBlobs:
		take("blobs")
		if c.postgres == nil {
			take(c.servers[0].name) // restarting the server would recreate its blob folder
		}
	case aProvider:
		v.agent = c.pickAgent(random, func(*agent) bool { return true })
	case aLease:
		take("a lease") // one at a time, so that a runner is left to take over
		fallthrough
	case aRunner:
		v.agent = c.pickAgent(random, func(a *agent) bool { return a.runner != nil && !c.pace.busy[a.runner.name] })
		v.runner = v.agent.runner
		take(v.name)
	}
	return v, parts
}

// linger keeps a short fault active for a seeded time, while the agents keep working.
func (c *campaign) linger(v victim) {
	defer c.demandWork()()
	c.pause(time.Duration(v.random.Int64N(int64(400 * time.Millisecond))))
}

// awaitTakeover waits until another agent process has taken over this agent's issue, or the issue has no more work.
func (c *campaign) awaitTakeover(of *agent) {
	c.need(c.poll(patience, func() error {
		if look(c, func() bool { return of.task.agents > of.ordinal }) {
			return nil
		}
		if status := get[identified](c, "/api/issues/"+of.Issue).Status; status == "done" || status == "blocked" || status == "in_review" {
			return nil
		}
		return fmt.Errorf("no other runner takes %s over from the run %s", of.Issue, of.RunID)
	}))
}
