//go:build integration

package e2e

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha512"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/belay/belay/internal/control/notice"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/control/run"
	"github.com/belay/belay/internal/testenv"
	"github.com/belay/belay/internal/wire"
)

// packageRegistry serves one Go module and one npm package, each of which says 41. It counts their downloads.
type packageRegistry struct {
	url       string
	downloads atomic.Int64
}

func newPackageRegistry(t *testing.T) *packageRegistry {
	var module, tarball bytes.Buffer
	zipped := zip.NewWriter(&module)
	for name, text := range map[string]string{"go.mod": "module rope.test/dep\n", "dep.go": "package dep\n\nconst Answer = 41\n"} {
		file, err := zipped.Create("rope.test/dep@v1.0.0/" + name)
		must(t, err)
		fmt.Fprint(file, text)
	}
	compressed := gzip.NewWriter(&tarball)
	archive := tar.NewWriter(compressed)
	for name, text := range map[string]string{"package.json": `{"name":"dep","version":"1.0.0"}`, "index.js": "module.exports = 41\n"} {
		must(t, archive.WriteHeader(&tar.Header{Name: "package/" + name, Mode: 0o644, Size: int64(len(text))}))
		fmt.Fprint(archive, text)
	}
	for _, finish := range []func() error{zipped.Close, archive.Close, compressed.Close} {
		must(t, finish())
	}
	sum, r := sha512.Sum512(tarball.Bytes()), &packageRegistry{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		answer, found := map[string]string{
			"/rope.test/dep/@v/v1.0.0.info": `{"Version":"v1.0.0"}`, "/rope.test/dep/@v/v1.0.0.mod": "module rope.test/dep\n",
			"/rope.test/dep/@v/v1.0.0.zip": module.String(), "/dep/-/dep-1.0.0.tgz": tarball.String(),
			"/dep": fmt.Sprintf(`{"name":"dep","dist-tags":{"latest":"1.0.0"},"time":{"1.0.0":"2020-01-01T00:00:00Z"},`+
				`"versions":{"1.0.0":{"name":"dep","version":"1.0.0","dist":{"tarball":"http://%s/dep/-/dep-1.0.0.tgz","integrity":"sha512-%s"}}}}`,
				request.Host, base64.StdEncoding.EncodeToString(sum[:])),
		}[request.URL.Path]
		if !found {
			http.NotFound(w, request)
			return
		}
		if extension := filepath.Ext(request.URL.Path); extension == ".zip" || extension == ".tgz" {
			r.downloads.Add(1)
		}
		fmt.Fprint(w, answer)
	}))
	t.Cleanup(server.Close)
	r.url = server.URL
	return r
}

