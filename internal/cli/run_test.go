package cli

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestARunSaysThatItsTranscriptWasRemoved(t *testing.T) {
	runs := map[string]string{
		"kept":    `{"id":"kept","status":"succeeded"}`,
		"removed": `{"id":"removed","status":"succeeded","eventsExpiredAt":"2030-01-01T00:00:00Z"}`,
	}
	api := http.NewServeMux()
	api.HandleFunc("/api/runs/{id}", func(w http.ResponseWriter, r *http.Request) { _, _ = fmt.Fprint(w, runs[r.PathValue("id")]) })
	api.HandleFunc("/api/runs/{id}/receipts", func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(w, "[]") })
	api.HandleFunc("/api/runs/{id}/events/stream", func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprintf(w, "event: done\ndata: %s\n\n", runs[r.PathValue("id")])
	})
	server := httptest.NewServer(api)
	defer server.Close()
	t.Setenv("BELAY_URL", server.URL)
	t.Setenv("BELAY_TOKEN", "token")

	const why = "removed, because its issue was deleted or it was past its retention"
	for _, test := range []struct {
		line               string
		inOutput, inErrors bool
	}{
		{"run show removed", true, false},
		{"run logs removed", false, true},
		{"run logs removed --json", false, true},
		{"run show kept", false, false},
		{"run logs kept", false, false},
	} {
		var stdout, stderr strings.Builder
		root := (&app{out: &printer{w: &stdout}, err: &printer{w: &stderr}}).rootCommand()
		root.SetArgs(strings.Fields(test.line))
		if err := root.ExecuteContext(t.Context()); err != nil {
			t.Fatalf("%s: %v", test.line, err)
		}
		if strings.Contains(stdout.String(), why) != test.inOutput || strings.Contains(stderr.String(), why) != test.inErrors {
			t.Errorf("%s printed %q, and as errors %q", test.line, &stdout, &stderr)
		}
	}
}
