//go:build integration

package providers

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/belay/belay/internal/testenv/scripted"
)

// The model keeps its agent busy until the comment is in a request.
func TestAPersonsCommentIsSteeredIntoTheTurnSwitchesTheCredentialAndStartsNoOtherRun(t *testing.T) {
	each(t, []kind{codex, claude}, func(t *testing.T, k kind) {
		begun, whoAmI := scripted.NewGate(), scripted.CallTool("shop__me", "{}")
		last := []scripted.Step{whoAmI, scripted.CallTool("finish_task", `{"disposition":"done","summary":"Blue."}`), scripted.Say("Off belay.")}
		m := newTeam(t, k, whoAmI, begun.Hold(scripted.Shell("true")),
			scripted.Forever(scripted.Then(func(request *scripted.Request) scripted.Step {
				if len(last) < 3 || strings.Contains(string(request.Body), "Use the blue rope") {
					next := last[0]
					last = last[1:]
					return next
				}
				return scripted.Shell("true")
			})))
		pat := m.Post(m.acme.Path+"/users", M{"name": "Pat", "role": "member"}).Created().ID()
		asPat, keys := m.As(m.Post(m.acme.Path+"/tokens", M{"userId": pat}).Created().Text("token")), make(chan string, 8)
		shop := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { keys <- r.Header.Get("Authorization") }))
		t.Cleanup(shop.Close)
		credentials := "/api/connections/" + m.Post(m.acme.Path+"/connections", M{
			"name": "shop", "transport": "rest_api", "url": shop.URL, "credentialPolicy": "per_user",
			"openapi": `{"openapi":"3.0.3","info":{"title":"Shop","version":"1"},"paths":{"/me":{"get":{"operationId":"me","responses":{}}}}}`,
		}).Created().ID() + "/credentials"
		m.Put(credentials, M{"values": M{"Authorization": "operators"}}).OK()
		asPat.Put(credentials, M{"values": M{"Authorization": "pats"}}).OK()
		m.Put("/api/agents/"+m.agent+"/tools", []M{{"effect": "include", "connection": "shop"}}).OK()
		m.assign(nil)
		<-begun.Reached()
		asPat.Post("/api/issues/ACME-1/comments", M{"body": "Use the blue rope"}).Created()
		begun.Release()
		run := m.run(1, "succeeded")
		run.Has(M{"responsibleUserId": pat})
		if len(run.of("steered")) != 1 {
			t.Errorf("the events are %v", run.events)
		}
		close(keys)
		if <-keys+", "+<-keys != "Bearer operators, Bearer pats" {
			t.Error("the calls did not switch to the credential of the person who steered")
		}
		m.AwaitIssue("ACME-1").Has(M{"status": "done"})
		m.acme.List("runs").Pluck("status").Are("succeeded")
	})
}
