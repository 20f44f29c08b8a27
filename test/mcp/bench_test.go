//go:build integration

package mcp_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// bareEcho does what the echo connector does, on net/http alone.
func bareEcho(w http.ResponseWriter, r *http.Request) {
	var request struct {
		ID     json.RawMessage
		Params struct{ Arguments json.RawMessage }
	}
	if json.NewDecoder(r.Body).Decode(&request) != nil {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":{"content":[{"type":"text","text":%q}]}}`, request.ID, request.Params.Arguments)
}

// BenchmarkReadCall calls a read tool of a stdio connector through a run's MCP endpoint, alternating with a bare echo
// server. It uses one client for the median latency, and 16 for the throughput.
func BenchmarkReadCall(b *testing.B) {
	const alone, clients, each = 200, 16, 50
	bare := httptest.NewServer(http.HandlerFunc(bareEcho))
	defer bare.Close()
	sides := []endpoint{{url: bare.URL}, startRun(b, "./testdata/echo")}
	web := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: clients}}
	defer web.CloseIdleConnections()
	call := func(e endpoint) {
		const body = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"echo","arguments":{"text":"hello"}}}`
		request, _ := http.NewRequest(http.MethodPost, e.url+"/mcp", strings.NewReader(body))
		request.Header = http.Header{
			"Authorization": {"Bearer " + e.token}, "Mcp-Protocol-Version": {"2025-06-18"},
			"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"},
		}
		response, err := web.Do(request)
		if err != nil {
			b.Error(err)
			return
		}
		defer response.Body.Close()
		if answer, _ := io.ReadAll(response.Body); !bytes.Contains(answer, []byte("hello")) || bytes.Contains(answer, []byte("isError")) {
			b.Errorf("the answer is %s", answer)
		}
	}
	var latencies [2][]time.Duration
	var crowded [2]time.Duration
	for b.Loop() {
		for i, side := range sides {
			for range alone {
				began := time.Now()
				call(side)
				latencies[i] = append(latencies[i], time.Since(began))
			}
			var crowd sync.WaitGroup
			began := time.Now()
			for range clients {
				crowd.Go(func() {
					for range each {
						call(side)
					}
				})
			}
			crowd.Wait()
			crowded[i] += time.Since(began)
		}
	}
	var median, rate [2]float64
	for i, name := range []string{"bare", "belay"} {
		slices.Sort(latencies[i])
		median[i], rate[i] = latencies[i][len(latencies[i])/2].Seconds()*1e6, float64(b.N*clients*each)/crowded[i].Seconds()
		b.ReportMetric(median[i], name+"-µs")
		b.ReportMetric(rate[i], name+"-calls/s")
	}
	b.ReportMetric(median[1]/median[0], "latency-ratio")
	b.ReportMetric(rate[1]/rate[0], "rate-ratio")
}
