package providersuite

import (
	"strings"
	"testing"

	"github.com/belay/belay/internal/scripted"
)

// The model keeps its agent busy until the comment is in a request.
func TestAPersonsCommentIsSteeredIntoTheTurnAndStartsNoOtherRun(t *testing.T) {
	each(t, []kind{codex, claude}, func(t *testing.T, k kind) {
		begun, finished := scripted.NewGate(), false
		m := newTeam(t, k, begun.Hold(scripted.Shell("true")), scripted.Forever(scripted.Then(func(request *scripted.Request) scripted.Step {
			switch {
			case finished:
				return scripted.Say("Off belay.")
			case strings.Contains(string(request.Body), "Use the blue rope"):
				finished = true
				return scripted.CallTool("finish_task", `{"disposition":"done","summary":"Blue."}`)
			}
			return scripted.Shell("true")
		})))
		pat := m.Post(m.acme.Path+"/users", M{"name": "Pat", "role": "member"}).Created().ID()
		m.assign(nil)
		<-begun.Reached()
		m.As(m.Post(m.acme.Path+"/tokens", M{"userId": pat}).Created().Text("token")).Post("/api/issues/ACME-1/comments", M{"body": "Use the blue rope"}).Created()
		begun.Release()
		run := m.run(1, "succeeded")
		if run.Has(M{"responsibleUserId": pat}); len(run.of("steered")) != 1 {
			t.Errorf("the events are %v", run.events)
		}
		m.AwaitIssue("ACME-1").Has(M{"status": "done"})
		m.acme.List("runs").Pluck("status").Are("succeeded")
	})
}
