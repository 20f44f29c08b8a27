//go:build integration && linux

package faults

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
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
	clocksFlag = flag.Bool("clocks", false, "make clocks jump too, which takes a build of every package with another time.Now")
)

// built is the program as users build it, except under -clocks.
var built string

func TestMain(m *testing.M) {
	switch append(os.Args, "")[1] {
	case agentArgument:
		syscall.Exit(actAsAgent(os.Args[2], os.Args[3])) // os.Exit waits a second under the race detector
	case hookArgument:
		send(http.MethodPost, os.Args[2], "", order{})
		syscall.Exit(0)
	case tryMountArgument:
		syscall.Exit(tryMount())
	}
	if !mayMount() {
		status, err := runInNamespace()
		if err == nil {
			os.Exit(status)
		}
		fmt.Println("no disk will fill, since this machine refuses a mount namespace:", err)
	}
	flag.Parse()
	dir, err := os.MkdirTemp("", "belay-bin-")
	if err != nil {
		panic(err)
	}
	built = filepath.Join(dir, "belay")
	status := 1
	if err := build(dir); err != nil {
		fmt.Fprintln(os.Stderr, "build belay:", err)
	} else {
		status = m.Run()
	}
	_ = os.RemoveAll(dir)
	os.Exit(status)
}

func build(dir string) error {
	args := []string{"build", "-o", built}
	if *clocksFlag {
		overlay, err := clockOverlay(dir)
		if err != nil {
			return err
		}
		args = append(args, "-overlay", overlay)
	}
	_, err := output(exec.Command("go", append(args, "../../cmd/belay")...))
	return err
}

func TestNoFaultLosesOrRepeatsWork(t *testing.T) {
	size := size{seed: *seedFlag, faults: *faultsFlag, issues: *issuesFlag, clocks: *clocksFlag}
	if size.seed == 0 {
		size.seed = rand.Uint64N(1e9) + 1
	}
	if size.issues < 2*window {
		t.Fatalf("-issues must be at least %d, or faults would find no agent to hit", 2*window)
	}
	t.Run("postgres", func(t *testing.T) { t.Parallel(); newCampaign(t, size, true).run() })
	t.Run("sqlite", func(t *testing.T) { t.Parallel(); newCampaign(t, size, false).run() })
}
