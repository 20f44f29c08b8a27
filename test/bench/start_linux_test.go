//go:build integration

package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/belay/belay/internal/testenv"
)

// Each `belay do` uses the background server with its default settings. Its agent prints the time at which it started.
func BenchmarkAgentStart(b *testing.B) {
	const files, rounds = 50_000, 3
	r := newLargeRepository(b, files)
	first := r.timeAgentStart()
	var worktree, later, atOnce []time.Duration
	for round := range rounds {
		r.commitFiles(round+1, 20)
		r.awaitQuiet()
		worktree = append(worktree, r.timeWorktree())
		r.awaitQuiet()
		later = append(later, r.timeAgentStart())
		atOnce = append(atOnce, r.timeAgentStart())
	}
	r.awaitQuiet()
	r.run("", binary(), "gc") // it frees the spare clone
	r.awaitQuiet()
	noSpare := r.timeAgentStart()
	b.Logf("git worktree add: %v, later: %v, at once: %v, first: %v, no spare: %v", worktree, later, atOnce, first, noSpare)
	median := func(times []time.Duration) float64 { return slices.Sorted(slices.Values(times))[rounds/2].Seconds() }
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(worktree), "worktree-s")
	b.ReportMetric(first.Seconds(), "first-s")
	b.ReportMetric(noSpare.Seconds(), "no-spare-s")
	b.ReportMetric(median(later), "later-s")
	b.ReportMetric(median(later)/median(worktree), "later/worktree")
	// This issue is given the moment that the last one ends, whose agent took no time.
	b.ReportMetric(median(atOnce), "at-once-s")
	b.ReportMetric(median(atOnce)/median(worktree), "at-once/worktree")
}

// largeRepository is a user's checkout, with a Belay home.
type largeRepository struct {
	b         *testing.B
	dir, home string
	env       []string
}

func newLargeRepository(b *testing.B, files int) *largeRepository {
	r := &largeRepository{b: b, dir: testenv.TempDir(b), home: testenv.TempDir(b)}
	r.env = []string{"PATH=/usr/bin:/bin", "BELAY_HOME=" + r.home, "HOME=" + b.TempDir()}
	r.run("", "git", "init", "--quiet", "--initial-branch=main")
	r.commitFiles(0, files)
	b.Cleanup(func() { r.run("", binary(), "stop") })
	return r
}

func (r *largeRepository) run(input, program string, args ...string) string {
	command := exec.Command(program, args...)
	command.Dir, command.Env, command.Stdin = r.dir, r.env, strings.NewReader(input)
	printed, err := command.CombinedOutput()
	if err != nil {
		r.b.Fatalf("%s %q: %v\n%s", program, args, err, printed)
	}
	return string(printed)
}

// commitFiles writes a version of the first count files, each of about 1 KiB and 50 to a folder.
func (r *largeRepository) commitFiles(version, count int) {
	var stream strings.Builder
	stream.WriteString("commit refs/heads/main\ncommitter Test <test@example.com> now\ndata 4\nWork\n")
	if version > 0 {
		stream.WriteString("from refs/heads/main^0\n")
	}
	for i := range count {
		content := strings.Repeat(fmt.Sprintf("version %d of the file number %d\n", version, i), 32)
		fmt.Fprintf(&stream, "M 644 inline part-%d/package-%d/file-%d.txt\ndata %d\n%s\n", i/2500, i/50, i, len(content), content)
	}
	r.run(stream.String(), "git", "fast-import", "--quiet", "--date-format=now")
	r.run("", "git", "reset", "--quiet", "--hard")
}

// timeWorktree leaves the worktree in place, since some file systems are slow to create files just after many were removed.
func (r *largeRepository) timeWorktree() time.Duration {
	dir := filepath.Join(testenv.TempDir(r.b), "worktree")
	began := time.Now()
	r.run("", "git", "worktree", "add", "--quiet", "--detach", dir)
	return time.Since(began)
}

func (r *largeRepository) timeAgentStart() time.Duration {
	program := binary()
	began := time.Now()
	printed := r.run("", program, "do", "Note the time", "--", "sh", "-c", `date "+started at %s%N." | tee started.txt`)
	_, rest, _ := strings.Cut(printed, "started at 1")
	digits, _, _ := strings.Cut(rest, ".")
	nanoseconds, err := strconv.ParseInt("1"+digits, 10, 64)
	if err != nil || digits == "" {
		r.b.Fatalf("the agent printed no time:\n%s", printed)
	}
	return time.Unix(0, nanoseconds).Sub(began)
}

// awaitQuiet waits until Belay has no process at work in its home, and the disk has caught up, so that no measurement pays for
// an earlier one. Nothing signals that, so it polls.
func (r *largeRepository) awaitQuiet() {
	for quiet, ticks := 0, time.Tick(100*time.Millisecond); quiet < 10; <-ticks {
		quiet++
		links, _ := filepath.Glob("/proc/[0-9]*/cwd") // the pattern is valid
		for _, link := range links {
			if dir, _ := os.Readlink(link); strings.HasPrefix(dir, r.home+"/") {
				quiet = 0
			}
		}
	}
	syscall.Sync()
}