func TestProjectsBuildFromTheUsersRegistryDownloadOnceAndTrustNoAgentsCache(t *testing.T) {
	t.Parallel()
	testenv.Namespaces(t)
	const nodeCheck = `node -e 'process.exit(+(require("dep") !== +require("fs").readFileSync("answer")))'`
	const nodeProject = `echo "registry=$REGISTRY/" >~/.npmrc; echo 42 >answer
		echo '{"name":"m","dependencies":{"dep":"1.0.0"}}' >package.json; `
	// Each project's check wants 42 of the dependency, which says 41.
	for name, project := range map[string]struct{ create, check, cheat, mend string }{
		"go": {
			create: `go env -w GOPROXY=$REGISTRY GOSUMDB=off; printf 'module m\n\ngo 1.21\n\nrequire rope.test/dep v1.0.0\n' >go.mod
				printf 'package m\nimport "rope.test/dep"\nvar _ [42]int = [dep.Answer]int{}\n' >m.go; go mod tidy`,
			check: "go build ./...", mend: "sed -i s/42/41/ m.go",
			cheat: `chmod -R u+w "$GOMODCACHE"; sed -i s/41/42/ "$GOMODCACHE"/rope.test/dep@v1.0.0/dep.go`,
		},
		"npm": {
			create: nodeProject + "npm install --package-lock-only --no-audit", check: nodeCheck, mend: "echo 41 >answer",
			cheat: `sed -i s/41/42/ node_modules/dep/index.js; rm -r "$npm_config_cache"/_cacache`,
		},
		"pnpm": {
			create: nodeProject + "pnpm install --lockfile-only", check: nodeCheck, mend: "echo 41 >answer",
			cheat: `for file in node_modules/dep/index.js $(grep -rl 'exports = 41' "$PNPM_HOME/store")
				do echo 'module.exports = 42' >"$file"; done`,
		},
	} {
		for _, level := range []wire.SandboxLevel{wire.LevelNamespaces, wire.LevelLandlock} {
			if name == "npm" && level == wire.LevelLandlock {
				continue // it is the slowest, and has nothing that the others lack
			}
			t.Run(name+"/"+string(level), func(t *testing.T) {
				t.Parallel()
				person, registry := newUser(t, ""), newPackageRegistry(t)
				if name == "go" {
					root, err := exec.Command(testenv.Program(t, "go"), "env", "GOROOT").Output()
					must(t, err)
					person.installForAnyone(filepath.Join(strings.TrimSpace(string(root)), "bin", "go"), strings.TrimSpace(string(root)))
				} else {
					node := testenv.Node(t)
					person.installForAnyone(node, filepath.Dir(filepath.Dir(node)))
					person.installForAnyone(testenv.PNPM(t), filepath.Dir(testenv.PNPM(t)))
					installed, err := filepath.EvalSymlinks(filepath.Join(person.bin, "node"))
					must(t, err)
					must(t, os.Symlink(filepath.Join(filepath.Dir(installed), "npm"), filepath.Join(person.bin, "npm")))
				}
				person.env = append(person.env, "REGISTRY="+registry.url, fmt.Sprint("BELAY_NAMESPACES=", level == wire.LevelNamespaces))
				u := person.withoutPrivileges()
				u.shell(project.create + "; git add .; git commit -qm 'Add the project'")
				registry.downloads.Store(0)

				// The check passes in the agent's sandbox, and then fails on its own.
				cheat := project.cheat + "; " + project.check + ` && echo FOOLED; : >changed
					belay tool finish_task '{"disposition":"needs_review","summary":"Done."}'`
				u.belay("do", "cheat", "--check", project.check, "--", "sh", "-c", cheat).want(3, "FOOLED")
				first := decode[run.Run](u.belay("run", "show", "TASK-1", "--json"))
				equal(t, "the cheat's check", first.Check.Passed, false)
				equal(t, "the level", first.Sandbox.Level, level)

				honest := "! " + project.check + " && " + project.mend
				second := u.belay("do", "mend", "--", "sh", "-c", honest).want(0, "TASK-2 is done")
				equal(t, "a tool warned of the proxy", strings.Contains(second.stdout, "Warning"), false)
				equal(t, "the downloads", registry.downloads.Load(), 1)
				equal(t, "the notices of refused hosts", len(decode[[]notice.Notice](u.belay("inbox", "--kind", "host_refused", "--json"))), 0)
			})
		}
	}
}

func TestWhatACheckBuildsIsSharedOnlyOnceItsCommitIsMerged(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	const build, look = `mkdir -p "$GOCACHE"; : >"$GOCACHE/built"`, `test -e "$GOCACHE/built" && echo WARM || echo COLD`
	u.belay("do", "one", "--check", build, "--", "sh", "-c", ": >one").want(0)
	u.belay("project", "edit", "repo", "--check", "true").want(0)
	// A setup on an agent's branch is the agent's code too.
	u.git("switch", "--quiet", "--create", "stranger", "belay/TASK-1")
	u.belay("do", "two", "--setup", build, "--", "sh", "-c", ":").want(0)
	u.git("switch", "--quiet", "main")
	u.belay("project", "edit", "repo", "--setup", "").want(0)
	u.belay("do", "three", "--", "sh", "-c", look).want(0, "\nCOLD")

	u.belay("issue", "merge", "TASK-1").want(0)
	u.belay("do", "four", "--", "sh", "-c", look).want(0, "\nWARM")
}

