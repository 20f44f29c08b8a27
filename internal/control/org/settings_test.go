package org

import (
	"encoding/json"
	"testing"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
)

// applyJSON applies a patch, written as the API takes it, to a copy of the settings.
func applyJSON(t *testing.T, settings Settings, actor control.Actor, patchJSON string) (Settings, error) {
	t.Helper()
	var patch SettingsPatch
	if err := json.Unmarshal([]byte(patchJSON), &patch); err != nil {
		t.Fatal(err)
	}
	err := settings.apply(actor, patch)
	return settings, err
}

func TestTheProviderFollowsFromTheCommandUnlessItIsGiven(t *testing.T) {
	for patch, want := range map[string]Settings{
		`{}`:                          {Provider: "codex"},
		`{"command": []}`:             {Provider: "codex"},
		`{"command": ["./agent.sh"]}`: {Provider: "command"},
		`{"command": ["gemini"], "provider": "acp"}`: {Provider: "acp"},
	} {
		if got, err := applyJSON(t, defaultSettings(), control.Actor{Operator: true}, patch); err != nil || got.Provider != want.Provider {
			t.Errorf("%s: provider %s, %v; want %s", patch, got.Provider, err, want.Provider)
		}
	}
}

func TestWhichSettingsAreValid(t *testing.T) {
	for patch, valid := range map[string]bool{
		`{"provider": "command"}`:                   false,
		`{"command": ["", "--flag"]}`:               false,
		`{"baseUrl": "http://example.com:8080/v1"}`: true,
		`{"baseUrl": "example.com/v1"}`:             false,
		`{"baseUrl": "ftp://example.com"}`:          false,
		`{"baseUrl": "https://"}`:                   false,
		`{"baseUrl": "https://me:pw@example.com"}`:  false,
		`{"env": {"_a1": "", "MY_BELAY_X": ""}}`:    true,
		`{"env": {"1A": ""}}`:                       false,
		`{"env": {"A=B": ""}}`:                      false,
		`{"env": {"": ""}}`:                         false,
		`{"env": {"BELAY_TOKEN": ""}}`:              false,
		`{"sandbox": {"read": ["/srv"]}}`:           true,
		`{"sandbox": {"read": ["srv"]}}`:            false,
		`{"sandbox": {"write": ["~/notes"]}}`:       false,
	} {
		_, err := applyJSON(t, defaultSettings(), control.Actor{Operator: true}, patch)
		if valid && err != nil || !valid && !fault.Is(err, fault.Invalid) {
			t.Errorf("%s: got %v, want valid = %t", patch, err, valid)
		}
	}
}

func TestOnlyTheOperatorDecidesWhatRunsOnAHost(t *testing.T) {
	owner := control.Actor{Type: control.ActorUser, Role: enum.UserOwner}
	plain := Settings{Provider: "codex"}
	withCommand := Settings{Provider: "command", Command: []string{"./agent.sh"}}
	withEnv := Settings{Provider: "codex", Env: map[string]EnvValue{"KEY": {Secret: "KEY"}}}
	for _, c := range []struct {
		before  Settings
		patch   string
		allowed bool
	}{
		{plain, `{"command": ["sh"]}`, false},
		{plain, `{"env": {}}`, false},
		{plain, `{"baseUrl": ""}`, false},
		{plain, `{"auth": "login"}`, false},
		{plain, `{"homeMode": "preconfigured"}`, false},
		{plain, `{"sandbox": {}}`, false},
		{plain, `{"provider": "claude"}`, true},
		{withCommand, `{"provider": "acp"}`, false},
		{withEnv, `{"provider": "claude"}`, false},
		{withEnv, `{"provider": "codex", "model": "small", "timeoutSeconds": 60}`, true},
	} {
		if _, err := applyJSON(t, c.before, owner, c.patch); c.allowed && err != nil || !c.allowed && !fault.Is(err, fault.Forbidden) {
			t.Errorf("%s on a %s agent: got %v, want allowed = %t", c.patch, c.before.Provider, err, c.allowed)
		}
	}
}

func TestAVariableIsATextOrTheNameOfASecret(t *testing.T) {
	for text, want := range map[string]EnvValue{`""`: {}, `"KEY"`: {Text: "KEY"}, `{"secret":"KEY"}`: {Secret: "KEY"}} {
		got := EnvValue{Text: "old", Secret: "OLD"}
		if err := json.Unmarshal([]byte(text), &got); err != nil || got != want {
			t.Errorf("%s was read as %+v, %v", text, got, err)
		}
		if written, err := json.Marshal(want); err != nil || string(written) != text {
			t.Errorf("%+v was written as %s, %v", want, written, err)
		}
	}
	if err := json.Unmarshal([]byte(`8080`), new(EnvValue)); err == nil {
		t.Error("a number was accepted")
	}
}
