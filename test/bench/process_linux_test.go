//go:build integration

package bench

import (
	"bufio"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

type M = map[string]any

const echoArgument = "serve-the-echo"

var scratch string

func TestMain(m *testing.M) {
	if len(os.Args) >= 2 && os.Args[1] == echoArgument {
		serveEcho(os.Args[2:])
	}
	flag.Parse()
	var err error
	if scratch, err = os.MkdirTemp("", "belay-speed-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(scratch)
	m.Run()
}

// binary is built from the working tree.
var binary = sync.OnceValue(func() string { return build("../..", "./cmd/belay", "belay") })

var baselineCommit = flag.String("baseline", "53fbebb", "the commit that benchmarks compare the working tree with")

// baselineBinary is built from baselineCommit.
var baselineBinary = sync.OnceValue(func() string {
	source := filepath.Join(scratch, "baseline-source")
	mustRun(exec.Command("git", "-C", "../..", "archive", "--prefix", "baseline-source/", "--output", source+".tar", *baselineCommit))
	mustRun(exec.Command("tar", "-xf", source+".tar", "-C", scratch))
	return build(source, "./cmd/belay", "baseline")
})

// build builds a program as a release is built, and returns its path.
func build(module, program, name string) string {
	path := filepath.Join(scratch, name)
	command := exec.Command("go", "build", "-trimpath", "-o", path, program)
	command.Dir, command.Env = module, append(os.Environ(), "CGO_ENABLED=0")
	mustRun(command)
	return path
}

func mustRun(command *exec.Cmd) {
	if printed, err := command.CombinedOutput(); err != nil {
		panic(fmt.Sprintf("%s: %v\n%s", command, err, printed))
	}
}

func check(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

type process struct {
	b   *testing.B
	pid int
	// first is the first line that the process printed.
	first string
	began time.Time
	stop  func()
}

func launch(b *testing.B, env []string, program string, args ...string) *process {
	command := exec.Command(program, args...)
	command.Env, command.Stderr = append(env, "PATH=/usr/bin:/bin", "BELAY_LOG_LEVEL=warn"), os.Stderr
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	output, err := command.StdoutPipe()
	check(b, err)
	p := &process{b: b, began: time.Now()}
	check(b, command.Start())
	p.pid, p.stop = command.Process.Pid, sync.OnceFunc(func() {
		_ = command.Process.Signal(syscall.SIGTERM)
		_ = command.Wait()
	})
	b.Cleanup(p.stop)
	lines := bufio.NewReader(output)
	p.first, err = lines.ReadString('\n')
	check(b, err)
	go func() { _, _ = io.Copy(io.Discard, lines) }()
	return p
}

// cpu is the CPU time used by all the process's threads.
func (p *process) cpu() (total time.Duration) {
	threads, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", p.pid))
	check(p.b, err)
	for _, thread := range threads {
		var ran time.Duration
		text, _ := os.ReadFile(thread) // a thread may have ended
		_, _ = fmt.Sscan(string(text), &ran)
		total += ran
	}
	return total
}

// mebibytes reads the named size, in MiB, from one of the process's files in /proc.
func (p *process) mebibytes(file, name string) float64 {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", p.pid, file))
	check(p.b, err)
	_, rest, _ := strings.Cut(string(text), "\n"+name+":")
	kibibytes, err := strconv.ParseFloat(strings.Fields(rest)[0], 64)
	check(p.b, err)
	return kibibytes / 1024
}
