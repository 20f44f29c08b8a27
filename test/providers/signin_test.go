//go:build integration

package providers

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/belay/belay/internal/testenv/scripted"
)

func TestATokenInPlaceOfTheKeyReachesTheModel(t *testing.T) {
	t.Parallel()
	for variable, test := range map[string]struct {
		kind
		direct bool
	}{"ANTHROPIC_AUTH_TOKEN": {claude, false}, "CLAUDE_CODE_OAUTH_TOKEN": {claude, true}, "CODEX_API_KEY": {codex, false}} {
		t.Run(variable, func(t *testing.T) {
			t.Parallel()
			m := newTeam(t, test.kind, finishing(scripted.Shell("env | tr a-z A-Z"))...)
			m.env[variable] = m.env[test.keyVariable]
			delete(m.env, test.keyVariable)
			m.change(M{"env": m.env})
			m.assign(nil)
			status := m.run(1, "succeeded").text("status")
			wantIn(t, "the authorization", m.lastRequest().Header.Get("Authorization"), "Bearer "+inventedKey)
			wantNotIn(t, "the shell's variables", m.lastRequest().Outputs[0], "SK-INVENTED")
			if test.direct {
				wantIn(t, "the status", status, "not through the gateway")
			} else {
				wantNotIn(t, "the status", status, "not through the gateway")
			}
		})
	}
}

// The platforms' streams are not scripted, so this shows only that a signed request arrives.
func TestAProgramSignsInToAPlatform(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		kind
		urlVariable string
		env         M
		want        []string
	}{
		"Bedrock": {claude, "ANTHROPIC_BEDROCK_BASE_URL", M{
			"CLAUDE_CODE_USE_BEDROCK": "1", "AWS_REGION": "eu-west-1", "AWS_ACCESS_KEY_ID": "AKIAINVENTED", "AWS_SECRET_ACCESS_KEY": "invented",
		}, []string{"/invoke", "AWS4-HMAC-SHA256 Credential=AKIAINVENTED", "eu-west-1"}},
		"Vertex": {claude, "ANTHROPIC_VERTEX_BASE_URL", M{
			"CLAUDE_CODE_USE_VERTEX": "1", "CLAUDE_CODE_SKIP_VERTEX_AUTH": "1", "ANTHROPIC_VERTEX_PROJECT_ID": "crag", "CLOUD_ML_REGION": "global",
		}, []string{"/projects/crag/locations/global"}},
		"Foundry": {claude, "ANTHROPIC_FOUNDRY_BASE_URL", M{
			"CLAUDE_CODE_USE_FOUNDRY": "1", "ANTHROPIC_FOUNDRY_API_KEY": inventedKey,
		}, []string{"/v1/messages", inventedKey}},
		"Gemini on Vertex": {gemini, "GOOGLE_VERTEX_BASE_URL", M{
			"GOOGLE_GENAI_USE_VERTEXAI": "true", "GOOGLE_API_KEY": inventedKey,
		}, []string{"/publishers/google/models/", inventedKey}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			heard := make(chan string, 100)
			platform := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.Method == http.MethodPost {
					heard <- fmt.Sprint(r.URL, r.Header)
				}
				http.Error(w, `{"error":{"message":"No such rope"},"message":"No such rope"}`, http.StatusBadRequest)
			}))
			defer platform.Close()
			m := newTeam(t, test.kind)
			test.env["PATH"], test.env["HTTPS_PROXY"], test.env["NO_PROXY"] = m.env["PATH"], m.env["HTTPS_PROXY"], m.env["NO_PROXY"]
			test.env[test.urlVariable] = platform.URL
			m.change(M{"env": test.env, "baseUrl": ""})
			m.assign(nil)
			run := m.run(1, "failed")
			if len(heard) == 0 {
				t.Fatal("no request arrived: ", run.Text("reason"))
			}
			wantIn(t, "the request", <-heard, test.want...)
			wantIn(t, "the reason", run.Text("reason"), "No such rope")
		})
	}
}
