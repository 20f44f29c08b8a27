//go:build integration && linux

package faults

import (
	"crypto/rand"
	"fmt"
	mathrand "math/rand/v2"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/belay/belay/internal/testenv"
)

// postgres is a cluster of the campaign's own, which it may crash.
type postgres struct {
	c                       *campaign
	programs, dir, password string
	port                    int
	owner                   *syscall.Credential
	process                 *process
}

func newPostgres(c *campaign) *postgres {
	p := &postgres{c: c, programs: testenv.PostgresPrograms(c.t), password: rand.Text()}
	var err error
	p.dir, err = os.MkdirTemp("", "belay-postgres-")
	must(c.t, err)
	c.t.Cleanup(func() {
		if c.t.Failed() {
			_ = os.Rename(p.dir, c.path("postgres")) // it is kept with the logs, if it can be
		}
		must(c.t, os.RemoveAll(p.dir))
	})
	must(c.t, os.WriteFile(filepath.Join(p.dir, "password"), []byte(p.password), 0o644))
	if os.Geteuid() == 0 { // PostgreSQL refuses to run as root
		owner, err := user.Lookup("postgres")
		must(c.t, err)
		uid, _ := strconv.Atoi(owner.Uid)
		gid, _ := strconv.Atoi(owner.Gid)
		p.owner = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
		must(c.t, os.Chown(p.dir, uid, gid))
	}
	initdb := p.command("initdb", "--username", "belay", "--pwfile", "password",
		"--auth", "scram-sha-256", "--encoding", "UTF8", "--locale", "C", "--no-sync")
	if printed, err := initdb.CombinedOutput(); err != nil {
		c.t.Fatalf("initdb: %v\n%s", err, printed)
	}
	// Pick a port below the kernel's ephemeral range, so that no outgoing connection takes it while PostgreSQL is down.
	for {
		p.port = 10000 + mathrand.IntN(10000)
		if probe, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", p.port)); err == nil {
			must(c.t, probe.Close())
			return p
		}
	}
}

func (p *postgres) command(program string, args ...string) *exec.Cmd {
	command := exec.Command(filepath.Join(p.programs, program), append([]string{"-D", "data"}, args...)...)
	command.Dir, command.Env, command.SysProcAttr = p.dir, []string{"LC_ALL=C"}, &syscall.SysProcAttr{Credential: p.owner}
	return command
}

// start keeps synchronous_commit, so a commit is with the kernel before it is acknowledged. Only a crash
// of the machine would need fsync too.
func (p *postgres) start() {
	p.process = p.c.start("postgres", "ready to accept connections", syscall.SIGQUIT, func() *exec.Cmd {
		return p.command("postgres", "-p", strconv.Itoa(p.port), "-h", "127.0.0.1", "-k", "", "-c", "synchronous_commit=on", "-c", "fsync=off")
	})
}

func (p *postgres) url() string {
	return fmt.Sprintf("postgres://belay:%s@127.0.0.1:%d/postgres?sslmode=disable", p.password, p.port)
}
