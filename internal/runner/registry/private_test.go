package registry_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/runner/registry"
)

func TestOnlyTheCredentialsOfTheProjectsRegistriesAreFound(t *testing.T) {
	t.Parallel()
	const goSettings = "GOPROXY=https://pat:go%2Fsecret@go.example\nGOSUMDB=off\nGOPRIVATE=*.corp.example,forge.example/acme\n"
	user := userWith(t, map[string]string{
		".config/go/env": goSettings, "Library/Application Support/go/env": goSettings,
		".pip/pip.conf": "[global]\nindex-url = https://pip-secret@pip.example/simple\n",
		".netrc": "# machine pip.example login old password unused\r\nmachine bank.example login pat password unused\r\n" +
			"machine pip.example\r\n  password netrc-secret login pat\r\ndefault login pat password unused\r\nmachine",
		".gitconfig": "[url \"https://pat:git-secret@mirror.example/\"]\n\tinsteadOf = https://forge.example/\n",
	})
	user.Environ = []string{"UV_INDEX_CORP_PASSWORD=uv-secret", "CARGO_REGISTRIES_CORP_TOKEN=unused"}
	project := registry.Project{"go.mod": true, "pyproject.toml": true, "uv.lock": true}
	found := registry.Find(user, project)
	found.FindPrivate(user, project, func(string) string { return "require (\n\tgit.corp.example/dep v1.0.0\n\topen.example/dep v1.0.0\n)" })

	private := fmt.Sprint(*found.Private)
	for _, want := range []string{
		"GOPROXY:https://pat:go%2Fsecret@go.example", "PIP_INDEX_URL:https://pip-secret@pip.example/simple", "UV_INDEX_CORP_PASSWORD:uv-secret",
		"[machine pip.example login pat password netrc-secret]", "[forge.example:443 git.corp.example:443]",
		"{https://forge.example/ https://mirror.example/}", "{https://git.corp.example/ https://git.corp.example/}",
	} {
		if !strings.Contains(private, want) {
			t.Errorf("%s lacks %s", private, want)
		}
	}
	for _, secret := range []string{"go/secret", "go%2Fsecret", "pip-secret", "netrc-secret", "git-secret", "uv-secret"} {
		if !slices.Contains(found.Private.Secrets, secret) {
			t.Errorf("%s would not be masked", secret)
		}
	}
	if strings.Contains(private, "unused") || strings.Contains(fmt.Sprint(found), "secret") {
		t.Errorf("found more than it should: %v, %s", found, private)
	}
}
