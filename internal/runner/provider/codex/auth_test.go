package codex_test

import (
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/runner/provider"
	"github.com/belay/belay/internal/runner/provider/codex"
	"github.com/belay/belay/internal/testenv/scripted"
	"github.com/belay/belay/internal/wire"
)

const inventedLogin = `{"auth_mode":"apikey","OPENAI_API_KEY":"sk-from-the-login"}`

func wantBearer(t *testing.T, request *scripted.Request, token string) {
	t.Helper()
	if got := request.Header.Get("Authorization"); got != "Bearer "+token {
		t.Errorf("Authorization = %q, want the bearer %s", got, token)
	}
}

func TestTheKeyAuthenticatesAtABaseURL(t *testing.T) {
	wantBearer(t, withCodex(t, scripted.Say("Done.")).finish(), inventedKey)
}

func TestTheKeyAuthenticatesWithTheBuiltInProvider(t *testing.T) {
	h := withCodex(t, scripted.Say("Done."))
	h.Agent.BaseURL, h.Agent.Model = "", ""
	// A wrapper points the built-in provider at loopback.
	h.Agent.Command = []string{"/bin/sh", "-c", `exec "$@" -c "$0"`, "openai_base_url=" + strconv.Quote(h.model.BaseURL()), h.Agent.Command[0]}
	wantBearer(t, h.finish(), inventedKey)
}

func TestALoginIsLinkedAndNeverCopied(t *testing.T) {
	h := withCodex(t, scripted.Shell(`readlink "$HOME/.codex/auth.json"`), scripted.Say("Done."))
	h.Agent.Auth = "login"
	h.write(h.LoginDir, "auth.json", inventedLogin)
	login := filepath.Join(h.LoginDir, "auth.json")

	last := h.finish()

	wantBearer(t, last, "sk-from-the-login")
	if last.LastOutput() != login+"\n" {
		t.Errorf("auth.json links to %q, want %s", last.LastOutput(), login)
	}
	if !slices.Equal(h.launched.Write, []string{h.Transcripts, h.LoginDir}) {
		t.Errorf("the sandbox opens %q for writing, want only the transcripts and the login's folder", h.launched.Write)
	}
	if kept, err := os.ReadFile(login); string(kept) != inventedLogin {
		t.Errorf("the login now holds %q (%v)", kept, err)
	}
}

func TestTheUsersOwnLoginIsNeverBorrowed(t *testing.T) {
	h := withCodex(t)
	h.Agent.Auth = "login"
	h.write(h.HostHome, ".codex/auth.json", inventedLogin)
	_, err := codex.Open(t.Context(), h.Run)
	wantReason(t, err, "does not use ~/.codex/auth.json", "`belay login codex`")

	// The host's login is not used through a symlink either, because a refreshed token could not be saved at its target.
	must(t, os.Symlink(filepath.Join(h.HostHome, ".codex/auth.json"), filepath.Join(h.LoginDir, "auth.json")))
	_, err = codex.Open(t.Context(), h.Run)
	wantReason(t, err, "`belay login codex`")
}

func TestTheKeyGoesToTheURLBesideItInTheAgentsEnv(t *testing.T) {
	h := withCodex(t, scripted.Say("Done."))
	h.Agent.BaseURL, h.Agent.Env["OPENAI_BASE_URL"] = "", h.model.BaseURL()
	wantBearer(t, h.finish(), inventedKey)
}

