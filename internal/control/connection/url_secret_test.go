package connection

import (
	"slices"
	"testing"

	"github.com/belay/belay/internal/connector"
	"github.com/belay/belay/internal/control/org"
)

func TestASecretStandsOnlyInTheQueryOfAnMCPServersURL(t *testing.T) {
	c := DefaultConfig(connector.MCPRemote)
	c.URL = "https://example.com/mcp?token=${secrets.DOCS}&pro=1"
	if err := c.validate(); err != nil || !slices.Equal(c.SecretKeys(), []string{"DOCS"}) {
		t.Errorf("it refers to %q: %v", c.SecretKeys(), err)
	}
	if got := fillURL(c.URL, map[string]string{"DOCS": "a&b\n"}); got != "https://example.com/mcp?token=a%26b&pro=1" {
		t.Errorf("it is filled in as %s", got)
	}
	if c.URL = "https://example.com/${secrets.DOCS}"; c.validate() == nil {
		t.Error("a secret in the path is accepted")
	}
}

func TestOnlyPlainValuesThatAreCredentialsAreMasked(t *testing.T) {
	_, secrets, err := new(Session).resolve(t.Context(), map[string]org.EnvValue{
		"TOKEN_LIMIT": {Text: "10000000"}, "AUTH_MODE": {Text: "client_credentials"}, "PGPASS": {Text: "invented"},
	})
	if err != nil || !slices.Equal(secrets, []string{"invented"}) {
		t.Errorf("masked %q: %v", secrets, err)
	}
}
