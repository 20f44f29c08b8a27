package registry_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/internal/runner/registry"
	"github.com/belay/belay/internal/testenv"
)

// userWith is a user whose home holds the files, and whose tools are the real ones.
func userWith(t *testing.T, files map[string]string) registry.User {
	env := map[string]string{"HOME": t.TempDir(), "PATH": os.Getenv("PATH")}
	for name, text := range files {
		path := filepath.Join(env["HOME"], name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil || os.WriteFile(path, []byte(text), 0o600) != nil {
			t.Fatal("cannot write", path)
		}
	}
	return registry.User{
		Getenv: func(name string) string { return env[name] },
		Ask: func(argv ...string) string {
			tool := exec.Command(testenv.Program(t, argv[0]), argv[1:]...)
			tool.Dir, tool.Env = "/", []string{"HOME=" + env["HOME"], "PATH=" + env["PATH"], "GOTELEMETRY=off"}
			output, _ := tool.Output()
			return string(output)
		},
	}
}

func TestOnlyTheProjectsEcosystemsAreAskedAndNoCredentialIsPassedOn(t *testing.T) {
	const goSettings = "GOPROXY=https://pat:hunter2@go.example:8443/mod|other.example,direct\n" +
		"GOSUMDB=sums.example+abc\nGOPRIVATE=corp.example\n"
	settings := map[string]string{
		".npmrc": "registry=https://pat:hunter2@npm.example/all/\n@corp:registry=http://corp.example:4873/\n" +
			"//npm.example/:_authToken=hunter2\n",
		".config/go/env":                     goSettings,
		"Library/Application Support/go/env": goSettings,
		".pip/pip.conf": "[global]\nindex-url = https://pat:hunter2@pip.example/simple\n" +
			"extra-index-url =\n  https://one.example/\n  https://two.example/\n",
		".cargo/registry/index/index.example-1949cf8c/config.json": `{"dl": "https://static.example/crates"}`,
		".cargo/registry/index/forge.example-1ecc6299/config.json": `{"dl": "https://static.example/crates"}`,
		".cargo/registry/index/forge.example-1ecc6299/.git/HEAD":   "",
	}
	for file, want := range map[string][]string{
		"README.md":    nil,
		"Cargo.toml":   {"index.example:443", "static.example:443"},
		"package.json": {"npm.example:443", "corp.example:4873", "registry=https://npm.example/all/", "@corp:registry=http://corp.example:4873/"},
		"go.mod": {
			"go.example:8443", "other.example:443", "sums.example:443",
			"GOPROXY:https://go.example:8443/mod|https://other.example,direct", "GOPRIVATE:corp.example",
		},
		"requirements-dev.txt": {"pip.example:443", "one.example:443", "two.example:443", "PIP_INDEX_URL:https://pip.example/simple"},
	} {
		t.Run(file, func(t *testing.T) {
			t.Parallel()
			found := registry.Find(userWith(t, settings), registry.Project{file: true})
			got, hosts := fmt.Sprint(found), 0
			for _, phrase := range want {
				if !strings.Contains(got, phrase) {
					t.Errorf("%s lacks %s", got, phrase)
				}
				if !strings.ContainsAny(phrase, "=OX") {
					hosts++
				}
			}
			if len(found.Rules) != hosts || strings.Contains(got, "hunter2") {
				t.Errorf("found more than it should: %s", got)
			}
		})
	}
}

func TestARepositorysOwnRegistriesAreAllowedOnlyAtPublicAddresses(t *testing.T) {
	const npmrc = "\uFEFFregistry = \"https://one.example/\" ; ours\r\n;registry=https://old.example\r\n" +
		"@a:registry=https://two.example\r\nproxy=http://p.example"
	if got := fmt.Sprint(registry.InNPMRC(npmrc)); got != "[public:one.example:443 public:two.example:443]" {
		t.Errorf("got %s", got)
	}
}

func TestUVsLockfileNamesItsIndexAndItsFileHost(t *testing.T) {
	const lock = `[[package]]
name = "idna"
source = { registry = "https://index.example/simple" }
sdist = { url = "https://files.example/packages/idna-3.tar.gz", hash = "sha256:00" }
wheels = [
    { url = "https://files.example/packages/idna-3.whl", hash = "sha256:00" },
]
[[package]]
source = { git = "https://forge.example/team/lib" }
sdist = { url = "https://cut`
	if got := fmt.Sprint(registry.InUVLock(lock)); got != "[public:index.example:443 public:files.example:443]" {
		t.Error(got)
	}
}
