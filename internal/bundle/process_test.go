package bundle

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// quickExit stops the race detector from pausing for a second at each exit.
const quickExit = "GORACE=atexit_sleep_ms=0"

// TestPeerProcess is the body of the processes that other tests start. It does a job on a
// cache for each line that it reads, and answers each with how many blobs it has fetched.
func TestPeerProcess(t *testing.T) {
	dir := os.Getenv("BUNDLE_PEER_DIR")
	if dir == "" {
		return
	}
	f := fixtureIn(t, dir)
	var held []*Tree
	for jobs := bufio.NewScanner(os.Stdin); jobs.Scan(); {
		switch job, argument, _ := strings.Cut(jobs.Text(), " "); job {
		case "die-at":
			f.reached = func(s step) {
				if s == step(argument) {
					_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
					select {}
				}
			}
		case "use":
			f.use()
		case "hold":
			tree, err := f.Use(t.Context(), f.ref)
			must(t, err)
			held = append(held, tree)
		case "collect":
			_, err := f.Collect(t.Context(), 0)
			must(t, err)
		}
		if t.Failed() {
			return
		}
		fmt.Println(f.store.opens.Load())
	}
	for _, tree := range held {
		tree.Release()
	}
}

type peer struct {
	t       *testing.T
	cmd     *exec.Cmd
	jobs    io.Writer
	answers *bufio.Reader
}

func executable(t *testing.T) string {
	path, err := os.Executable()
	must(t, err)
	return path
}

func startPeer(t *testing.T, dir string) *peer {
	t.Helper()
	cmd := exec.Command(executable(t), "-test.run=^TestPeerProcess$")
	cmd.Env, cmd.Stderr = []string{"BUNDLE_PEER_DIR=" + dir, quickExit}, os.Stderr
	jobs, err := cmd.StdinPipe()
	must(t, err)
	answers, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() {
		_ = jobs.Close()
		if cmd.ProcessState == nil {
			must(t, cmd.Wait())
		}
	})
	p := &peer{t: t, cmd: cmd, jobs: jobs, answers: bufio.NewReader(answers)}
	p.do("start")
	return p
}

// do returns once the peer has done the job.
func (p *peer) do(job string) (fetched int64) {
	_, _ = fmt.Fprintln(p.jobs, job)
	answer, _ := p.answers.ReadString('\n')
	fetched, err := strconv.ParseInt(strings.TrimSpace(answer), 10, 64)
	if err != nil {
		rest, _ := io.ReadAll(p.answers)
		p.t.Errorf("a peer failed to %s: %s%s", job, answer, rest)
	}
	return fetched
}

func (p *peer) dieDoing(job string, at step) {
	p.t.Helper()
	p.do("die-at " + string(at))
	_, _ = fmt.Fprintln(p.jobs, job)
	if answer, err := p.answers.ReadString('\n'); err == nil {
		p.t.Fatalf("the peer never reached %q: %s", at, answer)
	}
	if err := p.cmd.Wait(); err == nil || !strings.Contains(err.Error(), "killed") {
		p.t.Fatalf("the peer ended with %v, not a kill", err)
	}
}

func TestGoroutinesAndProcessesPublishOneTree(t *testing.T) {
	f := newFixture(t)
	start := make(chan struct{})
	var users sync.WaitGroup
	for range 4 {
		p := startPeer(t, f.dir)
		users.Go(func() { <-start; f.store.opens.Add(p.do("use")) })
	}
	for range 32 {
		users.Go(func() { <-start; f.use() })
	}
	close(start)
	users.Wait()
	f.wantOneTidyTree()
	if fetched, once := f.store.opens.Load(), int64(f.ref.FileCount+1); fetched != once {
		t.Errorf("%d blobs were fetched in all; one build takes %d", fetched, once)
	}
}

func TestAKillAtAnyStepLeavesNothingThatPassesForABundle(t *testing.T) {
	building := []step{stepFoldersStaged, stepFileStaged, stepManifestWritten, stepRenamed, stepFolderSealed}
	for name, test := range map[string]struct {
		prepare func(*fixture) error
		job     string
		steps   []step
	}{
		"building":   {func(*fixture) error { return nil }, "use", building},
		"repairing":  {func(f *fixture) error { f.use(); return changeAByte(f) }, "use", append([]step{stepEntryReplaced}, building...)},
		"collecting": {func(f *fixture) error { f.use(); return nil }, "collect", []step{stepTreeRemoved}},
	} {
		for _, at := range test.steps {
			t.Run(name+" at "+string(at), func(t *testing.T) {
				f := newFixture(t)
				must(t, test.prepare(f))
				startPeer(t, f.dir).dieDoing(test.job, at)
				f.store.opens.Store(0)
				f.use()
				if f.store.opens.Load() == 0 {
					t.Error("the remains were taken for a bundle")
				}
				f.wantOneTidyTree()
			})
		}
	}
}

func TestCollectionClearsWhatAKilledBuilderLeft(t *testing.T) {
	f := newFixture(t)
	startPeer(t, f.dir).dieDoing("use", stepManifestWritten)
	f.wantCollected(time.Hour, 0)
	f.wantOnDisk()
}

func TestCollectionSparesAnotherProcessesTreeUntilItIsKilled(t *testing.T) {
	f := newFixture(t)
	p := startPeer(t, f.dir)
	p.do("hold")
	f.wantCollected(0, 0)
	must(t, p.cmd.Process.Kill())
	_ = p.cmd.Wait()
	f.wantCollected(0, 1)
}

func TestCollectionRacingWithUseNeverRemovesALiveTree(t *testing.T) {
	f := newFixture(t)
	user, collector := startPeer(t, f.dir), startPeer(t, f.dir)
	done := make(chan struct{})
	var users, collectors sync.WaitGroup
	for _, collect := range []func(){
		func() { collector.do("collect") },
		func() {
			if _, err := f.Collect(t.Context(), 0); err != nil {
				t.Error(err)
			}
		},
	} {
		collectors.Go(func() {
			for !t.Failed() {
				select {
				case <-done:
					return
				default:
					collect()
				}
			}
		})
	}
	// The readers read the whole tree while they hold it. They keep going until garbage collection has removed the tree, and
	// forced a rebuild, this many times.
	const rebuilds = 20
	for _, use := range []func(){f.use, func() { user.do("use") }} {
		users.Go(func() {
			for !t.Failed() && f.store.opens.Load() < int64(rebuilds*(f.ref.FileCount+1)) {
				use()
			}
		})
	}
	users.Wait()
	close(done)
	collectors.Wait()
}