func TestAPreconfiguredAgentUsesTheHostsCodexHomeAndLeavesItsSettings(t *testing.T) {
	for auth, bearer := range map[string]string{"login": "sk-from-the-login", "api_key": inventedKey} {
		t.Run(auth, func(t *testing.T) {
			const config = "model = \"the-hosts-model\"\nsetting_of_another_version = 1\n"
			h := withCodex(t, scripted.Say("Done."))
			h.Agent.HomeMode, h.Agent.Auth, h.Agent.Model = "preconfigured", enum.AuthMode(auth), ""
			h.write(h.HostHome, ".codex/config.toml", config)
			h.write(h.HostHome, ".codex/auth.json", inventedLogin)
			h.write(h.HostHome, ".codex/skills/own/SKILL.md", skillText("own", "The user's own skill"))
			h.plant(h.Home)
			h.plant(h.Workspace)
			if auth == "login" {
				h.Home = h.HostHome
			}

			last := h.finish()

			wantBearer(t, last, bearer)
			if last.Model != "the-hosts-model" || !strings.Contains(last.Text(), "The user's own skill") {
				t.Errorf("the request, for model %q, lacks the host's settings or skill", last.Model)
			}
			if strings.Contains(string(last.Body), marker) {
				t.Error("something planted reached the model")
			}
			for name, want := range map[string]string{"config.toml": config, "auth.json": inventedLogin} {
				if kept, err := os.ReadFile(filepath.Join(h.HostHome, ".codex", name)); string(kept) != want {
					t.Errorf("%s now holds %q (%v)", name, kept, err)
				}
			}
		})
	}
}

func TestWhatIsMissingIsSaidInOneLine(t *testing.T) {
	for name, test := range map[string]struct {
		change func(*wire.Agent)
		want   []string
	}{
		"key":         {func(a *wire.Agent) { a.Env = nil }, []string{"no API key", codex.KeyVariable}},
		"login":       {func(a *wire.Agent) { a.Auth = "login" }, []string{"no Codex login", "`belay login codex`"}},
		"host's home": {func(a *wire.Agent) { a.HomeMode = "preconfigured" }, []string{"no Codex home", "`codex login`"}},
		"program":     {func(*wire.Agent) {}, []string{"start Codex", "@openai/codex"}},
	} {
		t.Run(name, func(t *testing.T) {
			h := withProgram(t, []string{filepath.Join(t.TempDir(), "absent")})
			test.change(&h.Agent)
			_, err := codex.Open(t.Context(), h.Run)
			wantReason(t, err, test.want...)
		})
	}
}

func TestARefusedKeyIsNamed(t *testing.T) {
	t.Parallel() // Codex spends some seconds on retries
	h := withCodex(t, scripted.Forever(scripted.Fail(http.StatusUnauthorized, "Incorrect API key provided")))
	err := h.open().Turn(t.Context(), "Do the task.")
	wantReason(t, err, "401", codex.KeyVariable)
	if len(h.eventsOf(wire.EventError)) == 0 {
		t.Error("no error event")
	}
}

func TestAQuotaRefusalSaysWhenItEnds(t *testing.T) {
	t.Parallel()
	resetAt := time.Now().Add(time.Hour).Truncate(time.Second)
	for name, test := range map[string]struct {
		step    scripted.Step
		resetAt time.Time
	}{
		"usage limit": {scripted.OutOfQuota(resetAt), resetAt},
		"plain 429":   {scripted.Fail(http.StatusTooManyRequests, "Slow down"), time.Time{}},
	} {
		t.Run(name, func(t *testing.T) {
			err := withCodex(t, scripted.Forever(test.step)).open().Turn(t.Context(), "Do the task.")
			if quota, ok := errors.AsType[*provider.QuotaError](err); !ok || !quota.ResetAt.Equal(test.resetAt) {
				t.Errorf("Turn = %#v, want a quota error that resets at %v", err, test.resetAt)
			}
		})
	}
}

func TestAnotherRefusalKeepsTheVendorsWords(t *testing.T) {
	err := withCodex(t, scripted.Forever(scripted.Fail(http.StatusBadRequest, "No such model"))).open().Turn(t.Context(), "Do the task.")
	wantReason(t, err, "No such model")
	if _, isQuota := errors.AsType[*provider.QuotaError](err); isQuota {
		t.Error("a 400 counts as a quota refusal")
	}
}

func TestTheVendorsOwnEndpointIsReachedThroughTheGateway(t *testing.T) {
	h := withCodex(t, scripted.Say("Done."))
	h.Agent.BaseURL, h.GatewayURL = "", h.model.BaseURL()
	if got := h.finish().Header.Get("Authorization"); got != "Bearer "+inventedKey {
		t.Errorf("the gateway got %q", got)
	}
}
