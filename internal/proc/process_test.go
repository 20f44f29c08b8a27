package proc_test

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/belay/belay/internal/proc"
)

func TestProgramGetsExactlyItsArgumentsEnvironmentAndInput(t *testing.T) {
	t.Setenv("PARENT_ONLY", "leaked")
	spec := shell(`echo "$1 $A ${PARENT_ONLY-unset}"; echo err >&2; cat; ls`, "\xff")
	spec.Dir, spec.Stdin = t.TempDir(), strings.NewReader("input\n")
	spec.Env = append(spec.Env, "A=first", "A=last")
	check(t, os.WriteFile(filepath.Join(spec.Dir, "here"), nil, 0o600))
	got, err := output(t, spec)
	if want := "\xff last unset\nerr\ninput\nhere\n"; got != want || err != nil {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func TestExitStatusAndSignalAreReported(t *testing.T) {
	for script, want := range map[string]proc.ExitError{
		"exit 7":     {Status: 7},
		"kill -9 $$": {Status: -1, Signal: syscall.SIGKILL},
	} {
		_, err := output(t, shell(script))
		if got, ok := errors.AsType[*proc.ExitError](err); !ok || *got != want {
			t.Errorf("%s: got %v, want %v", script, err, &want)
		}
	}
}

func TestProgramThatCannotStartSaysWhy(t *testing.T) {
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, "orphan"), []byte("#!/no/such/shell\n"), 0o700))
	check(t, os.WriteFile(filepath.Join(dir, "bare"), []byte("echo hi\n"), 0o700))
	check(t, os.WriteFile(filepath.Join(dir, "text"), nil, 0o600))
	for program, want := range map[string]string{
		"no-such-program": `"no-such-program" is not on PATH`,
		"bare":            "is not on PATH",
		"./text":          "not executable",
		"./orphan":        "interpreter is missing",
		"./bare":          "needs a #! line",
	} {
		for _, sandbox := range []*proc.Sandbox{nil, {Read: []string{"/"}}} {
			_, err := proc.Start(t.Context(), proc.Spec{Argv: []string{program}, Dir: dir, Env: []string{"PATH=.:/bin"}, Sandbox: sandbox})
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s: got %v, want %q", program, err, want)
			}
		}
	}
}

func TestWaitReturnsWhileInputIsStillOpen(t *testing.T) {
	input, neverWritten := io.Pipe()
	spec := shell("true")
	spec.Stdin = input
	check(t, proc.Run(t.Context(), spec))
	check(t, neverWritten.Close())
}

func TestSlowWriterLosesNoOutputOfAnEndedTree(t *testing.T) {
	dir := t.TempDir()
	lock, err := proc.Lock(t.Context(), dir, nil)
	check(t, err)
	r, w := io.Pipe()
	spec := shell("head -c 15000 /dev/zero")
	spec.Stdout, spec.Locks = w, []*os.File{lock}
	p, err := proc.Start(t.Context(), spec)
	check(t, err)
	check(t, lock.Close())
	go func() { w.CloseWithError(p.Wait()) }()

	afterSupervisor, err := proc.Lock(t.Context(), dir, nil)
	check(t, err)
	check(t, afterSupervisor.Close())
	if got, err := io.ReadAll(r); len(got) != 15000 || err != nil {
		t.Errorf("read %d bytes, %v", len(got), err)
	}
}

func TestStopLetsAProgramEndItself(t *testing.T) {
	spec := shell(`trap 'exit 0' TERM; ` + sayPID + `; while :; do sleep 0.05; done`)
	spec.Grace = time.Hour
	p, out := start(t.Context(), t, spec)
	readPID(t, out)
	p.Stop()
	check(t, p.Wait())
}

func TestCancelKillsAProgramThatIgnoresSIGTERM(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	p, out := start(ctx, t, shell(stubborn))
	pid := readPID(t, out)
	cancel()
	if exit, ok := errors.AsType[*proc.ExitError](p.Wait()); !ok || exit.Signal != syscall.SIGKILL {
		t.Errorf("got %v, want SIGKILL", p.Wait())
	}
	wantGone(t, pid)
}

func TestTimeLimitEndsATree(t *testing.T) {
	spec := shell("sleep 600")
	spec.Lease = proc.NewTimeLimit(200 * time.Millisecond)
	if err := proc.Run(t.Context(), spec); !errors.Is(err, proc.ErrLeaseEnded) {
		t.Errorf("got %v, want the lease's end", err)
	}
}

func TestRevokedLeaseKillsWithoutGraceAndStartsNothing(t *testing.T) {
	spec := shell(stubborn)
	spec.Grace, spec.Lease = time.Hour, proc.NewLease(time.Now().Add(time.Hour))
	p, out := start(t.Context(), t, spec)
	readPID(t, out)
	spec.Lease.Revoke()
	spec.Lease.Extend(time.Now().Add(time.Hour))
	for _, err := range []error{p.Wait(), proc.Run(t.Context(), spec)} {
		if !errors.Is(err, proc.ErrLeaseEnded) {
			t.Errorf("got %v, want the lease's end", err)
		}
	}
}

func TestWaitForALockEndsWithItsContext(t *testing.T) {
	dir := t.TempDir()
	held, err := proc.Lock(t.Context(), dir, nil)
	check(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	if _, err := proc.Lock(ctx, dir, cancel); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	check(t, held.Close())
	again, err := proc.Lock(t.Context(), dir, nil)
	check(t, err)
	check(t, again.Close())
}

func TestTailKeepsAStorableEnd(t *testing.T) {
	tail := &proc.Tail{Limit: 9}
	_, err := io.WriteString(tail, strings.Repeat("é", 50)+"\x00z")
	check(t, err)
	if got, want := tail.String(), "éé\uFFFDz"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAReasonIsOnePlainLineCutBetweenWords(t *testing.T) {
	text := "\x1b[31mfirst\x1b[0m\n" + strings.Repeat("unbroken\r\n", 2000) + "last\x00\n"
	var tail proc.Tail
	_, err := io.WriteString(&tail, text)
	check(t, err)
	if got, want := tail.LastLine(), "… "+strings.Repeat("unbroken ", 66)+"last"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if got, want := proc.OneLine(text), "first "+strings.Repeat("unbroken ", 66)+"…"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
