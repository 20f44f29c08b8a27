package egress_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"testing"
	"time"
)

// BenchmarkGatewayFirstByte sends a request of 200 KB, about a model's half-full context, directly and through the gateway.
func BenchmarkGatewayFirstByte(b *testing.B) {
	g := newGateway(b, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprint(w, "data: {\"delta\":\"word\"}\n\n")
		w.(http.Flusher).Flush()
		fmt.Fprint(w, `data: {"response":{"usage":{"input_tokens":50000,"output_tokens":1}}}`+"\n\n")
	})
	request := `{"model":"m","input":"` + strings.Repeat("word ", 40_000) + `"}`
	firstByte := func(base string) time.Duration {
		began := time.Now()
		response := post(b, base+"/responses", request)
		defer response.Body.Close()
		_, err := response.Body.Read(make([]byte, 1))
		took := time.Since(began)
		must(b, err)
		_, _ = io.Copy(io.Discard, response.Body)
		return took
	}
	var direct, through time.Duration
	for b.Loop() {
		direct += firstByte(g.vendorURL)
		through += firstByte(g.url)
	}
	b.ReportMetric(direct.Seconds()*1000/float64(b.N), "direct-ms")
	b.ReportMetric((through-direct).Seconds()*1000/float64(b.N), "added-ms")
}

// BenchmarkProxyDownload gets 100 MiB over TLS and over plain HTTP, directly and through the proxy.
func BenchmarkProxyDownload(b *testing.B) {
	const size = 100 << 20
	piece := make([]byte, 256<<10)
	for name, start := range map[string]func(http.Handler) *httptest.Server{"https": httptest.NewTLSServer, "http": httptest.NewServer} {
		b.Run(name, func(b *testing.B) {
			site := start(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Length", fmt.Sprint(size))
				for range size / len(piece) {
					_, _ = w.Write(piece)
				}
			}))
			defer site.Close()
			transport := site.Client().Transport.(*http.Transport).Clone()
			transport.Proxy = http.ProxyURL(newProxy(b, direct, nil, site.Listener.Addr().String()).url)
			download := func(client *http.Client) (took time.Duration, allocated float64) {
				defer client.CloseIdleConnections()
				var before, after runtime.MemStats
				runtime.ReadMemStats(&before)
				began := time.Now()
				response, err := client.Get(site.URL)
				must(b, err)
				defer response.Body.Close()
				if n, err := io.Copy(io.Discard, response.Body); n != size {
					b.Fatalf("got %d bytes: %v", n, err)
				}
				took = time.Since(began)
				runtime.ReadMemStats(&after)
				return took, float64(after.TotalAlloc - before.TotalAlloc)
			}
			var direct, through time.Duration
			var added float64
			for b.Loop() {
				took, allocated := download(site.Client())
				direct, added = direct+took, added-allocated
				took, allocated = download(&http.Client{Transport: transport})
				through, added = through+took, added+allocated
			}
			b.ReportMetric(direct.Seconds()*1000/float64(b.N), "direct-ms")
			b.ReportMetric(float64(through)/float64(direct), "x-direct")
			b.ReportMetric(added/1024/float64(b.N), "added-KiB")
		})
	}
}
