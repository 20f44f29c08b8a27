//go:build integration && linux

package faults

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/belay/belay/internal/testenv"
)

const (
	leaseSeconds = 8
	// runnerCapacity is each runner's capacity: enough for all the working agents on one runner, with two to spare.
	runnerCapacity = window + 2
	// runQuota is small enough for long runs to reach.
	runQuota = 512 << 10
)

// machine is the home folder and current process of one server or runner.
type machine struct {
	name, home string
	process    *process
	clock      *clock
	// fullDisks holds the spans of its log, in bytes, during which its disk was full.
	fullDisks [][2]int
}

func (m *machine) path(parts ...string) string {
	return filepath.Join(append([]string{m.home}, parts...)...)
}

type server struct {
	machine
	// url is empty while it is down.
	url string
}

type runner struct {
	machine
	// link is the proxy through which the runner reaches the servers.
	link      *testenv.Proxy
	cut, deaf bool
}

func (c *campaign) layOutFleet() {
	place := func(name string, k *clock) machine {
		must(c.t, os.Mkdir(c.path(name), 0o700))
		if mayMount() {
			c.mountDisk(c.path(name))
		}
		must(c.t, os.Mkdir(c.path(name, "tmp"), 0o700))
		return machine{name: name, home: c.path(name, "belay"), clock: k}
	}
	serversClock := newClock(c, "servers")
	c.desk = place("desk", serversClock)
	c.servers = []*server{{machine: place("server-1", serversClock)}}
	if c.postgres != nil {
		c.servers = append(c.servers, &server{machine: place("server-2", serversClock)})
	}
	for i := range 3 {
		name := fmt.Sprint("runner-", i+1)
		c.runners = append(c.runners, &runner{machine: place(name, newClock(c, name)), link: testenv.NewProxy(c.t, "")})
	}
	// Only these programs, so that no agent installed on the machine can be found.
	for _, name := range []string{
		"git", "sh", "cat", "grep", "head", "tail", "sed", "sleep", "ls", "rm", "mkdir", "mv", "env", "find", "chmod", "cp", "bash",
	} {
		must(c.t, os.Symlink(testenv.Program(c.t, name), c.path("bin", name)))
	}
	must(c.t, os.Symlink(testenv.Codex(c.t), c.path("bin", "codex")))
}

func (c *campaign) machines() (all []*machine) {
	for _, s := range c.servers {
		all = append(all, &s.machine)
	}
	for _, r := range c.runners {
		all = append(all, &r.machine)
	}
	return all
}

func (c *campaign) command(on *machine, env []string, program string, args ...string) *exec.Cmd {
	path := c.path("bin", program)
	if program == "belay" {
		path = on.clock.binary
	}
	command := exec.Command(path, args...)
	command.Dir = c.path(on.name)
	command.Env = append(env, "PATH="+c.path("bin"), "HOME="+command.Dir, "TMPDIR="+c.path(on.name, "tmp"), "BELAY_HOME="+on.home)
	return command
}

// try runs a program on the first server's machine.
func (c *campaign) try(program string, args ...string) (string, error) {
	return output(c.command(&c.servers[0].machine, nil, program, args...))
}

func output(command *exec.Cmd) (string, error) {
	var complaint strings.Builder
	command.Stderr = &complaint
	printed, err := command.Output()
	if err != nil {
		err = fmt.Errorf("%q: %w\n%s%s", command.Args, err, printed, &complaint)
	}
	return strings.TrimSpace(string(printed)), err
}

func (c *campaign) do(program string, args ...string) string {
	printed, err := c.try(program, args...)
	c.need(err)
	return printed
}

// feed runs a command that reads a secret.
func (c *campaign) feed(input string, args ...string) {
	command := c.command(&c.servers[0].machine, nil, "belay", args...)
	command.Stdin = strings.NewReader(input)
	_, err := output(command)
	c.need(err)
}

// startServer starts a server. On SQLite the single server also runs its built-in runner, as it does by default.
func (c *campaign) startServer(s *server) {
	args := []string{"serve", "--addr", "127.0.0.1:0", "--max-runs", "2"}
	env := []string{
		fmt.Sprint("BELAY_LEASE_SECONDS=", leaseSeconds), fmt.Sprint("BELAY_CAPTURE_RUN_MAX_BYTES=", runQuota), "BELAY_BLOB_URL=" + c.blobs.url(),
		"BELAY_FORGE_POLL_SECONDS=2",
	}
	if c.postgres != nil {
		args = append(args, "--no-runner")
		env = append(env, "BELAY_DATABASE_URL="+c.postgres.url(), "BELAY_MASTER_KEY="+strings.Repeat("k", 32))
	}
	p := c.start(s.name, "Belay is serving at ", syscall.SIGKILL, func() *exec.Cmd { return c.command(&s.machine, env, "belay", args...) })
	c.reroute(func() { s.process, s.url = p, *p.ready })
}

func (c *campaign) endServer(s *server, signal syscall.Signal) *os.ProcessState {
	c.reroute(func() { s.url = "" })
	return c.end(s.process, signal)
}

// freezeServer stops a server's process. New connections go to another, as behind a load balancer, and open ones hang.
func (c *campaign) freezeServer(s *server) (thaw func()) {
	var url string
	c.need(s.process.Signal(syscall.SIGSTOP))
	c.reroute(func() { url, s.url = s.url, "" })
	return func() {
		c.need(s.process.Signal(syscall.SIGCONT))
		c.reroute(func() { s.url = url })
	}
}

func (c *campaign) startRunner(r *runner) {
	p := c.start(r.name, "Connected to ", syscall.SIGKILL, func() *exec.Cmd {
		return c.command(&r.machine, []string{
			"BELAY_RUNNER_TOKEN=" + c.company.runnerToken,
		}, "belay", "runner", "--server", r.link.URL, "--max-runs", fmt.Sprint(runnerCapacity))
	})
	c.update(func() { r.process = p })
}

// reroute makes a change, and then spreads new connections over the servers that are up.
func (c *campaign) reroute(change func()) {
	c.update(func() {
		change()
		for i, r := range c.runners {
			if r.cut {
				r.link.Cut()
				continue
			}
			r.link.Point(c.someServer(i + c.pace.faults))
			if r.deaf {
				r.link.Deafen()
			}
		}
	})
}

// someServer returns the URL of a server that is up, or "" if none is. The caller holds mu.
func (c *campaign) someServer(turn int) string {
	up := slices.DeleteFunc(slices.Clone(c.servers), func(s *server) bool { return s.url == "" })
	if len(up) == 0 {
		return ""
	}
	return up[turn%len(up)].url
}

func (c *campaign) closeFleet() {
	stopped := func(name string, exit *os.ProcessState) {
		if !exit.Success() {
			c.violated("no crash", "%s, asked to stop, ended with %v", name, exit)
		}
	}
	for _, r := range c.runners {
		stopped(r.name, c.end(r.process, syscall.SIGTERM))
	}
	for _, s := range c.servers {
		stopped(s.name, c.endServer(s, syscall.SIGTERM))
	}
}
