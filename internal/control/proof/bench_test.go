package proof_test

import (
	"context"
	"fmt"
	"path/filepath"
	"runtime"
	"runtime/metrics"
	"testing"
	"time"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/control/proof"
	"github.com/belay/belay/internal/control/secret"
	"github.com/belay/belay/internal/store"
)

var operator = control.Actor{Type: control.ActorUser, UserID: control.OperatorUserID, Operator: true}

// peakHeap is the most heap in use while work runs, garbage included.
func peakHeap(work func()) (peak uint64) {
	runtime.GC()
	done := make(chan struct{})
	go func() {
		defer close(done)
		work()
	}()
	sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	for tick := time.Tick(time.Millisecond); ; {
		metrics.Read(sample)
		peak = max(peak, sample[0].Value.Uint64())
		select {
		case <-done:
			return peak
		case <-tick:
		}
	}
}

// One log grows by steps, with a checkpoint every 10,000 entries.
func BenchmarkVerify(b *testing.B) {
	const step = 10_000
	must := func(err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	s, err := store.Open(b.Context(), "", filepath.Join(b.TempDir(), "belay.db"))
	must(err)
	defer s.Close()
	secrets, err := secret.New(s, "an invented master key, long enough")
	must(err)
	company, err := (&org.Service{Store: s}).CreateCompany(b.Context(), operator, org.CompanyDraft{Name: "Acme"})
	must(err)
	proofs, entries := &proof.Service{Store: s, Secrets: secrets, BundlesDir: b.TempDir()}, int64(1)
	for _, size := range []int64{10_000, 100_000, 1_000_000} {
		for entries < size {
			must(s.Write(b.Context(), company.ID, func(ctx context.Context, tx *store.Tx) (err error) {
				for end := entries/step*step + step; entries < end && err == nil; entries++ {
					err = audit.Record(ctx, tx, operator, audit.Subject{
						CompanyID: company.ID, Type: "project", ID: store.NewID(),
					}, "created", audit.Named{Name: "A project"})
				}
				return err
			}))
			_, err := proofs.Checkpoint(b.Context(), operator, company.ID)
			must(err)
		}
		b.Run(fmt.Sprintf("entries=%d", size), func(b *testing.B) {
			var peak uint64
			for b.Loop() {
				peak = max(peak, peakHeap(func() {
					if report, err := proofs.VerifyAll(b.Context(), operator, proof.VerifyRequest{}); err != nil ||
						!report.OK || report.Checked.Entries != size {
						b.Errorf("got %+v, %v", report, err)
					}
				}))
			}
			b.ReportMetric(float64(peak)/(1<<20), "peak-MiB")
		})
	}
}
