//go:build integration && linux

package faults

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
)

var (
	seedFlag   = flag.Uint64("seed", 1, "the campaign's seed; 0 picks one")
	faultsFlag = flag.Int("faults", 30, "faults in each topology; each kind comes at least once")
	issuesFlag = flag.Int("issues", 16, "issues in each topology")
)

// built is the program as users build it.
var built string

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == agentArgument {
		syscall.Exit(actAsAgent(os.Args[2], os.Args[3])) // os.Exit waits a second under the race detector
	}
	dir, err := os.MkdirTemp("", "belay-bin-")
	if err != nil {
		panic(err)
	}
	built = filepath.Join(dir, "belay")
	build := exec.Command("go", "build", "-o", built, "../../cmd/belay")
	build.Stderr = os.Stderr
	status := 1
	if err := build.Run(); err != nil {
		fmt.Fprintln(os.Stderr, "build belay:", err)
	} else {
		status = m.Run()
	}
	_ = os.RemoveAll(dir)
	os.Exit(status)
}

func TestNoFaultLosesOrRepeatsWork(t *testing.T) {
	size := size{seed: *seedFlag, faults: *faultsFlag, issues: *issuesFlag}
	if size.seed == 0 {
		size.seed = rand.Uint64N(1e9) + 1
	}
	if size.issues < 2*window {
		t.Fatalf("-issues must be at least %d, or faults would find no agent to hit", 2*window)
	}
	t.Run("postgres", func(t *testing.T) { t.Parallel(); newCampaign(t, size, true).run() })
	t.Run("sqlite", func(t *testing.T) { t.Parallel(); newCampaign(t, size, false).run() })
}
