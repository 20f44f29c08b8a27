package gitrelay_test

import (
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/internal/runner/gitrelay"
	"github.com/belay/belay/internal/runner/registry"
)

func TestOnlyAGrantThatMayFetchGetsAnythingNewAndOnlyFromBelowARewrite(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	shell := func(script string) {
		t.Helper()
		if out, err := exec.Command("sh", "-ec", "cd; "+script).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
	}
	shell(`git config --global user.name Pat; git config --global user.email pat@example.com
		git config --global url.$HOME/forge/.insteadOf corp:
		for name in forge/dep public/open diary; do
			git init -q $name; git -C $name commit -q --allow-empty -m first; git -C $name tag v1; git -C $name update-server-info
		done`)
	public := httptest.NewServer(http.FileServer(http.Dir(filepath.Join(home, "public"))))
	defer public.Close()
	relay := &gitrelay.Relay{
		Dir: filepath.Join(home, "copies"), Fetched: func(string, error) {}, Mask: strings.Clone,
		Rewrites: []registry.Rewrite{{Prefix: "corp:", Base: home + "/forge/"}, {Prefix: "https://rope.test/", Base: public.URL + "/"}},
	}
	server := httptest.NewServer(relay)
	defer server.Close()
	relay.URL = server.URL
	setup, revoke := relay.Grant(true)
	agent, _ := relay.Grant(false)
	want := func(settings [][2]string, text string, args ...string) {
		t.Helper()
		for _, setting := range settings {
			args = append([]string{"-c", setting[0] + "=" + setting[1]}, args...)
		}
		command := exec.Command("git", args...)
		command.Dir, command.Env = filepath.Join(home, "diary"), []string{"HOME=" + t.TempDir()}
		if out, _ := command.CombinedOutput(); !strings.Contains(string(out), text) {
			t.Errorf("git %v did not say %q:\n%s", args, text, out)
		}
	}

	want(agent, gitrelay.Withheld, "ls-remote", "corp:dep")
	want(agent, "refs/tags/v1", "ls-remote", "https://rope.test/open/.git")
	want(setup, "refs/tags/v1", "ls-remote", "corp:dep")
	want(setup, "could not fetch corp:missing", "ls-remote", "corp:missing")
	want(setup, "leads out", "ls-remote", "corp:../diary")
	want(setup, "403", "push", "corp:dep", "HEAD:refs/heads/new")
	shell("git -C forge/dep tag v2")
	want(agent, "couldn't find remote ref v2", "fetch", "corp:dep", "v2")
	want(setup, "refs/tags/v2", "ls-remote", "corp:dep")
	want(agent, "v2", "-c", "protocol.version=0", "ls-remote", "corp:dep")
	revoke()
	want(setup, "not found", "ls-remote", "corp:dep")
}
