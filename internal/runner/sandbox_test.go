package runner_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/testenv"
	"github.com/belay/belay/internal/wire"
)

// wantAccess has an agent try each command, in which $user is the user's home.
func (f *fixture) wantAccess(change func(*wire.Agent), allowed, denied []string) {
	f.Helper()
	if !(proc.Policy{}).Enforced().Files {
		f.Skip("this system has no sandbox")
	}
	start := f.start(`user=$0; for try; do if (eval "$try") >&2; then echo "$try"; fi; done`)
	start.Agent.Command = slices.Concat(start.Agent.Command, []string{f.userHome}, allowed, denied)
	if change != nil {
		change(&start.Agent)
	}
	got := f.run(start, wire.Succeeded, "")
	if want := strings.Join(allowed, "\n") + "\n"; got.output("stdout") != want || !got.of(wire.EventPrepared)[0].Prepared.Sandbox.Files {
		f.Errorf("these worked:\n%s\nwant:\n%s\n%s", got.output("stdout"), want, got.output("stderr"))
	}
}

func TestAgentReachesItsOwnPlacesAndNothingElse(t *testing.T) {
	testenv.Namespaces(t)
	f := newFixture(t)
	f.shell("mkdir -p .ssh .belay/homes/issue-2/agent-1; " +
		"touch .ssh/key .belay/belay.db .belay/operator.token .belay/homes/issue-2/agent-1/note")
	f.wantAccess(nil, []string{
		"touch file ~/file $TMPDIR/file", "mkdir -p $GOCACHE $XDG_CACHE_HOME", "cat $BELAY_INSTRUCTIONS /etc/passwd",
		"git add . && git commit -qm mine && git log", "echo >/dev/null", "echo >/tmp/scratch",
	}, []string{
		"cat $user/.ssh/key", "ls $user/repo", "cat $user/repo/AGENTS.md", "touch $user/repo/.git/hooks/planted",
		"cat $user/.belay/belay.db", "cat $user/.belay/operator.token", "ls $user/.belay/blobs",
		"ls ../../../mirrors/*/refs", "chmod 644 $user/.ssh/key", "chmod 000 $user/.belay/operator.token",

		"cat $user/.belay/homes/issue-2/agent-1/note", "touch $(cat .git/objects/info/alternates)/planted",
		"echo >>$BELAY_INSTRUCTIONS", "touch $BELAY_SKILLS_DIR/planted", "rm $(command -v belay)", "touch $user/planted",
	})
	f.equal(f.shell("git -C repo log -1 --format=%an:%s belay/ACME-1"), "Pat:mine")
}

func TestToolsInTheUsersHomeRunWithoutOpeningTheRestOfIt(t *testing.T) {
	f := newFixture(t)
	f.shell(`mkdir -p .local/bin .local/share npm/lib/node_modules/agent/bin npm/lib/node_modules/dep sdk/bin sdk/pkg/tool project/bin
		touch .local/share/keyring npm/lib/node_modules/dep/index sdk/VERSION project/.env notes .belay/belay.db
		tool() { printf '#!/bin/sh\ncat %s\n' "$HOME/$2" >$1; chmod +x $1; }
		tool npm/lib/node_modules/agent/bin/agent.js npm/lib/node_modules/dep/index
		tool sdk/bin/compiler sdk/VERSION; tool project/bin/script project/bin/script; tool loose loose; tool .belay/inner .belay/inner
		ln -s ../../npm/lib/node_modules/agent/bin/agent.js .local/bin/agent
		ln -s ../../notes ../../.belay/inner .local/bin`)
	f.putOnPath(".local/bin", "sdk/bin", "project/bin", ".", ".belay")
	f.wantAccess(nil, []string{"agent", "compiler", "script", "loose"}, []string{
		"cat $user/.local/share/keyring", "cat $user/project/.env", "cat $user/notes", "cat $user/.belay/inner",
		"cat $user/.belay/belay.db", "touch $user/sdk/bin/planted",
	})
}

func TestNoSettingOpensBelaysHome(t *testing.T) {
	for name, change := range map[string]func(*fixture, *wire.Agent){
		"preconfigured": func(_ *fixture, a *wire.Agent) { a.HomeMode = "preconfigured" },
		"sandbox paths": func(f *fixture, a *wire.Agent) {
			a.SandboxRead, a.SandboxWrite = []string{"/", f.home, f.home + "/belay.db"}, []string{f.userHome}
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.shell("mkdir .config; touch .belay/belay.db")
			allowed := []string{"touch $user/.config/new file", "cat $user/.gitconfig"}
			if name == "preconfigured" {
				allowed = append(allowed, `test "$HOME" = "$user"`)
			}
			f.wantAccess(func(a *wire.Agent) { change(f, a) }, allowed,
				[]string{"cat $user/.belay/belay.db", "touch $user/.belay/new", "mv $user/.belay $user/.config"})
		})
	}
}