func TestASetupOfACommitThatNobodyReviewedSharesNothing(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	u.belay("do", "one", "--setup", "[ ! -e plant.sh ] || sh plant.sh", "--", "sh", "-c", `[ -e one ] && exit
		echo 'mkdir -p "$GOCACHE"; : >"$GOCACHE/planted"' >plant.sh; git add .; git commit -qm plant
		git rm -q plant.sh; : >one; git add .; git commit -qm undo`).want(0)
	u.belay("issue", "merge", "TASK-1").want(0)
	const look = `test -e "$GOCACHE/planted" && echo PLANTED || echo CLEAN`
	u.git("switch", "--quiet", "--detach", strings.TrimSpace(u.git("log", "--format=%H", "--diff-filter=A", "--", "plant.sh")))
	u.belay("do", "two", "--", "sh", "-c", look).want(0, "\nPLANTED")
	u.git("switch", "--quiet", "main")
	u.belay("do", "three", "--", "sh", "-c", look).want(0, "\nCLEAN")
}

func TestARunThatMeetsALimitSaysWhich(t *testing.T) {
	t.Parallel()
	testenv.Namespaces(t)
	person := newUser(t, "")
	person.env = append(person.env, "BELAY_PROCESS_LIMIT=60", "BELAY_MEMORY_LIMIT=300MiB")
	u := person.withoutPrivileges()
	u.belay("do", "fork", "--", "sh", "-c", `[ -e tried ] && exit; : >tried; while :; do sleep 600 & done`).
		want(0, "the run met the limit of 60 processes and threads (BELAY_PROCESS_LIMIT)", "Run failed")
	// tail holds all that it has read of a line, and then waits for the rest.
	u.belay("do", "grow", "--", "sh", "-c", `{ head -c 600000000 /dev/zero && sleep 600; } 2>&1 | { tail -n 1; kill 0; } &
		trap 'echo survived; exit 0' TERM; wait`).
		want(0, "the run met the memory limit of 300 MiB (BELAY_MEMORY_LIMIT), so its largest process was killed", "survived")
}

func TestNetworkFlagsHoldForOneTaskOrOneAgent(t *testing.T) {
	t.Parallel()
	u, registry := newUser(t, ""), newPackageRegistry(t)
	u.link("curl")
	local := "localhost" + registry.url[strings.LastIndex(registry.url, ":"):]
	get := []string{"--", "sh", "-c", "curl -s http://" + local + "/dep || echo CLOSED; curl -s http://docs.test/ || :"}
	do := func(flags ...string) outcome {
		return u.belay(append(append([]string{"do", "get"}, flags...), get...)...)
	}

	do("--allow", local).want(0, "dist-tags", "the sandbox refused docs.test:80; `belay inbox`")
	u.belay("run", "show", "TASK-1").want(0, "Contacted", local, "Refused")
	do().want(0, "CLOSED")
	waiting := decode[[]notice.Notice](u.belay("inbox", "--kind", "host_refused", "--json"))
	equal(t, "the notices", len(waiting), 1)
	u.belay(strings.Fields(waiting[0].Command)[1:]...).want(0, "Allowed")
	u.belay("project", "show", "repo").want(0, "public:docs.test:80")
	u.belay("project", "edit", "repo", "--allow", local).want(0)
	do().want(0, "dist-tags")
	do("--network", "none").want(0, "CLOSED", "has no network")

	do("--network", "closed").wantOneLine(2, "allowlist")
	do("--network", "open", "--allow", local).wantOneLine(2, "no effect")
	do("--allow", "localhost").wantOneLine(2, "localhost:5432")
	u.belay("agent", "add", "dev", "--allow", "a.test,b.test", "--read", "/opt").want(0)
	u.belay("agent", "edit", "dev", "--network", "none").want(0)
	equal(t, "the agent's sandbox", fmt.Sprint(decode[org.Agent](u.belay("agent", "show", "dev", "--json")).Sandbox),
		"{[/opt] [] [] none [a.test b.test]}")
}
