//go:build integration

package providers

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/internal/testenv/scripted"
)

func TestAnAPIErrorFailsTheRunWithAPlainReason(t *testing.T) {
	each(t, everyKind, func(t *testing.T, k kind) {
		m := newTeam(t, k, scripted.Forever(scripted.Fail(http.StatusBadRequest, "No such rope")))
		m.assign(nil)
		run := m.run(1, "failed")
		if k.provider == "command" {
			wantIn(t, "the reason", run.Text("reason"), "exit status 1")
		} else {
			wantIn(t, "the reason", run.Text("reason"), "No such rope")
		}
		run.of("end")[0].Lacks("result.quota")
	})
}

func TestARefusedKeyIsNamedAndNotQuoted(t *testing.T) {
	each(t, vendors, func(t *testing.T, k kind) {
		m := newTeam(t, k, scripted.Forever(scripted.Fail(http.StatusUnauthorized, "Bad key sk-inv…789")))
		m.assign(nil)
		run := m.run(1, "failed")
		wantIn(t, "the reason", run.Text("reason"), k.keyVariable)
		wantNotIn(t, "the reason", run.Text("reason"), "sk-inv")
		for _, event := range run.events {
			wantNotIn(t, "an event", fmt.Sprint(event), "sk-inv")
		}
	})
}

func TestGeminiFailsARunWhoseOnlyReplyIsBlocked(t *testing.T) {
	t.Parallel()
	m := newTeam(t, gemini, scripted.Forever(scripted.Blocked()))
	m.assign(nil)
	wantIn(t, "the reason", m.run(1, "failed").Text("reason"), "the model gave no answer")
}

func TestAQuotaRefusalIsNoSuccessAndKeepsWhatWasSpent(t *testing.T) {
	each(t, vendors, func(t *testing.T, k kind) {
		m := newTeam(t, k, scripted.Shell("true"), scripted.Forever(scripted.OutOfQuota(time.Now().Add(time.Hour))))
		m.assign(nil)
		run := m.run(1, "failed")
		run.Has(M{"usage.inputTokens": 100})
		wantIn(t, "the reason", run.Text("reason"), "refuses more work")
		run.of("end")[0].At("result.quota")
	})
}

func TestAnOverloadAndAnEmptyAccountAreToldFromAQuota(t *testing.T) {
	t.Parallel()
	refusal := func(status int, body string) scripted.Step {
		return scripted.Forever(func(*scripted.Request) scripted.Reply {
			return scripted.Reply{Failure: &scripted.Failure{Status: status, Body: body, Header: http.Header{"X-Should-Retry": {"false"}}}}
		})
	}
	for _, test := range []struct {
		kind
		cause  string
		status int
		body   string
	}{
		{claude, "overloaded", 529, `{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}`},
		{claude, "no_credit", 400, `{"type":"error","error":{"type":"invalid_request_error","message":"Your credit balance is too low."}}`},
		{codex, "overloaded", 503, `{"error":{"code":"server_is_overloaded","message":"Busy"}}`},
		{codex, "no_credit", 429, `{"error":{"type":"insufficient_quota","code":"insufficient_quota","message":"You exceeded your quota"}}`},
		{gemini, "overloaded", 503, `{"error":{"code":503,"status":"UNAVAILABLE","message":"The model is overloaded."}}`},
	} {
		t.Run(fmt.Sprint(test.provider, " ", test.cause), func(t *testing.T) {
			t.Parallel()
			m := newTeam(t, test.kind, refusal(test.status, test.body))
			m.env["CLAUDE_CODE_MAX_RETRIES"] = "0"
			m.change(M{"env": m.env})
			m.assignIn(map[string]string{".gemini/settings.json": `{"general":{"maxAttempts":1}}`}, nil)
			run := m.run(1, "failed")
			if got := run.of("end")[0].At("result.quota").Text("cause"); got != test.cause {
				t.Errorf("the cause is %q: %s", got, run.Text("reason"))
			}
		})
	}
}

func TestACommandAsksToBeRunLaterWithStatus75(t *testing.T) {
	t.Parallel()
	m := newTeamBehind(t, command, "exit 75")
	m.assign(nil)
	m.run(1, "failed").of("end")[0].At("result.quota")
}

func TestUsageShowsWhileARunIsLiveAndACancelEndsIt(t *testing.T) {
	each(t, everyKind, func(t *testing.T, k kind) {
		gate := scripted.NewGate()
		m := newTeam(t, k, scripted.Shell("true"), gate.Hold(scripted.Say("Too late.")))
		m.assign(nil)
		path := "/api/runs/" + m.runID(1)
		m.Await("the first reply's usage", func() bool { return m.Get(path).Int("usage.outputTokens") == 20 })
		<-gate.Reached()

		m.Post(path+"/cancel", nil).OK()

		// The vendor has read the call that was dropped, so its input is estimated.
		run := m.run(1, "cancelled")
		run.Has(M{"usage.inputTokens": 100 + len(m.lastRequest().Body)/4, "usage.outputTokens": 20})
		wantIn(t, "the status", run.text("status"), "estimates its tokens")
	})
}

func TestARunGoesOnPastOutputThatIsNotItsProtocol(t *testing.T) {
	const noise = `echo Welcome; printf '\377\000\n{"half":\n[1]\nnull\n{"type":7,"method":"x","params":7}\n'
		head -c 52428800 /dev/zero | tr '\0' x; echo
		yes 'a flood' | head -n 200000; yes '{}' | head -n 20000; yes 'a flood' | head -n 200000 >&2`
	each(t, everyKind, func(t *testing.T, k kind) {
		m := newTeamBehind(t, k, noise, finishing()...)
		m.assign(nil)
		run := m.run(1, "succeeded")
		if k.provider == "command" {
			wantIn(t, "the output", run.of("output")[0].Text("text"), "Welcome")
			return
		}
		wantIn(t, "the errors", run.text("error"), "Welcome", "32 MiB")
		if len(run.of("error")) != 2 {
			t.Errorf("the noise made %d errors, want one for the garbage and one for the long line", len(run.of("error")))
		}
	})
}

func TestARunThatCannotGoOnFailsWithOnePlainLine(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		prelude, reason string
		kinds           []kind
	}{
		"a death mid-message": {`printf '\033[31mrope\000\377\ncut\n' >&2; printf '{"id":1,"ty'; kill -9 $$`, "killed", everyKind},
		"a reply of 50 MiB": {
			`printf '{"id":1,"result":"'; head -c 52428800 /dev/zero | tr '\0' x; echo '"}'; sleep 60`, "over the limit of 32 MiB", vendors,
		},
	} {
		t.Run(name, func(t *testing.T) {
			each(t, test.kinds, func(t *testing.T, k kind) {
				m := newTeamBehind(t, k, test.prelude)
				m.assign(nil)
				reason := m.run(1, "failed").Text("reason")
				wantIn(t, "the reason", reason, test.reason)
				if strings.ContainsAny(reason, "\n\x1b\x00") || len(reason) > 1000 {
					t.Errorf("the reason is not one plain line: %q", reason)
				}
			})
		})
	}
}
