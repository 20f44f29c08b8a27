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
		{"LANG", org.EnvValue{Text: "en_US.UTF-8"}, org.EnvValue{Text: "en_US.UTF-8"}},
	} {
		e, values := &export{}, map[string]org.EnvValue{c.name: c.value}
		e.replaceCredentials("my dev", &values)
		warned, listed := len(e.result.Warnings) > 0, strings.Join(e.team.Secrets, " ")
		if values[c.name] != c.want || listed != c.want.Secret || warned != (c.value != c.want) {
			t.Errorf("%s: got %+v, secrets %q, warned = %t; want %+v", c.name, values[c.name], listed, warned, c.want)
		}
	}
}
