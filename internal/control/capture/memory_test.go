package capture_test

import (
	"context"
	"io"
	"log/slog"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/belay/belay/internal/blob"
	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/asset"
	"github.com/belay/belay/internal/control/capture"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

const (
	largeBytes        = 500 << 20
	maxAllocatedBytes = 32 << 20
)

// sampled is an endless reader of text that records the heap size after every MiB.
type sampled struct {
	read, peak uint64
}

func (s *sampled) Read(p []byte) (int, error) {
	for done := copy(p, "x"); done < len(p); {
		done += copy(p[done:], p[:done])
	}
	before := s.read >> 20
	s.read += uint64(len(p))
	if s.read>>20 != before {
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		s.peak = max(s.peak, stats.HeapInuse)
	}
	return len(p), nil
}

func newService(tb testing.TB) (*capture.Service, control.Actor) {
	dir := tb.TempDir()
	database, err := store.Open(tb.Context(), "", filepath.Join(dir, "belay.db"))
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = database.Close() })
	blobs, err := blob.NewDisk(filepath.Join(dir, "blobs"))
	if err != nil {
		tb.Fatal(err)
	}
	run := &control.Binding{ID: store.NewID(), CompanyID: store.NewID()}
	if err := database.Write(tb.Context(), store.NoCompany, func(ctx context.Context, tx *store.Tx) error {
		if _, err := tx.InsertCompany(ctx, db.InsertCompanyParams{ID: run.CompanyID}); err != nil {
			return err
		}
		_, err := tx.InsertRun(ctx, db.InsertRunParams{ID: run.ID, CompanyID: run.CompanyID})
		return err
	}); err != nil {
		tb.Fatal(err)
	}
	limits := capture.DefaultLimits
	limits.RunBytes = 1 << 50
	return &capture.Service{
		Assets: &asset.Service{Store: database, Blobs: blobs, Log: slog.Default()}, Writer: database, Limits: limits,
	}, run.Actor()
}

// captureLarge returns the peak heap. That includes earlier tests' garbage, so the limit is on all that the capture allocates.
func captureLarge(tb testing.TB, s *capture.Service, actor control.Actor) uint64 {
	source := &sampled{}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	result, err := s.Capture(tb.Context(), actor, capture.Source{Body: io.LimitReader(source, largeBytes)})
	runtime.ReadMemStats(&after)
	if err != nil || result.Artifact == nil || result.Artifact.ByteSize != largeBytes {
		tb.Fatalf("got %+v, %v", result, err)
	}
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated >= maxAllocatedBytes {
		tb.Errorf("it allocated %d MiB", allocated>>20)
	}
	if _, err := s.Assets.Delete(tb.Context(), control.System, result.Artifact.ArtifactID); err != nil {
		tb.Fatal(err)
	}
	return source.peak
}

func TestCapturing500MiBKeepsMemoryFlat(t *testing.T) {
	s, actor := newService(t)
	captureLarge(t, s, actor)
}

func BenchmarkCapture500MiB(b *testing.B) {
	s, actor := newService(b)
	measure := func(name string, once func(*testing.B) uint64) {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(largeBytes)
			var peak uint64
			for b.Loop() {
				peak = max(peak, once(b))
			}
			b.ReportMetric(float64(peak)/(1<<20), "peak-heap-MiB")
		})
	}
	measure("capture", func(b *testing.B) uint64 { return captureLarge(b, s, actor) })
	measure("plain copy", func(b *testing.B) uint64 {
		source := &sampled{}
		_, err := s.Assets.Blobs.Put(b.Context(), "plain", io.LimitReader(source, largeBytes))
		if err == nil {
			err = s.Assets.Blobs.Delete(b.Context(), "plain")
		}
		if err != nil {
			b.Fatal(err)
		}
		return source.peak
	})
}
