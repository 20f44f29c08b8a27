//go:build integration

package bench

import (
	"bufio"
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/belay/belay/internal/testenv"
)

// agent is a real sandboxed process that prints whatever is written to it, and ends when that is closed.
type agent struct {
	*os.File
	runID, toolsURL, token string
}

// startAgents gives each agent the grants, if there are any.
func (s *site) startAgents(b *testing.B, count int, grants ...M) []agent {
	dir, agents := b.TempDir(), make([]agent, count)
	for i := range agents {
		path := filepath.Join(dir, fmt.Sprint(i))
		check(b, syscall.Mkfifo(path+".env", 0o600))
		check(b, syscall.Mkfifo(path, 0o600))
		made := s.post(b, s.acme+"/agents", M{
			"name": fmt.Sprintf("a%d-%d", time.Now().Unix(), i), "sandbox": M{"write": []string{dir}},
			"command": []string{"sh", "-c", `echo "$BELAY_RUN_ID $BELAY_TOOLS_URL $BELAY_RUN_TOKEN" >"$0.env"; exec cat "$0"`, path},
		})
		if len(grants) > 0 {
			s.ask(b, http.MethodPut, fmt.Sprint("/api/agents/", made["id"], "/tools"), grants)
		}
		s.post(b, s.acme+"/issues", M{"title": "Talk", "assigneeAgentId": made["id"]})
		env, err := os.ReadFile(path + ".env")
		check(b, err)
		_, err = fmt.Sscan(string(env), &agents[i].runID, &agents[i].toolsURL, &agents[i].token)
		check(b, err)
		agents[i].File, err = os.OpenFile(path, os.O_WRONLY, 0)
		check(b, err)
		b.Cleanup(func() { _ = agents[i].Close() })
	}
	return agents
}

// transcript follows a run to its end, and returns its output and how many events that took.
func (s *site) transcript(b *testing.B, runID string) (output string, events int) {
	request, err := http.NewRequest(http.MethodGet, s.url+"/api/runs/"+runID+"/events/stream", nil)
	check(b, err)
	request.Header.Set("Authorization", "Bearer "+s.operator)
	response, err := web.Do(request)
	check(b, err)
	defer response.Body.Close()
	for lines := bufio.NewScanner(response.Body); lines.Scan(); {
		var event struct{ Kind, Text string }
		if data, is := strings.CutPrefix(lines.Text(), "data: "); is && json.Unmarshal([]byte(data), &event) == nil && event.Kind == "output" {
			output, events = output+event.Text, events+1
		}
	}
	return output, events
}

var liveRuns = flag.Int("runs", 2000, "how many runs BenchmarkLiveRuns has at once")

func BenchmarkLiveRuns(b *testing.B) {
	for _, engine := range []string{"sqlite", "postgres"} {
		b.Run(engine, func(b *testing.B) { newSite(b, engine, 10_000).talk(b, *liveRuns) })
	}
}

// talk has agents on four remote runners print ten lines a second each.
func (s *site) talk(b *testing.B, runs int) {
	const runners, perSecond, seconds = 4, 10, 30
	s.restart(b, "--no-runner")
	token := s.post(b, s.acme+"/runners", M{"name": "pool"})["token"].(string)
	for range runners {
		launch(b, []string{"BELAY_HOME=" + testenv.TempDir(b), "HOME=" + b.TempDir(), "BELAY_RUNNER_TOKEN=" + token},
			binary(), "runner", "--server", s.url, "--max-runs", fmt.Sprint((runs+runners-1)/runners))
	}
	agents := s.startAgents(b, runs)
	profiled := s.profile(b, seconds*time.Second)
	var said strings.Builder
	began, cpu := time.Now(), s.cpu()
	for tick := range perSecond * seconds {
		line := fmt.Sprintf("line %d of a long and rather dull climb.\n", tick)
		said.WriteString(line)
		for i, agent := range agents {
			time.Sleep(time.Until(began.Add(time.Duration(tick*runs+i) * time.Second / time.Duration(perSecond*runs))))
			_, err := agent.WriteString(line)
			check(b, err)
		}
	}
	talked, cores := time.Since(began), float64(s.cpu()-cpu)/float64(time.Since(began))
	stored := s.storedEvents(b, agents)
	profiled()
	total := 0
	for _, agent := range agents {
		check(b, agent.Close())
	}
	for _, agent := range agents {
		output, events := s.transcript(b, agent.runID)
		total += events
		if output != said.String() {
			b.Fatalf("run %s has %d of its %d bytes", agent.runID, len(output), said.Len())
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(runs*perSecond*seconds)/talked.Seconds(), "lines/s")
	b.ReportMetric(float64(total)/talked.Seconds(), "events/s")
	b.ReportMetric(max(0, float64(total-stored))/(float64(total)/talked.Seconds()), "s-behind")
	b.ReportMetric(cores, "server-cores")
	b.ReportMetric(s.mebibytes("status", "VmHWM"), "peak-MiB")
}

// storedEvents estimates, from one run in fifty, how many events the server has now.
func (s *site) storedEvents(b *testing.B, agents []agent) (count int) {
	const step = 50
	for i := 0; i < len(agents); i += step {
		var run struct{ EventCount int }
		answer, err := send(http.MethodGet, s.url+"/api/runs/"+agents[i].runID, s.operator, "", "eventCount")
		check(b, err)
		check(b, json.Unmarshal(answer, &run))
		count += run.EventCount * step
	}
	return count
}
