//go:build integration

package bench

import (
	"testing"
)

// BenchmarkAgainstBaseline loads the baseline commit's server and the working tree's in turns, with 16 clients in one company.
func BenchmarkAgainstBaseline(b *testing.B) {
	const issues = 1000
	for _, engine := range []string{"sqlite", "postgres"} {
		b.Run(engine, func(b *testing.B) {
			then, now := openSite(b, baselineBinary(), databaseFor(b, engine), issues), newSite(b, engine, issues)
			compare := func(b *testing.B, requestThen, requestNow func(client int) ([]byte, error)) {
				baseline, belay := &load{to: then.process, request: requestThen}, &load{to: now.process, request: requestNow}
				defer now.profile(b, 2*turns*turn)()
				for b.Loop() {
					for range turns {
						baseline.takeTurn(b)
						belay.takeTurn(b)
					}
				}
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(baseline.rate(), "baseline/s")
				b.ReportMetric(belay.rate(), "belay/s")
				b.ReportMetric(belay.rate()/baseline.rate(), "ratio")
				b.ReportMetric(float64(belay.cpu.Microseconds())/float64(belay.done.Load()), "belay-cpu-µs")
			}
			b.Run("get", func(b *testing.B) { compare(b, then.get, now.get) })
			b.Run("comment", func(b *testing.B) { compare(b, then.comment, now.comment) })
			b.Run("mutation", func(b *testing.B) {
				compare(b, then.mutationBy(then.startAgents(b, clients)), now.mutationBy(now.startAgents(b, clients)))
			})
		})
	}
}

// eachVersion runs a benchmark on the baseline commit's program, and then on the working tree's.
func eachVersion(b *testing.B, run func(b *testing.B, program string)) {
	b.Run("baseline", func(b *testing.B) { run(b, baselineBinary()) })
	b.Run("belay", func(b *testing.B) { run(b, binary()) })
}
