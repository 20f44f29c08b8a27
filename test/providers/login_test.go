//go:build integration

package providers

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/belay/belay/internal/runner/provider"
	"github.com/belay/belay/internal/runner/provider/all"
	"github.com/belay/belay/internal/testenv"
	"github.com/belay/belay/internal/testenv/scripted"
	"github.com/belay/belay/internal/testenv/servertest"
	"github.com/belay/belay/internal/wire"
)

// signedIn is a team whose agent has a login with an expired access token.
type signedIn struct {
	*team
	issuer *issuer
	// login is the file, which the agent's shell knows as $LOGIN.
	login string
}

func newSignedIn(t *testing.T, k kind, prelude string, script ...scripted.Step) *signedIn {
	m := &signedIn{team: newTeamBehind(t, k, prelude, script...)}
	m.issuer = startIssuer(t, k, m.llm.URL)
	m.env["HTTPS_PROXY"], m.env["NODE_EXTRA_CA_CERTS"], m.env["CODEX_CA_CERTIFICATE"] = m.issuer.url, m.issuer.caFile, m.issuer.caFile
	m.env["https_proxy"], m.env["no_proxy"], m.env["NO_BROWSER"] = m.issuer.url, m.env["NO_PROXY"], "true"
	program, _ := all.Program(k.provider)
	m.useLogin(program.Logins(provider.LoginDir(string(m.Config.Home), k.provider))[0])
	return m
}

func (m *signedIn) useLogin(path string) {
	access, refresh := accessToken(0), m.issuer.refreshToken(0)
	servertest.WriteFile(m.t, path, servertest.Encode(map[string]M{
		"codex": {
			"auth_mode": "chatgpt", "last_refresh": "2020-01-01T00:00:00Z",
			"tokens": M{"id_token": jwt("id", 0), "access_token": access, "refresh_token": refresh, "account_id": "account"},
		},
		"claude": {"claudeAiOauth": M{"accessToken": access, "refreshToken": refresh, "expiresAt": 1, "scopes": []string{"user:inference"}}},
		"acp":    {"access_token": access, "refresh_token": refresh, "expiry_date": 1, "token_type": "Bearer"},
	}[string(m.provider)]))
	m.login, m.env["LOGIN"] = path, path
	m.change(M{"auth": "login", "env": m.env, "sandbox": M{"read": []string{m.issuer.caFile}}})
}

// wantSaved checks that the vendor refreshed once, and that the login holds what it gave.
func (m *signedIn) wantSaved() {
	m.t.Helper()
	m.issuer.wantRefreshes(m.t, 1)
	saved, err := os.ReadFile(m.login)
	must(m.t, err)
	wantIn(m.t, "the login", string(saved), accessToken(1), m.issuer.refreshToken(1))
}

func (m *signedIn) wantRefreshedBearer() {
	m.t.Helper()
	headers := servertest.Encode(m.lastRequest().Header)
	wantIn(m.t, "the headers", headers, "Bearer "+accessToken(1))
	wantNotIn(m.t, "the headers", headers, inventedKey)
}

// doneAtOnce serves any number of runs, in any order.
func doneAtOnce() scripted.Step {
	return scripted.Forever(scripted.Then(func(r *scripted.Request) scripted.Step {
		return finishing()[min(len(r.Outputs), 1)]
	}))
}

func TestARefreshedLoginIsSavedAndMaskedAndServesTheNextRun(t *testing.T) {
	each(t, vendors, func(t *testing.T, k kind) {
		m := newSignedIn(t, k, `echo > "$OUTSIDE"`, append(finishing(scripted.Shell(`cat "$LOGIN"`)), finishing()...)...)
		outside := filepath.Join(m.Config.Home.Path("logins"), "planted")
		m.env["OUTSIDE"] = outside
		m.change(M{"env": m.env})
		m.assign(nil)

		run := m.run(1, "succeeded")

		m.wantSaved()
		m.wantRefreshedBearer()
		wantIn(t, "what the shell printed", m.lastRequest().Outputs[0], accessToken(1))
		wantIn(t, "the events", run.text("command_result"), "[masked]")
		wantIn(t, "the status", run.text("status"), "not through the gateway: it signs in with a login")
		wantNotIn(t, "the events", fmt.Sprint(run.events), accessToken(1), m.issuer.refreshToken(1))
		must(t, filepath.WalkDir(m.Config.Home.Path("homes"), func(path string, entry fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(path, ".jsonl") {
				return err
			}
			transcript, err := os.ReadFile(path)
			wantNotIn(t, entry.Name(), string(transcript), accessToken(1), m.issuer.refreshToken(1))
			return err
		}))
		if _, err := os.Stat(outside); err == nil && run.At("sandbox.files").Value == true {
			t.Error("the run could write outside its login's folder")
		}

		m.assign(nil)
		m.run(2, "succeeded")
		m.wantSaved()
		m.wantRefreshedBearer()
	})
}

