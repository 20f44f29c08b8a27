//go:build integration

package mcp_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/belay/belay/internal/testenv"
)

// outOfScope matches the scenarios that are about neither the transport nor tools, or about an extension.
var outOfScope = regexp.MustCompile(`^(resources-|prompts-|tasks-|completion-complete$|sep-2164-resource-not-found$|caching$)`)

// shortfall is why a scenario cannot pass, and exactly which of its checks fail.
type shortfall struct{ reason, checks string }

const (
	noElicitation = "Belay relays no elicitation"
	noSampling    = "Belay relays no sampling"
	noInput       = "Belay relays no request for input, be it sampling, elicitation or roots"
)

var cannotPass = map[string]shortfall{
	"tools-call-elicitation":       {noElicitation, "tools-call-elicitation"},
	"elicitation-sep1034-defaults": {noElicitation, "elicitation-sep1034-general"},
	"elicitation-sep1330-enums":    {noElicitation, "elicitation-sep1330-general"},
	"tools-call-sampling":          {noSampling, "tools-call-sampling"},
	"server-stateless":             {noSampling, "sep-2575-server-rejects-undeclared-capability sep-2575-missing-capability-http-400"},

	"input-required-result-basic-elicitation":       {noElicitation, "sep-2322-elicitation-incomplete"},
	"input-required-result-basic-sampling":          {noSampling, "sep-2322-sampling-incomplete"},
	"input-required-result-basic-list-roots":        {noInput, "sep-2322-list-roots-incomplete"},
	"input-required-result-capability-check":        {noInput, "sep-2322-respect-client-capabilities"},
	"input-required-result-multi-round":             {noInput, "sep-2322-multi-round-r1"},
	"input-required-result-multiple-input-requests": {noInput, "sep-2322-multiple-inputs-incomplete"},
	"input-required-result-non-tool-request":        {"Belay relays no prompts", "sep-2322-non-tool-incomplete"},
	"input-required-result-request-state":           {noInput, "sep-2322-request-state-incomplete"},
	"input-required-result-result-type":             {noInput, "sep-2322-result-type-included"},
	"input-required-result-tampered-state":          {noInput, "sep-2322-reject-tampered-state"},
}

func TestTheRunsEndpointConformsToMCP(t *testing.T) {
	suite := filepath.Join("..", "..", ".tools", "mcp", "node_modules", ".bin", "conformance")
	if _, err := os.Stat(suite); err != nil && os.Getenv("CI") == "" {
		t.Skip("the conformance suite is not installed: run .ci/install-conformance")
	}
	node := testenv.Node(t)
	front := withToken(t, startRun(t, "github.com/modelcontextprotocol/go-sdk/conformance/everything-server"))

	ran, failed, want := map[string]bool{}, map[string]string{}, map[string]string{}
	for _, revision := range []string{"2025-11-25", "2026-07-28"} {
		results := testenv.TempDir(t)
		command := exec.CommandContext(t.Context(), node, suite, "server", "--url",
			front+"/mcp", "--suite", "all", "--spec-version", revision, "--output-dir", results)
		command.Env = []string{}
		out, _ := command.CombinedOutput() // it fails for the scenarios that are out of scope
		reports, _ := filepath.Glob(filepath.Join(results, "*", "checks.json"))
		if len(reports) == 0 {
			t.Fatalf("the suite ran nothing:\n%s", out)
		}
		for _, report := range reports {
			scenario := reportName.FindStringSubmatch(filepath.Base(filepath.Dir(report)))[1]
			if outOfScope.MatchString(scenario) {
				continue
			}
			ran[scenario] = true
			if checks := failedChecks(t, report); checks != "" {
				failed[scenario] = checks
			} else if _, listed := cannotPass[scenario]; listed {
				t.Errorf("%s passes in %s, though %s", scenario, revision, cannotPass[scenario].reason)
			}
		}
	}
	for scenario, known := range cannotPass {
		want[scenario] = known.checks
	}
	if diff := cmp.Diff(want, failed); diff != "" {
		t.Errorf("the failing checks (-listed +seen):\n%s", diff)
	}
	listed, err := exec.CommandContext(t.Context(), node, suite, "list", "--server").Output()
	check(t, err)
	for _, line := range regexp.MustCompile(`(?m)^  - (\S+)`).FindAllStringSubmatch(string(listed), -1) {
		if !ran[line[1]] && !outOfScope.MatchString(line[1]) {
			t.Errorf("%s was not run", line[1])
		}
	}
	t.Logf("%d scenarios ran, and %d of them cannot pass", len(ran), len(failed))
}

var reportName = regexp.MustCompile(`^server-(.+)-\d{4}-\d\d-\d\dT`)

func failedChecks(t *testing.T, report string) string {
	data, err := os.ReadFile(report)
	check(t, err)
	var checks []struct{ ID, Status, ErrorMessage string }
	check(t, json.Unmarshal(data, &checks))
	var failed []string
	for _, c := range checks {
		if c.Status == "FAILURE" {
			t.Logf("%s: %s: %.300s", filepath.Base(filepath.Dir(report)), c.ID, c.ErrorMessage)
			failed = append(failed, c.ID)
		}
	}
	return strings.Join(failed, " ")
}

// withToken adds the run's token, which the suite cannot send. A Host or Origin that is not the
// proxy's own reaches the endpoint as it is.
func withToken(t *testing.T, e endpoint) string {
	target, err := url.Parse(e.url)
	check(t, err)
	front := httptest.NewUnstartedServer(nil)
	self := front.Listener.Addr().String()
	front.Config.Handler = &httputil.ReverseProxy{FlushInterval: -1, Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(target)
		r.Out.Host = strings.Replace(r.In.Host, self, target.Host, 1)
		if r.In.Header.Get("Origin") == "http://"+self {
			r.Out.Header.Set("Origin", e.url)
		}
		r.Out.Header.Set("Authorization", "Bearer "+e.token)
	}, ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }}
	front.Start()
	t.Cleanup(front.Close)
	return front.URL
}
