package server_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/belay/belay/internal/proc"
)

// BenchmarkSandboxStart times a supervised program from its start to its end, with no sandbox and with one like an
// agent's, which has a temp folder, three services and, with namespaces, an overlay. It is in this package because each
// start re-executes the test binary, which here is as large as Belay.
func BenchmarkSandboxStart(b *testing.B) {
	dir, loopback := b.TempDir(), &proc.Loopback{}
	folder := func(name string) string {
		if err := os.MkdirAll(filepath.Join(dir, name), 0o700); err != nil {
			b.Fatal(err)
		}
		return filepath.Join(dir, name)
	}
	for range 3 {
		listener, err := loopback.Listen()
		if err != nil {
			b.Fatal(err)
		}
		defer listener.Close()
	}
	weaker := proc.Sandbox{
		Policy: proc.Policy{Limits: proc.DefaultLimits(), NoNamespaces: true}, Temp: folder("tmp"), Loopback: loopback,
		Read:  append([]string{folder("skills"), folder("bundle"), folder("objects")}, proc.SystemPaths...),
		Write: []string{folder("workspace"), folder("home"), os.DevNull},
	}
	full := weaker
	full.NoNamespaces = false
	full.Overlay = &proc.Overlay{Target: folder("view"), Lower: []string{folder("shared")}, Upper: folder("own"), Work: folder("work")}
	timed := func(sandbox *proc.Sandbox) float64 {
		began := time.Now()
		if err := proc.Run(b.Context(), proc.Spec{Argv: []string{"/bin/true"}, Sandbox: sandbox}); err != nil {
			b.Fatal(err)
		}
		return time.Since(began).Seconds() * 1000
	}
	var bare, namespaces, landlock float64
	for b.Loop() {
		bare += timed(nil)
		namespaces += timed(&full)
		landlock += timed(&weaker)
	}
	b.ReportMetric(bare/float64(b.N), "bare-ms")
	b.ReportMetric((namespaces-bare)/float64(b.N), "namespaces-added-ms")
	b.ReportMetric((landlock-bare)/float64(b.N), "landlock-added-ms")
}