func TestEnvironmentHoldsOnlyWhatIsPromised(t *testing.T) {
	f := newFixture(t)
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); name != "PATH" && name != "HOME" {
			t.Setenv(name, "")
			f.check(os.Unsetenv(name))
		}
	}
	for name, value := range map[string]string{
		"BELAY_MASTER_KEY": "key", "LC_TIME": "C", "HTTPS_PROXY": "http://proxy.invalid", "SSL_CERT_FILE": "/ca.pem",
	} {
		t.Setenv(name, value)
	}
	start := f.start("")
	start.Agent.Command, start.Agent.Env = []string{"env"}, map[string]string{"OWN": "value", "BELAY_RUN_ID": "forged"}
	env := map[string]string{}
	for line := range strings.Lines(f.run(start, wire.Succeeded, "").output("stdout")) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		env[name] = value
	}
	const proxy = "http://127.0.0.1:"
	cache, own := filepath.Dir(env["GOCACHE"])+"/", filepath.Dir(env["TMPDIR"])
	for name, prefix := range map[string]string{
		"PATH": own + "/bin:", "HOME": f.home + "/homes/issue-1/agent-1", "TMPDIR": f.home + "/runs/", "OWN": "value",
		"LC_TIME": "C", "NODE_USE_ENV_PROXY": "1", "pnpm_config_store_dir": cache,
		"HTTPS_PROXY": proxy, "HTTP_PROXY": proxy, "ALL_PROXY": proxy, "https_proxy": proxy, "http_proxy": proxy, "all_proxy": proxy,
		"NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1", "SSL_CERT_FILE": "/ca.pem",
		"GOCACHE": f.home, "GOMODCACHE": cache, "npm_config_cache": cache, "PIP_CACHE_DIR": cache, "CARGO_HOME": cache, "XDG_CACHE_HOME": cache,
		"PNPM_HOME": cache, "YARN_GLOBAL_FOLDER": cache, "BUN_INSTALL_CACHE_DIR": cache, "BUNDLE_USER_CACHE": cache,
		"GEM_HOME": cache, "GRADLE_USER_HOME": cache, "XDG_RUNTIME_DIR": own,
		"BELAY_URL": start.ServerURL, "BELAY_TOOLS_URL": "http://127.0.0.1:", "BELAY_RUN_TOKEN": "[masked]", "BELAY_RUN_ID": "run-1",
		"BELAY_ISSUE": "ACME-1", "BELAY_INSTRUCTIONS": f.home + "/bundles/", "BELAY_SKILLS_DIR": own + "/skills",
	} {
		if !strings.HasPrefix(env[name], prefix) {
			t.Errorf("%s is %q, want %q…", name, env[name], prefix)
		}
		delete(env, name)
	}
	if len(env) > 0 {
		t.Errorf("also got %v", env)
	}
}

// The toolchains are copied into the user's home, where version managers put them.
func TestGoAndNpmProjectsAreBuiltTestedAndCommittedWithToolchainsInTheUsersHome(t *testing.T) {
	for _, program := range []string{"go", "node", "npm"} {
		testenv.Program(t, program)
	}
	f := newFixture(t)
	f.shell(`mkdir -p sdk .nvm/versions/node/v1/bin .nvm/versions/node/v1/lib/node_modules
		link() { cp -al "$1" "$2" 2>/dev/null || { rm -rf "$2"; cp -a "$1" "$2"; }; }
		link "$(realpath "$(go env GOROOT)")" sdk/go
		cd .nvm/versions/node/v1
		link "$(node -p process.execPath)" bin/node
		link "$(dirname "$(dirname "$(realpath "$(command -v npm)")")")" lib/node_modules/npm
		ln -s ../lib/node_modules/npm/bin/npm-cli.js bin/npm`)
	f.Setenv("PATH", "/usr/bin:/bin")
	f.putOnPath("sdk/go/bin", ".nvm/versions/node/v1/bin")
	got := f.run(f.start(`exec 2>&1
		command -v go; command -v node
		printf 'module m\n' >go.mod; printf 'package main\nfunc main() { println("go works") }\n' >m.go
		go run .
		mkdir dep; echo '{"name":"dep","version":"1.0.0"}' >dep/package.json; echo 'module.exports = "npm works"' >dep/index.js
		echo '{"name":"m","scripts":{"test":"node -p \"require(`+"`dep`"+`)\""}}' | tr '`+"`"+`' "'" >package.json
		npm pack --silent ./dep; npm install --offline --no-audit --no-fund ./dep-1.0.0.tgz
		npm test
		git add m.go; git commit -qm "Add a program"`), wire.Succeeded, "").output("stdout")
	for _, want := range []string{f.userHome + "/sdk/go/bin/go", f.userHome + "/.nvm/", "go works", "\nnpm works"} {
		if !strings.Contains(got, want) {
			t.Errorf("%q is missing from:\n%s", want, got)
		}
	}
	f.equal(f.shell("git -C repo log --format=%s -1 belay/ACME-1~1"), "Add a program")
}
