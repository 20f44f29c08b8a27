//go:build integration

package bench

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"
)

func BenchmarkServer(b *testing.B) {
	for _, engine := range []string{"sqlite", "postgres"} {
		for _, issues := range []int{10_000, 100_000} {
			b.Run(fmt.Sprintf("%s-%dk", engine, issues/1000), func(b *testing.B) {
				s := newSite(b, engine, issues)
				b.Run("start", s.starts)
				b.Run("idle", s.idles)
				b.Run("backup", s.backsUp)
				b.Run("get", s.gets)
				b.Run("comment", s.comments)
				b.Run("mutation", s.mutations)
			})
		}
	}
}

func (s *site) anyIssue() string { return s.issues[rand.IntN(len(s.issues))] }

func (s *site) get(int) ([]byte, error) {
	return send(http.MethodGet, s.url+"/api/issues/"+s.anyIssue(), s.token, "", "slings")
}

func (s *site) comment(int) ([]byte, error) {
	return send(http.MethodPost, s.url+"/api/issues/"+s.anyIssue()+"/comments", s.token, sentence, "rope")
}

// mutationBy returns a request that makes a comment through call_api, each client as one of the agents.
func (s *site) mutationBy(agents []agent) func(client int) ([]byte, error) {
	return func(client int) ([]byte, error) {
		call := fmt.Sprintf(`{"callId":"%x","arguments":{"operationId":"POST /api/issues/{id}/comments","pathParams":{"id":%q},"body":%s}}`,
			rand.Uint64(), s.anyIssue(), sentence)
		return send(http.MethodPost, agents[client].toolsURL+"/tools/call_api", agents[client].token, call, `"ok":true`)
	}
}

func (s *site) gets(b *testing.B) {
	s.restart(b)
	s.besideEcho(b, s.get)
}

func (s *site) comments(b *testing.B) {
	s.restart(b)
	s.besideEcho(b, s.comment)
}

func (s *site) mutations(b *testing.B) {
	s.restart(b)
	agents := s.startAgents(b, clients)
	s.besideEcho(b, s.mutationBy(agents))
	for _, agent := range agents {
		check(b, agent.Close())
		s.transcript(b, agent.runID)
	}
}

func (s *site) starts(b *testing.B) {
	const count = 15
	var echo, belay []time.Duration
	for range count {
		s.restart(b)
		belay = append(belay, time.Since(s.began))
		bare := startEcho(b)
		_, err := send(http.MethodPost, strings.TrimSpace(bare.first), "", sentence, "rope")
		check(b, err)
		echo = append(echo, time.Since(bare.began))
		bare.stop()
	}
	slices.Sort(echo)
	slices.Sort(belay)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(echo[count/2].Seconds()*1000, "echo-ms")
	b.ReportMetric(belay[count/2].Seconds()*1000, "belay-ms")
}

func (s *site) idles(b *testing.B) {
	const settling, span = 5 * time.Second, 20 * time.Second
	s.restart(b)
	bare := startEcho(b)
	time.Sleep(settling)
	before := s.cpu()
	time.Sleep(span)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(100*float64(s.cpu()-before)/float64(span), "%core")
	b.ReportMetric(s.mebibytes("smaps_rollup", "Pss"), "belay-MiB")
	b.ReportMetric(s.mebibytes("smaps_rollup", "Pss_Anon"), "belay-own-MiB")
	b.ReportMetric(bare.mebibytes("smaps_rollup", "Pss"), "echo-MiB")
}
