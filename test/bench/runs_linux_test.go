//go:build integration

package bench

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/belay/belay/internal/bundle"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/runner"
	"github.com/belay/belay/internal/runner/provider"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/testenv"
	"github.com/belay/belay/internal/wire"
)

const (
	lineInterval = 100 * time.Millisecond
	linesOfARun  = 300
)

// BenchmarkLiveRuns has runs on four remote runners print ten lines a second each. The smaller number is the baseline.
func BenchmarkLiveRuns(b *testing.B) {
	for _, engine := range []string{"sqlite", "postgres"} {
		for _, runs := range []int{500, 2000} {
			b.Run(fmt.Sprint(engine, "/", runs), func(b *testing.B) { newSite(b, engine, 10_000).talk(b, runs) })
		}
	}
}

// talker is an agent inside the runner's process. A sandboxed process for each of 2,000 would need several cores of its own.
type talker struct {
	*provider.Run
	// begin receives the time of the first line.
	begin chan time.Time
	// finish is closed when the turn may end.
	finish <-chan struct{}
}

func line(number int) string {
	return fmt.Sprintf("line %d of a long and rather dull climb.\n", number)
}

func (t talker) Turn(ctx context.Context, _ string) error {
	select {
	case first := <-t.begin:
		for i := range linesOfARun {
			time.Sleep(time.Until(first.Add(time.Duration(i) * lineInterval)))
			t.Emit(wire.Event{Kind: wire.EventOutput, Name: "stdout", Text: []byte(line(i))})
		}
	case <-t.finish:
	case <-ctx.Done():
	}
	select {
	case <-t.finish:
	case <-ctx.Done():
	}
	return ctx.Err()
}

func (talker) Version() string { return "" }
func (talker) Close()          {}

// startRunner links a real runner, in this process, whose command agents are opened by open.
func (s *site) startRunner(b *testing.B, token string, maxRuns int, open provider.Open) {
	home := testenv.TempDir(b)
	bundles, err := bundle.NewCache(filepath.Join(home, "bundles"), runner.HubFiles{})
	check(b, err)
	r, err := runner.New(runner.Config{
		Home: home, MaxRuns: maxRuns, Host: wire.Host{HostID: store.NewID()}, Bundles: bundles, ServerURL: s.url,
		Providers: map[enum.Provider]provider.Open{enum.ProviderCommand: open},
	})
	check(b, err)
	var running sync.WaitGroup
	b.Cleanup(running.Wait)
	running.Go(func() {
		if err := r.Run(b.Context(), func(ctx context.Context) (wire.Link, error) { return wire.Dial(ctx, s.url, token) }); err != nil {
			b.Error(err)
		}
	})
}

// startTalkers returns once each has its run.
func (s *site) startTalkers(b *testing.B, count int, finish <-chan struct{}) []talker {
	const runners = 4
	opened := make(chan talker, count)
	token := s.post(b, s.acme+"/runners", M{"name": "pool"})["token"].(string)
	for range runners {
		s.startRunner(b, token, (count+runners-1)/runners, func(_ context.Context, run *provider.Run) (provider.Session, error) {
			t := talker{Run: run, begin: make(chan time.Time, 1), finish: finish}
			select {
			case <-finish:
			default:
				opened <- t
			}
			return t, nil
		})
	}
	for i := range count {
		made := s.post(b, s.acme+"/agents", M{"name": fmt.Sprint("talker-", i), "command": []string{"true"}})
		s.post(b, s.acme+"/issues", M{"title": "Talk", "assigneeAgentId": made["id"]})
	}
	talkers := make([]talker, count)
	for i := range talkers {
		talkers[i] = <-opened
	}
	return talkers
}

func (t talker) runID() string { return t.Env["BELAY_RUN_ID"] }

func (s *site) talk(b *testing.B, runs int) {
	const span = linesOfARun * lineInterval
	s.restart(b, "--no-runner")
	finish, asked := make(chan struct{}), time.Now()
	talkers := s.startTalkers(b, runs, finish)
	b.ReportMetric(time.Since(asked).Seconds(), "s-to-start")
	// One run in twenty is watched, and earlier has the number of its events before the first line.
	earlier := map[int]int{}
	for i := 0; i < runs; i += 20 {
		earlier[i] = s.eventCount(b, talkers[i].runID())
	}
	profiled := s.profile(b, span)
	began, cpu := time.Now(), s.cpu()
	firstLine := func(i int) time.Time { return began.Add(lineInterval * time.Duration(i) / time.Duration(runs)) }
	for i, t := range talkers {
		t.begin <- firstLine(i)
	}
	// A run is as far behind as its oldest line that is due and not stored.
	var behind time.Duration
	for len(earlier) > 0 {
		for i, before := range earlier {
			time.Sleep(20 * time.Millisecond)
			if stored := s.eventCount(b, talkers[i].runID()) - before; stored >= linesOfARun {
				delete(earlier, i)
			} else {
				behind = max(behind, time.Since(firstLine(i).Add(time.Duration(stored)*lineInterval)))
			}
			if behind > span {
				b.Fatalf("run %s is %s behind", talkers[i].runID(), behind)
			}
		}
	}
	b.ReportMetric(float64(s.cpu()-cpu)/float64(span), "server-cores")
	b.ReportMetric(s.mebibytes("status", "VmHWM"), "peak-MiB")
	profiled()
	close(finish)
	var said strings.Builder
	for i := range linesOfARun {
		said.WriteString(line(i))
	}
	for _, t := range talkers {
		if output := s.transcript(b, t.runID()); output != said.String() {
			b.Fatalf("run %s has %d of its %d bytes", t.runID(), len(output), said.Len())
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(behind.Seconds(), "most-s-behind")
}

func (s *site) eventCount(b *testing.B, runID string) int {
	var run struct{ EventCount int }
	answer, err := send(http.MethodGet, s.url+"/api/runs/"+runID, s.operator, "", "eventCount")
	check(b, err)
	check(b, json.Unmarshal(answer, &run))
	return run.EventCount
}

// transcript follows a run to its end, and returns its output.
func (s *site) transcript(b *testing.B, runID string) (output string) {
	request, err := http.NewRequest(http.MethodGet, s.url+"/api/runs/"+runID+"/events/stream", nil)
	check(b, err)
	request.Header.Set("Authorization", "Bearer "+s.operator)
	response, err := web.Do(request)
	check(b, err)
	defer response.Body.Close()
	for lines := bufio.NewScanner(response.Body); lines.Scan(); {
		var event struct{ Kind, Text string }
		if data, is := strings.CutPrefix(lines.Text(), "data: "); is && json.Unmarshal([]byte(data), &event) == nil && event.Kind == "output" {
			output += event.Text
		}
	}
	return output
}
