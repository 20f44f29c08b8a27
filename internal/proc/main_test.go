package proc_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/testenv"
)

const roleVariable = "PROC_TEST_ROLE"

// sayPID prints the name of the shell's process.
var sayPID = "echo " + testenv.ProcessName("$$")

// stubborn is a script that prints its process's name and ignores SIGTERM, so only SIGKILL ends it.
var stubborn = `trap '' TERM; ` + sayPID + `; while :; do sleep 1000; done`

func TestMain(m *testing.M) {
	roles := map[string]func() error{"parent": beParent, "dialer": beDialer, "server": beServer, "hog": beHog}
	if role := roles[os.Getenv(roleVariable)]; role != nil {
		if err := role(); err != nil {
			fmt.Println(err)
			syscall.Exit(1)
		}
		syscall.Exit(0)
	}
	os.Exit(m.Run())
}

// beParent supervises the script in its first argument while holding a lock on the folder in its second.
// It renews a short lease for as long as it is able to.
func beParent() error {
	lock, err := proc.Lock(context.Background(), os.Args[2], nil)
	if err != nil {
		return err
	}
	span, err := time.ParseDuration(os.Args[3])
	if err != nil {
		return err
	}
	spec := shell(os.Args[1])
	spec.Stdout, spec.Locks, spec.Lease = os.Stdout, []*os.File{lock}, proc.NewLease(time.Now().Add(span))
	go func() {
		for range time.Tick(span / 20) {
			spec.Lease.Extend(time.Now().Add(span))
		}
	}()
	return proc.Run(context.Background(), spec)
}

func beDialer() error {
	var dialer net.Dialer
	dialer.SetMultipathTCP(false)
	if os.Args[1] == "mptcp" {
		_, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 262)
		return err
	}
	conn, err := dialer.Dial(os.Args[1], os.Args[2])
	if err != nil {
		return err
	}
	if _, err := conn.Write([]byte("hello")); err != nil {
		return err
	}
	return conn.Close()
}

// beServer listens, and connects to itself, as a project's tests do.
func beServer() error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	_, err = net.Dial("tcp", listener.Addr().String())
	return err
}

// beHog holds 200 MiB until it is killed.
func beHog() error {
	memory, err := syscall.Mmap(-1, 0, 200<<20, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_ANON|syscall.MAP_PRIVATE)
	for i := 0; i < len(memory); i += 4096 {
		memory[i] = 1
	}
	time.Sleep(time.Hour)
	return err
}

func shell(script string, args ...string) proc.Spec {
	return proc.Spec{
		Argv:  append([]string{"sh", "-c", script, "sh"}, args...),
		Env:   []string{"PATH=/usr/bin:/bin"},
		Grace: 50 * time.Millisecond,
	}
}

func output(t *testing.T, spec proc.Spec) (string, error) {
	t.Helper()
	var out strings.Builder
	spec.Stdout, spec.Stderr = &out, &out
	err := proc.Run(t.Context(), spec)
	return out.String(), err
}

// start starts a supervised process tree, and returns it with a reader of its output.
func start(ctx context.Context, t *testing.T, spec proc.Spec) (*proc.Process, *bufio.Reader) {
	t.Helper()
	r, w, err := os.Pipe()
	check(t, err)
	spec.Stdout = w
	p, err := proc.Start(ctx, spec)
	check(t, err)
	t.Cleanup(func() {
		p.Stop()
		_ = p.Wait()
		check(t, errors.Join(r.Close(), w.Close()))
	})
	return p, bufio.NewReader(r)
}

func readPID(t *testing.T, r io.Reader) int {
	t.Helper()
	var line string
	_, err := fmt.Fscanln(r, &line)
	check(t, err)
	pid := testenv.FindProcess(t, line)
	if pid == 0 {
		t.Fatalf("the process %s is gone", line)
	}
	return pid
}

func wantGone(t *testing.T, pids ...int) {
	t.Helper()
	for _, pid := range pids {
		if err := syscall.Kill(pid, 0); !errors.Is(err, syscall.ESRCH) {
			t.Errorf("process %d is still there (%v)", pid, err)
		}
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
