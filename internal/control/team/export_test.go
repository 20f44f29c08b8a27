package team

import (
	"strings"
	"testing"

	"github.com/belay/belay/internal/control/org"
)

func TestAnExportNamesASecretInPlaceOfAPastedKey(t *testing.T) {
	for _, c := range []struct {
		name        string
		value, want org.EnvValue
	}{
		{"API_KEY", org.EnvValue{Text: "hunter2hunter2"}, org.EnvValue{Secret: "MY_DEV_API_KEY"}},
		{"DB_PASSWORD", org.EnvValue{Text: "1234"}, org.EnvValue{Secret: "MY_DEV_DB_PASSWORD"}},
		{"API_KEY", org.EnvValue{}, org.EnvValue{}},
		{"Authorization", org.EnvValue{Text: "Bearer hunter2"}, org.EnvValue{Secret: "MY_DEV_AUTHORIZATION"}},
		{"API_KEY", org.EnvValue{Secret: "KEY"}, org.EnvValue{Secret: "KEY"}},
		{"x-declared", org.EnvValue{Text: "plain"}, org.EnvValue{Secret: "MY_DEV_X_DECLARED"}},
		{"TOKEN_LIMIT", org.EnvValue{Text: "100000"}, org.EnvValue{Text: "100000"}},
		{"LANG", org.EnvValue{Text: "en_US.UTF-8"}, org.EnvValue{Text: "en_US.UTF-8"}},
	} {
		e, values := &export{secretValues: map[string]string{}}, map[string]org.EnvValue{c.name: c.value}
		e.replaceCredentials("my dev", &values, "X-Declared")
		warned, listed := len(e.result.Warnings) > 0, strings.Join(e.team.Secrets, " ")
		if values[c.name] != c.want || listed != c.want.Secret || warned != (c.value != c.want) {
			t.Errorf("%s: got %+v, secrets %q, warned = %t; want %+v", c.name, values[c.name], listed, warned, c.want)
		}
	}
}

func TestAnExportGivesDifferentCredentialsDifferentNames(t *testing.T) {
	var other liveAgent
	other.entry.Env = &map[string]org.EnvValue{"TOKEN": {Secret: "AGENT_NAMED_API_KEY"}}
	e := &export{live: &live{agents: []liveAgent{other}}, secretValues: map[string]string{}}
	e.reserveSecretNames([]string{"AGENT_STORED_API_KEY"})
	for _, c := range []struct{ agent, value, want string }{
		{"開発", "one", "AGENT_API_KEY"},
		{"設計", "two", "AGENT_API_KEY_2"},
		{"試験", "one", "AGENT_API_KEY"},
		{"my dev", "three", "AGENT_MY_DEV_API_KEY"},
		{"my-dev", "four", "AGENT_MY_DEV_API_KEY_2"},
		{"my_dev", "five", "AGENT_MY_DEV_API_KEY_3"},
		{"stored", "six", "AGENT_STORED_API_KEY_2"},
		{"named", "seven", "AGENT_NAMED_API_KEY_2"},
	} {
		values := map[string]org.EnvValue{"API_KEY": {Text: c.value}}
		e.replaceCredentials("agent "+c.agent, &values)
		if got := values["API_KEY"].Secret; got != c.want {
			t.Errorf("%s: the secret is %q, want %q", c.agent, got, c.want)
		}
	}
}
