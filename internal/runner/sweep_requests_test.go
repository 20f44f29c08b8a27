package runner

import (
	"slices"
	"testing"
	"testing/synctest"

	"github.com/belay/belay/internal/wire"
)

func TestEqualRequestsThatWaitShareTheNextSweep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var requests sweepRequests
		var sweeps int64
		proceed := make(chan struct{})
		jobs := []wire.CollectJob{{}, {}, {DryRun: true}, {}, {Quick: true}, {DryRun: true}, {}}
		servedBy := make([]int64, len(jobs))
		for i, job := range jobs {
			go func() {
				results, _ := requests.do(job, func() ([]wire.Collected, error) {
					sweeps++
					<-proceed
					return []wire.Collected{{Bytes: sweeps}}, nil
				})
				servedBy[i] = results[0].Bytes
			}()
			synctest.Wait()
		}
		close(proceed)
		synctest.Wait()
		if want := []int64{1, 2, 3, 2, 4, 3, 2}; !slices.Equal(servedBy, want) {
			t.Errorf("the requests got the sweeps %v, want %v", servedBy, want)
		}
	})
}
