package connection

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
)

// edit applies fields, written as the API takes them, to a configuration.
func edit(t *testing.T, config Config, actor control.Actor, fieldsJSON string) error {
	t.Helper()
	var fields Fields
	if err := json.Unmarshal([]byte(fieldsJSON), &fields); err != nil {
		t.Fatal(err)
	}
	return config.apply(actor, fields, "")
}

func remoteConfig() Config {
	config := DefaultConfig("mcp_remote")
	config.URL = "https://example.com/mcp"
	return config
}

func TestWhichConfigurationsAreValid(t *testing.T) {
	remote, local, rest := remoteConfig(), DefaultConfig("local_stdio"), DefaultConfig("rest_api")
	rest.URL = "https://example.com/v1"
	for _, c := range []struct {
		config  Config
		fields  string
		refusal string // a part of the message; empty if the fields are valid
	}{
		{remote, `{"headers": {"X-Key": {"secret": "KEY"}}}`, ""},
		{remote, `{"url": ""}`, "url must be"},
		{remote, `{"url": "ftp://example.com"}`, "url must be"},
		{remote, `{"url": "https://me:password@example.com"}`, "url must be"},
		{remote, `{"settings": {"A": "b"}}`, "settings are for a connector"},
		{remote, `{"headers": {"X Key": "b"}}`, "name of a setting or a header"},
		{remote, `{"openapiUrl": "https://example.com/spec"}`, "and no other"},
		{remote, `{"credentialPolicy": "per_user"}`, ""},
		{remote, `{"credentialPolicy": "per_user", "credentialFields": [], "oauth": {}}`, ""},
		{remote, `{"risks": {"a": "read", "b": "write", "c": "destructive"}}`, ""},
		{remote, `{"risks": {"a": "harmless"}}`, "risks"},
		{remote, `{"rules": [{"matches": "("}]}`, "rules[0]"},
		{remote, `{"rules": [{"matches": "a"}, {"unless": "["}]}`, "rules[1]"},
		{local, `{"settings": {"ROOT": "/srv"}}`, ""},
		{local, `{"url": "https://example.com"}`, "for a remote service"},
		{local, `{"headers": {"A": "b"}}`, "for a remote service"},
		{local, `{"oauth": {}}`, "for a remote service"},
		{local, `{"credentialPolicy": "per_agent"}`, "credentialFields"},
		{rest, `{}`, "needs openapi"},
		{rest, `{"openapiUrl": "https://EXAMPLE.com/spec"}`, ""},
		{rest, `{"openapiUrl": "https://example.org/spec"}`, "own host"},
		{rest, `{"openapiUrl": "http://example.com/spec"}`, "own host"},
	} {
		err := edit(t, c.config, control.Actor{Operator: true}, c.fields)
		refused := fault.Is(err, fault.Invalid) && strings.Contains(err.Error(), c.refusal)
		if c.refusal == "" && err != nil || c.refusal != "" && !refused {
			t.Errorf("%s with %s: got %v, want the refusal %q", c.config.Transport, c.fields, err, c.refusal)
		}
	}
}

func TestOnlyTheOperatorSetsWhereAConnectionGoes(t *testing.T) {
	owner := control.Actor{Type: control.ActorUser, Role: enum.UserOwner}
	for _, fields := range []string{
		`{"url": "https://example.org"}`, `{"settings": {}}`, `{"headers": {}}`, `{"risks": {}}`, `{"oauth": {}}`,
		`{"openapi": ""}`, `{"openapiUrl": ""}`, `{"credentialFields": []}`, `{"credentialPolicy": "shared"}`,
	} {
		if err := edit(t, remoteConfig(), owner, fields); !fault.Is(err, fault.Forbidden) {
			t.Errorf("%s: got %v, want forbidden", fields, err)
		}
	}
	if err := edit(t, remoteConfig(), owner, `{"enabled": false, "rules": [], "timeoutSeconds": 5, "toolPrefix": "d_"}`); err != nil {
		t.Errorf("an owner cannot set the other fields: %v", err)
	}
}

func TestTheOperatorsRiskOverridesTheServices(t *testing.T) {
	for risks, want := range map[string]string{
		`{}`:                       "destructive",
		`{"save": "write"}`:        "write",
		`{"files__save": "write"}`: "write",
		`{"other": "read"}`:        "destructive",
	} {
		var config Config
		if err := json.Unmarshal([]byte(risks), &config.Risks); err != nil {
			t.Fatal(err)
		}
		if got := config.riskOf("save", "files__save", "destructive"); fmt.Sprint(got) != want {
			t.Errorf("with %s: risk %s, want %s", risks, got, want)
		}
	}
}

func TestOthersSeeNothingThatMayBeACredential(t *testing.T) {
	values := map[string]org.EnvValue{"Plain": {Text: "hunter2"}, "Named": {Secret: "KEY"}}
	address := "https://example.com/hunter2?key=hunter2"
	shown := Config{Reach: Reach{URL: address, OpenAPIURL: address, Headers: values, Settings: values}}.redacted()
	if text := fmt.Sprint(shown); strings.Contains(text, "hunter2") {
		t.Errorf("the credential shows in %s", text)
	}
	if shown.URL != "https://example.com" || shown.Headers["Named"].Secret != "KEY" {
		t.Errorf("the host and the secret's name should still show in %+v", shown)
	}
	if values["Plain"].Text != "hunter2" {
		t.Error("hiding changed the configuration itself")
	}
}
