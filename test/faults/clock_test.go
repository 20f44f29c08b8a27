//go:build integration && linux

package faults

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// clockOverlay writes a build overlay in which time.Now adds an offset to the wall clock, and returns its path.
func clockOverlay(dir string) (string, error) {
	root, err := exec.Command("go", "env", "GOROOT").Output()
	if err != nil {
		return "", err
	}
	timePackage := filepath.Join(strings.TrimSpace(string(root)), "src", "time")
	source, err := os.ReadFile(filepath.Join(timePackage, "time.go"))
	if err != nil {
		return "", err
	}
	reading := []byte("sec, nsec, mono := runtimeNow()")
	if bytes.Count(source, reading) != 1 {
		return "", errors.New("this version of Go has another time.Now: adapt clockOverlay")
	}
	added, err := filepath.Abs("testdata/shifted_clock.go")
	if err != nil {
		return "", err
	}
	edited, overlay := filepath.Join(dir, "time.go"), filepath.Join(dir, "overlay.json")
	replacements, err := json.Marshal(map[string]map[string]string{"Replace": {
		filepath.Join(timePackage, "time.go"): edited, filepath.Join(timePackage, "shifted_clock.go"): added,
	}})
	return overlay, errors.Join(err, os.WriteFile(overlay, replacements, 0o600),
		os.WriteFile(edited, bytes.Replace(source, reading, []byte("sec, nsec, mono := shiftedNow()"), 1), 0o600))
}

// clock is the wall clock of the processes that run one copy of the binary. The servers share one, and each runner has its own.
type clock struct {
	c      *campaign
	binary string
	offset time.Duration
	// repeated holds the spans, in Unix milliseconds, that this clock has shown more than once.
	repeated [][2]int64
}

func newClock(c *campaign, name string) *clock {
	k := &clock{c: c, binary: c.path("clocks", name, "belay")}
	must(c.t, os.MkdirAll(filepath.Dir(k.binary), 0o700))
	must(c.t, os.Link(built, k.binary))
	must(c.t, os.WriteFile(k.offsetFile(), make([]byte, 8), 0o600))
	return k
}

func (k *clock) offsetFile() string { return filepath.Join(filepath.Dir(k.binary), "offset") }

// jump moves the clock for good. Only the goroutine that injects faults calls it.
func (k *clock) jump(by time.Duration) {
	file, err := os.OpenFile(k.offsetFile(), os.O_WRONLY, 0)
	k.c.need(err)
	defer file.Close()
	k.offset += by
	landing := time.Now().Add(k.offset)
	k.c.need(binary.Write(file, binary.NativeEndian, k.offset))
	if by < 0 {
		k.repeated = append(k.repeated, [2]int64{landing.UnixMilli(), time.Now().Add(k.offset - by).UnixMilli()})
	}
	k.c.note("the clock of %s jumps by %v, and is off by %v", filepath.Base(filepath.Dir(k.binary)), by, k.offset)
}

// shownOnce is the SQL condition that the time in a column came only once, so that comparing with it tells what happened first.
func (k *clock) shownOnce(column string) string {
	condition := "TRUE"
	for _, span := range k.repeated {
		condition += fmt.Sprintf(" AND %s NOT BETWEEN %d AND %d", column, span[0], span[1])
	}
	return condition
}

// jumpClock moves a clock by 2 to 30 seconds, which is often more than a lease.
func jumpClock(direction int64) func(*campaign, victim) func() {
	return func(_ *campaign, v victim) func() {
		v.machine().clock.jump(time.Duration(direction * (int64(2*time.Second) + v.random.Int64N(int64(28*time.Second)))))
		return func() {}
	}
}
