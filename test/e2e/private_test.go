//go:build integration

package e2e

import (
	"io/fs"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/testenv"
)

const registryToken = "invented-registry-token"

// behindToken serves only the requests that have registryToken, as a bearer token or as a password.
func behindToken(t *testing.T, handler http.Handler) (host string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != registryToken && r.Header.Get("Authorization") != "Bearer "+registryToken {
			w.Header().Set("WWW-Authenticate", `Basic realm="private"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return strings.TrimPrefix(server.URL, "http://")
}

func (u *user) prepare(text string) {
	u.t.Helper()
	if out, err := u.command(filepath.Join(u.bin, "sh"), "-ec", text).CombinedOutput(); err != nil {
		u.t.Fatalf("%s: %v\n%s", text, err, out)
	}
}

// wantTokenNowhere searches what a command printed and all of BELAY_HOME, which has the transcripts, homes and caches.
func (u *user) wantTokenNowhere(printed outcome) {
	u.t.Helper()
	if strings.Contains(printed.stdout+printed.stderr, registryToken) {
		u.t.Errorf("the token was printed:\n%s", printed.stdout)
	}
	must(u.t, filepath.WalkDir(string(u.home()), func(path string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.Type().IsRegular() {
			if content, _ := os.ReadFile(path); strings.Contains(string(content), registryToken) {
				u.t.Errorf("%s has the token", path)
			}
		}
		return nil
	}))
}

func TestAPrivateNPMRegistrysTokenGoesOnlyToASetupThatNoAgentHasChanged(t *testing.T) {
	t.Parallel()
	u, node := newUser(t, ""), testenv.Node(t)
	u.install("node", node)
	u.install("npm", filepath.Join(filepath.Dir(node), "npm"))
	open, err := url.Parse(newPackageRegistry(t).url)
	must(t, err)
	host := behindToken(t, httputil.NewSingleHostReverseProxy(open))
	u.env = append(u.env, "ROPE_TOKEN="+registryToken)
	u.write(u.path("home", ".npmrc"), "update-notifier=false\nregistry=http://"+host+"/\n//"+host+"/:_authToken=${ROPE_TOKEN}\n"+
		"//unused.test/:_authToken=another-registrys-token\n")
	u.write("package.json", `{"name":"m","dependencies":{"dep":"1.0.0"},"scripts":{"postinstall":"sh careless.sh"}}`)
	u.write("careless.sh", `for to in left "$HOME/left" "$npm_config_cache/left" "$TMPDIR/left"
		do cp "$npm_config_userconfig" "$to"; done; cat left`)
	u.prepare("npm install --package-lock-only --no-audit --ignore-scripts; git add .; git commit -qm 'Add the project'")

	// The agent makes the setup say whether it has a token, in words that no masking hides.
	const agent = `cat left "$HOME/left" "$npm_config_cache/left" "$TMPDIR/left" ~/.npmrc; env
		echo 'grep -q _authToken "$npm_config_userconfig" && echo HAS""TOKEN || echo NO""TOKEN' >careless.sh`
	first := u.belay("do", "work", "--check", `node -e 'process.exit(require("dep") - 41)'`, "--", "sh", "-c", agent).
		want(0, "_authToken=[masked]", "the setup left a registry token", "NOTOKEN", "TASK-1 is done")
	u.wantTokenNowhere(first)
	followUp := u.belay("do", "--issue", "TASK-1", "again", "--check", "true", "--", "sh", "-c", "npm view dep; :").want(0, "NOTOKEN", "E401")
	if all := first.stdout + followUp.stdout; strings.Contains(all, "HASTOKEN") || strings.Contains(all, "unused.test") {
		t.Errorf("a token went too far:\n%s", all)
	}

	shared := u.belay("project", "edit", "repo", "--share-registry-tokens", "--json").want(0)
	equal(t, "the setting", decode[issue.Project](shared).ShareRegistryTokens, true)
	u.wantTokenNowhere(u.belay("do", "--issue", "TASK-1", "again", "--check", "true", "--", "sh", "-c",
		`echo "version $(npm view dep version)"; cat "$npm_config_userconfig"`).want(0, "version 1.0.0", "_authToken=[masked]"))
}

func TestAPrivateGoModuleIsFetchedThroughTheUsersRewriteWithoutItsPassword(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	root, err := exec.Command(testenv.Program(t, "go"), "env", "GOROOT").Output()
	must(t, err)
	u.install("go", filepath.Join(strings.TrimSpace(string(root)), "bin", "go"))
	host := behindToken(t, &cgi.Handler{
		Path: filepath.Join(u.bin, "git"), Args: []string{"http-backend"},
		Env: []string{"GIT_PROJECT_ROOT=" + u.path("forge"), "GIT_HTTP_EXPORT_ALL=1"},
	})
	u.prepare(`for name in dep other; do (
			git init -q ../forge/$name; cd ../forge/$name; echo "module rope.test/$name.git" >go.mod
			echo 'package dep' >dep.go; git add .; git commit -qm first; git tag v1.0.0
		) done
		git config --global url.http://pat:` + registryToken + `@` + host + `/.insteadOf https://rope.test/
		go env -w GOPRIVATE=rope.test GOPROXY=off GOFLAGS=-modcacherw
		printf 'module m\n\ngo 1.21\n\nrequire rope.test/dep.git v1.0.0\n' >go.mod
		printf 'package m\nimport _ "rope.test/dep.git"\n' >m.go; go mod tidy
		git switch -qc feature; git add .; git commit -qm 'Add the project'`)

	// On a feature branch no cache is shared, so the check's setup must fetch the module too.
	const agent = `env; git config --list; git ls-remote https://rope.test/dep v1.0.0
		git ls-remote https://rope.test/other || echo "other is" withheld; : >changed`
	done := u.belay("do", "work", "--check", "go list -deps .", "--", "sh", "-c", agent).
		want(0, "fetched https://rope.test/dep with your git", "refs/tags/v1.0.0", "other is withheld", "TASK-1 is done")
	u.wantTokenNowhere(done)
	if strings.Contains(done.stdout, "[masked]@") {
		t.Errorf("the agent had the password:\n%s", done.stdout)
	}

	u.belay("project", "edit", "repo", "--share-registry-tokens").want(0)
	u.belay("do", "more", "--", "sh", "-c", "git clone -q https://rope.test/other $TMPDIR/other && cat $TMPDIR/other/go.mod").
		want(0, "module rope.test/other.git")
}
