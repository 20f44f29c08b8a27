//go:build integration && linux

package faults

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/belay/belay/internal/testenv"
)

const (
	// patience is the timeout for a campaign that is stuck. No result depends on its length.
	patience = 3 * time.Minute
	// pollInterval is the polling interval for conditions that send no signal.
	pollInterval = 100 * time.Millisecond
	// shownViolations is how many breaches of one invariant are printed.
	shownViolations = 5
	// maxLogBytes for each process, and maxCallsEach for each fault and issue, keep a campaign that has
	// gone wrong from filling the disk or the memory.
	maxLogBytes  = 16 << 20
	maxCallsEach = 200
)

type size struct {
	seed           uint64
	faults, issues int
	clocks         bool
}

func (s size) String() string {
	return fmt.Sprintf("-seed=%d -faults=%d -issues=%d -clocks=%t", s.seed, s.faults, s.issues, s.clocks)
}

// campaign is one arrangement of servers and runners under injected faults, with everything that the test observed of it.
type campaign struct {
	size
	t    *testing.T
	root string
	// ctx ends when the campaign is over or has been given up.
	ctx  context.Context
	stop context.CancelFunc
	// helpers are the goroutines that end with ctx.
	helpers sync.WaitGroup
	// errands are the goroutines that follow an issue to its merge.
	errands           sync.WaitGroup
	merging, fetching sync.Mutex
	diary             *os.File
	began             time.Time

	// postgres is nil on SQLite.
	postgres *postgres
	blobs    blobStore
	shop     *shop
	model    *model
	forge    *gitea
	// desk is where the campaign runs git. No fault touches it.
	desk    machine
	servers []*server
	runners []*runner
	company company

	// mu guards what follows, and the fields of servers, runners, agents and calls that change.
	mu sync.Mutex
	// changed is closed, and replaced, whenever that state changes.
	changed    chan struct{}
	processes  []*process
	agents     []*agent
	calls      []*call
	tasks      map[string]*task
	pace       pace
	codex      codex
	violations map[string]int
}

func newCampaign(t *testing.T, size size, clustered bool) *campaign {
	c := &campaign{size: size, t: t, changed: make(chan struct{}), tasks: map[string]*task{}, violations: map[string]int{}}
	c.pace.busy, c.pace.struck, c.pace.held = map[string]bool{}, map[string]int{}, map[string]int{}
	c.codex.calls = map[string]*call{}
	testenv.Gitea(t) // skips the test now if it is missing
	root, err := os.MkdirTemp("", "belay-campaign-")
	must(t, err)
	c.root, err = filepath.EvalSymlinks(root)
	must(t, err)
	t.Cleanup(c.keepOrRemove)
	for _, dir := range []string{"bin", "locks", "logs"} {
		must(t, os.Mkdir(c.path(dir), 0o700))
	}
	c.diary, err = os.Create(c.path("logs", "campaign"))
	must(t, err)
	c.ctx, c.stop = context.WithCancel(context.Background())
	c.blobs = disk{c}
	if clustered {
		c.postgres, c.blobs = newPostgres(c), newBucket(c)
	}
	c.shop, c.model = newShop(c), newModel(c)
	c.layOutFleet()
	t.Cleanup(func() {
		c.stop()
		c.endProcesses()
		c.helpers.Wait()
	})
	return c
}

func (c *campaign) keepOrRemove() {
	_ = c.diary.Close()
	if c.t.Failed() {
		c.t.Logf("broken: %v\nrepeat with: go test -tags integration ./test/faults -timeout 180m -args %v\nthe logs and homes are in %s",
			c.violations, c.size, c.root)
		return
	}
	testenv.MakeWritable(c.root)
	must(c.t, os.RemoveAll(c.root))
}

func (c *campaign) run() {
	c.t.Log(c.size)
	c.began = time.Now()
	// The campaign runs in its own goroutine, because giving up exits the goroutine that does so.
	var driver sync.WaitGroup
	driver.Go(func() {
		c.open()
		c.injectFaults()
		c.errands.Wait()
		c.need(c.ctx.Err())
		c.awaitRest()
		c.checkUnmergedTrees()
		c.checkCollection()
		c.checkWhatIsLeft()
		c.closeFleet()
		database := c.openDatabase()
		c.checkWrites(database)
		c.checkMerges(database)
		c.checkForge(database)
		c.checkRuns(database)
		c.checkQuotas(database)
		c.checkSweep(database)
		c.checkLogs()
		c.checkEnoughHappened(database, time.Since(c.began))
	})
	driver.Wait()
	c.stop()
	c.errands.Wait()
}

func (c *campaign) path(parts ...string) string {
	return filepath.Join(append([]string{c.root}, parts...)...)
}

// random returns an independent seeded generator for each stream name, so that the order in which goroutines draw numbers
// does not matter.
func (c *campaign) random(stream string) *rand.Rand {
	var key [32]byte
	copy(key[:], fmt.Sprint(c.seed, " ", stream))
	return rand.New(rand.NewChaCha8(key))
}

func (c *campaign) note(format string, args ...any) {
	fmt.Fprintln(c.diary, time.Now().Format("15:04:05.000"), fmt.Sprintf(format, args...))
}

// violated records a breach of an invariant, and goes on.
func (c *campaign) violated(invariant, format string, args ...any) {
	c.note("BROKEN "+invariant+": "+format, args...)
	c.update(func() {
		c.violations[invariant]++
		if c.violations[invariant] <= shownViolations {
			c.t.Errorf("[%s] %.1500s", invariant, fmt.Sprintf(format, args...))
		}
	})
}

// need aborts the campaign if one of the test's own steps has failed.
func (c *campaign) need(err error) {
	if err == nil {
		return
	}
	if c.ctx.Err() == nil {
		c.violated("progress", "%v", err)
	}
	c.stop()
	runtime.Goexit()
}

func (c *campaign) update(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
	close(c.changed)
	c.changed = make(chan struct{})
}

func look[T any](c *campaign, at func() T) T {
	c.mu.Lock()
	defer c.mu.Unlock()
	return at()
}

// await blocks until holds, which it calls with mu locked, returns true. If that takes longer than patience, or the campaign
// is aborted, the calling goroutine exits.
func (c *campaign) await(what string, holds func() bool) {
	for stuck := time.After(patience); ; {
		c.mu.Lock()
		held, changed := holds(), c.changed
		c.mu.Unlock()
		if held {
			return
		}
		select {
		case <-changed:
		case <-stuck:
			c.need(fmt.Errorf("waited in vain for %s", what))
		case <-c.ctx.Done():
			runtime.Goexit()
		}
	}
}

// poll tries until there is no error, and returns the last one if that takes longer than limit.
func (c *campaign) poll(limit time.Duration, try func() error) error {
	for began := time.Now(); ; c.pause(pollInterval) {
		if err := try(); err == nil || time.Since(began) > limit {
			return err
		}
	}
}

func (c *campaign) pause(span time.Duration) {
	select {
	case <-time.After(span):
	case <-c.ctx.Done():
		runtime.Goexit()
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