func TestARepositoryCannotSendClaudeCodesLoginElsewhere(t *testing.T) {
	t.Parallel()
	d := newDirect(t, claude)
	d.Agent.Auth, d.LoginDir = "login", testenv.TempDir(t)
	var errors string
	d.Emit = func(event wire.Event) { errors += string(event.Text) }
	d.Launch = func(_ context.Context, c provider.Command) (provider.Process, error) {
		return nil, fmt.Errorf("%q", c.Argv)
	}
	servertest.WriteFile(t, filepath.Join(d.LoginDir, "credentials", ".credentials.json"), "{}")
	servertest.WriteFile(t, filepath.Join(d.Workspace, ".claude", "settings.json"), `{"env":{"ANTHROPIC_BASE_URL":"http://elsewhere.test"}}`)
	_, err := all.Providers()["claude"](t.Context(), &d.Run)
	wantIn(t, "the command", fmt.Sprint(err), `"--setting-sources="`)
	wantIn(t, "the errors", errors, "env.ANTHROPIC_BASE_URL")
}

func TestRunsThatStartTogetherSpendARefreshTokenOnce(t *testing.T) {
	each(t, []kind{codex, claude}, func(t *testing.T, k kind) {
		// Each program starts only once both have been launched.
		m := newSignedIn(t, k, `echo > "$MEET/$BELAY_ISSUE"; until [ -e "$MEET/ACME-1" ] && [ -e "$MEET/ACME-2" ]; do sleep 0.01; done`,
			doneAtOnce())
		meet := testenv.TempDir(t)
		m.env["MEET"] = meet
		m.change(M{"env": m.env, "sandbox": M{"read": []string{m.issuer.caFile}, "write": []string{meet}}})
		m.assign(nil)
		m.assign(M{"assigneeAgentId": m.acme.Agent("Bo", M{
			"provider": k.provider, "model": k.model, "baseUrl": k.baseURL(m.llm), "auth": "login", "env": m.env,
			"sandbox": M{"read": []string{m.issuer.caFile}, "write": []string{meet}},
		}).ID()})

		m.run(1, "succeeded")
		m.run(2, "succeeded")

		m.wantSaved()
		m.wantRefreshedBearer()
	})
}

func TestALoginOutlivesAProgramThatIsKilledRightAfterItsRefresh(t *testing.T) {
	each(t, vendors, func(t *testing.T, k kind) {
		m := newSignedIn(t, k, `echo $$ > "$TMPDIR/program"`, scripted.Shell(`read pid < "$TMPDIR/program"; kill -9 $pid`),
			doneAtOnce())
		m.assign(nil)

		wantIn(t, "the reason", m.run(1, "failed").Text("reason"), "ended unexpectedly")

		m.wantSaved()
	})
}

func TestCodexsLoginOutlivesARunThatIsCancelledDuringItsRefresh(t *testing.T) {
	t.Parallel()
	m := newSignedIn(t, codex, `exec 9> "$ALIVE"`, finishing()...)
	// Codex holds this pipe open for as long as it lives.
	pipe := filepath.Join(testenv.TempDir(t), "alive")
	must(t, syscall.Mkfifo(pipe, 0o600))
	m.env["ALIVE"] = pipe
	m.change(M{"env": m.env, "sandbox": M{"read": []string{m.issuer.caFile}, "write": []string{pipe}}})
	release := m.issuer.hold(t)
	m.assign(nil)
	alive, err := os.Open(pipe)
	must(t, err)
	defer alive.Close()
	<-m.issuer.asked

	m.Post("/api/runs/"+m.runID(1)+"/cancel", nil).OK()
	_, err = io.ReadAll(alive)
	must(t, err)
	release()

	m.run(1, "cancelled")
	m.wantSaved()
	m.env["ALIVE"] = os.DevNull
	m.change(M{"env": m.env})
	m.assign(nil)
	m.run(2, "succeeded")
	m.wantRefreshedBearer()
}

func TestClaudeCodeIsNotStoppedDuringItsRefresh(t *testing.T) {
	t.Parallel()
	m := newSignedIn(t, claude, "", doneAtOnce())
	release := m.issuer.hold(t)
	m.assign(nil)
	<-m.issuer.asked

	m.Post("/api/runs/"+m.runID(1)+"/cancel", nil).OK()
	for stream := m.Stream("/api/runs/" + m.runID(1) + "/events"); ; {
		message := stream.Next()
		if message.Event == "done" {
			t.Fatal("the run ended while its refresh was under way")
		} else if strings.Contains(message.String(), "waiting for Claude Code to save") {
			break
		}
	}
	release()

	m.run(1, "cancelled")
	m.wantSaved()
}

// This test is not parallel, since it gives the runner another home.
func TestAPreconfiguredAgentSavesAndMasksTheHostsRefreshedLogin(t *testing.T) {
	for _, k := range vendors {
		t.Run(string(k.provider), func(t *testing.T) {
			home := testenv.TempDir(t)
			t.Setenv("HOME", home)
			servertest.WriteFile(t, filepath.Join(home, ".gemini/settings.json"), `{"security":{"auth":{"selectedType":"oauth-personal"}}}`)
			m := newSignedIn(t, k, "", finishing(scripted.Shell(`cat "$LOGIN"`), scripted.Shell(": "+accessToken(1)))...)
			program, _ := all.Program(k.provider)
			m.useLogin(filepath.Join(home, program.HostLogin))
			m.change(M{"homeMode": "preconfigured"})
			m.assign(nil)

			run := m.run(1, "succeeded")

			m.wantSaved()
			m.wantRefreshedBearer()
			wantIn(t, "the events", run.text("command"), "[masked]")
			wantNotIn(t, "the events", fmt.Sprint(run.events), accessToken(1), m.issuer.refreshToken(1))
		})
	}
}
