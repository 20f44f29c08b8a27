//go:build integration

package bench

import (
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/belay/belay/internal/testenv"
)

// backsUp measures a backup of the running server, and a restore of it into SQLite.
func (s *site) backsUp(b *testing.B) {
	s.restart(b)
	file := filepath.Join(b.TempDir(), "backup.gz")
	measure := func(env []string, args ...string) {
		command, began := exec.Command(binary(), args...), time.Now()
		command.Env = env
		if printed, err := command.CombinedOutput(); err != nil {
			b.Fatalf("%v: %s", err, printed)
		}
		b.ReportMetric(time.Since(began).Seconds(), args[0]+"-s")
		b.ReportMetric(float64(command.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)/1024, args[0]+"-MiB")
	}
	measure(s.env, "backup", "--with-key", file)
	measure([]string{"BELAY_HOME=" + testenv.TempDir(b)}, "restore", file)
	b.ReportMetric(0, "ns/op")
}
