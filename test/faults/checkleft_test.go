//go:build integration && linux

package faults

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// cleanupTimeout is how long to wait for the clean-up that follows the end of a run.
const cleanupTimeout = time.Minute

// temporaryFolders lists the temporary folders of a home, which must be empty or absent when no run is live.
var temporaryFolders = []string{
	"runs/*", "outbox/*/*", "workspaces/*/*.new", "mirrors/*.new", "mirrors/*/objects/tmp_*", "mirrors/*/objects/pack/tmp_*",
	"bundles/.state/*.staging", "blobs/.pending/*", "tmp/*", "../tmp/*",
}

// checkWhatIsLeft looks for leaked processes and files. It runs while the servers and runners are still up, because stopping
// them would also kill a leaked process.
func (c *campaign) checkWhatIsLeft() {
	var left []string
	_ = c.poll(cleanupTimeout, func() error {
		left = c.strayProcesses()
		for _, m := range c.machines() {
			for _, pattern := range temporaryFolders {
				found, err := filepath.Glob(m.path(pattern))
				c.need(err)
				left = append(left, found...)
			}
		}
		if len(left) > 0 {
			return os.ErrExist
		}
		return nil
	})
	for _, stray := range left {
		c.violated("nothing left", "%s", stray)
	}
}

// strayProcesses are those, besides the servers and runners, whose program or folder is the campaign's.
func (c *campaign) strayProcesses() (strays []string) {
	wanted := map[string]bool{}
	for _, m := range c.machines() {
		wanted[strconv.Itoa(m.process.Pid)] = true
	}
	dirs, err := filepath.Glob("/proc/[0-9]*")
	c.need(err)
	for _, dir := range dirs {
		program, _ := os.Readlink(dir + "/exe") // it may have ended, or be another user's
		folder, _ := os.Readlink(dir + "/cwd")
		if pid := filepath.Base(dir); !wanted[pid] && (strings.HasPrefix(program, c.root+"/") || strings.HasPrefix(folder, c.root+"/")) {
			strays = append(strays, fmt.Sprintf("the process %s, %s in %s", pid, program, folder))
		}
	}
	return strays
}

func (c *campaign) logOf(m *machine) string {
	log, err := os.ReadFile(c.path("logs", m.name))
	c.need(err)
	return string(log)
}

var alarming = regexp.MustCompile(`(?m)^(panic: |fatal error: |.* level=ERROR ).*`)

// checkLogs checks that Belay logged no error: the injected faults are expected, and deserve at most a warning.
// A full disk is the exception, since it lasts until a person acts.
func (c *campaign) checkLogs() {
	for _, m := range c.machines() {
		for _, entry := range alarming.FindAllString(c.logOf(m), -1) {
			if !saysDiskIsFull(entry) {
				c.violated("clear answers", "%s logged %s", m.name, entry)
			}
		}
	}
}

var journalNews = regexp.MustCompile(`msg="a run's events are (held only in memory|on disk again)" run=(\S+)`)

// runsHeldInMemory returns the runs whose runner found no room for their events, and never again did. If it was killed then, the
// events that it had not yet sent are lost.
func (c *campaign) runsHeldInMemory() map[string]bool {
	held := map[string]bool{}
	for _, m := range c.machines() {
		for _, news := range journalNews.FindAllStringSubmatch(c.logOf(m), -1) {
			held[news[2]] = news[1] != "on disk again"
		}
	}
	return held
}
