//go:build integration

package e2e

import (
	"bytes"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/testenv"
	"github.com/belay/belay/internal/testenv/scripted"
)

// ordinaryUser runs every program without privileges, even if the tests run as root.
type ordinaryUser struct {
	*user
	credential *syscall.Credential
}

// withoutPrivileges hands the user's folders to an unprivileged uid, once the test has written its files there.
func (u *user) withoutPrivileges() ordinaryUser {
	const nobody = 65534
	o := ordinaryUser{user: u}
	program, err := os.ReadFile(binary)
	must(u.t, err)
	u.write(filepath.Join(u.bin, "belay"), string(program))
	if os.Geteuid() == 0 {
		o.credential = &syscall.Credential{Uid: nobody, Gid: nobody}
		must(u.t, os.Chmod(filepath.Dir(u.root), 0o755))
		must(u.t, filepath.WalkDir(u.root, func(path string, _ fs.DirEntry, err error) error {
			if err != nil {
				return err
			}
			return os.Lchown(path, nobody, nobody)
		}))
	}
	u.t.Cleanup(func() { o.belay("stop").want(0) })
	return o
}

func (o ordinaryUser) run(program string, args ...string) outcome {
	o.t.Helper()
	var stdout, stderr bytes.Buffer
	command := o.command(filepath.Join(o.bin, program), args...)
	command.Stdout, command.Stderr, command.SysProcAttr = &stdout, &stderr, &syscall.SysProcAttr{Credential: o.credential}
	if err := command.Run(); command.ProcessState == nil {
		o.t.Fatal(err)
	}
	return outcome{t: o.t, args: args, stdout: stdout.String(), stderr: stderr.String(), status: command.ProcessState.ExitCode()}
}

func (o ordinaryUser) belay(args ...string) outcome {
	o.t.Helper()
	return o.run("belay", args...)
}

func (o ordinaryUser) shell(script string) string {
	o.t.Helper()
	return strings.TrimSpace(o.run("sh", "-ec", script).want(0).stdout)
}

// link puts programs of this machine on the user's PATH.
func (u *user) link(programs ...string) {
	u.t.Helper()
	for _, name := range programs {
		must(u.t, os.Symlink(testenv.Program(u.t, name), filepath.Join(u.bin, name)))
	}
}

// installForAnyone puts a program on the user's PATH. Its installation is copied if it lies where only root can go.
func (u *user) installForAnyone(program, installation string) {
	u.t.Helper()
	name := filepath.Base(program)
	for dir := installation; os.Geteuid() == 0 && dir != "/"; dir = filepath.Dir(dir) {
		if info, err := os.Stat(dir); err != nil || info.Mode()&0o001 == 0 {
			copied := u.path("tools", name)
			must(u.t, exec.Command("cp", "-RP", installation, copied).Run())
			program = copied + strings.TrimPrefix(program, installation)
			break
		}
	}
	must(u.t, os.Symlink(program, filepath.Join(u.bin, name)))
}

// pnpmProject has a test that needs a dependency, the submodule and an LFS file, and fails until sum.js is mended.
var pnpmProject = map[string]string{
	"package.json": `{
  "name": "shop", "version": "1.0.0", "private": true,
  "scripts": {"prepare": "git config core.hooksPath hooks", "test": "node test.js"},
  "devDependencies": {"expect-equal": "file:vendor/expect-equal.tgz"}
}
`,
	"sum.js": "module.exports = (a, b) => a - b\n",
	"test.js": `const fs = require('fs'), expect = require('expect-equal')
expect(fs.readFileSync('shared/rates.txt', 'utf8'), 'from the submodule\n')
expect(fs.readFileSync('logo.bin', 'utf8'), 'from LFS\n')
console.log('submodule and LFS file read, root: ' + (process.getuid() === 0))
expect(require('./sum')(2, 3), 5)
expect(fs.readFileSync('chart.bin', 'utf8'), 'a new chart\n')
console.log('the test passes')
`,
	"logo.bin":       "from LFS\n",
	".gitattributes": "*.bin filter=lfs diff=lfs merge=lfs -text\n",
	// As a formatter would, with a tool that only the setup provides.
	"hooks/pre-commit": "#!/bin/sh -e\nnode -e \"require('expect-equal')\"\necho '// formatted by the hook' >>sum.js\ngit add sum.js\n",

	"../package/package.json": `{"name": "expect-equal", "version": "1.0.0"}`,
	"../package/index.js":     "module.exports = (got, want) => { if (got !== want) throw new Error(`got ${got}, want ${want}`) }\n",
	"../rates/rates.txt":      "from the submodule\n",
}

func TestCodexMendsAPnpmProjectWithASubmoduleLFSAndAHook(t *testing.T) {
	t.Parallel()
	person := newUser(t, "")
	codex, node, pnpm := testenv.Codex(t), testenv.Node(t), testenv.PNPM(t)
	person.installForAnyone(codex, filepath.Dir(filepath.Dir(codex)))
	person.installForAnyone(node, filepath.Dir(filepath.Dir(node)))
	person.installForAnyone(pnpm, filepath.Dir(pnpm))
	// git's own shell scripts need the last three programs.
	person.link("git-lfs", "tar", "gzip", "basename", "dirname", "uname")
	// The author is to come from git's settings.
	person.env = slices.DeleteFunc(person.env, func(entry string) bool { return strings.HasPrefix(entry, "GIT_") })
	person.env = append(person.env, "OPENAI_API_KEY=sk-invented-key")
	for name, text := range pnpmProject {
		person.write(name, text)
	}
	u := person.withoutPrivileges()
	// No rule ignores node_modules, here or in the user's settings.
	u.shell(`git config --global user.name "Ada Example"; git config --global user.email ada@example.com; git lfs install --skip-repo
		(cd ../rates; git init -q -b main; git add .; git commit -qm "Add the rates")
		git -c protocol.file.allow=always submodule -q add ../rates shared
		mkdir vendor; tar -czf vendor/expect-equal.tgz -C .. package
		pnpm install --lockfile-only --offline --ignore-scripts; rm -rf node_modules
		git add .; git commit -qm "Add the shop"`)
	start := u.shell("git rev-parse main")
	m := scripted.Start(t,
		scripted.Shell("pnpm test"),
		// Hashing an LFS file makes Git LFS install its own hooks into hooks/. Those must not be delivered.
		scripted.Shell(`echo 'module.exports = (a, b) => a + b' >sum.js; echo 'a new chart' >chart.bin
			git hash-object chart.bin && test -f hooks/post-commit && pnpm test`),
		scripted.CallTool("finish_task", `{"disposition":"done","summary":"Add where sum subtracted"}`),
		scripted.Say("It passes."),
	)

	u.belay("do", "fix the failing test", "--check", "pnpm test", "--base-url", m.BaseURL(), "--model", "mock-model").
		want(0, "pnpm install --frozen-lockfile", "TASK-1 is done")

	const sawAll = "submodule and LFS file read, root: false"
	requests := m.Requests()
	wantText(t, "the first prompt", requests[0].Text(), "pnpm test")
	wantText(t, "the agent's first test", requests[1].LastOutput(), sawAll, "got -1, want 5")
	wantText(t, "the agent's second test", requests[2].LastOutput(), sawAll, "the test passes")
	_, checked, _ := strings.Cut(u.belay("run", "logs", "TASK-1").want(0).stdout, "checking a clean checkout")
	wantText(t, "the check", checked, sawAll, "the test passes")
	result := decode[issue.Issue](u.belay("issue", "show", "TASK-1", "--json")).CheckResult
	equal(t, "the check", result.Status, issue.CheckPassed)
	equal(t, "the checked commit", result.Commit, u.shell("git rev-parse belay/TASK-1"))

	oid := manifest.Digest([]byte("a new chart\n"))
	u.belay("issue", "diff", "TASK-1").
		want(0, "Check passed", "+module.exports = (a, b) => a + b\n+// formatted by the hook\n", "+oid sha256:"+oid)
	u.belay("issue", "merge", "TASK-1", "--squash").want(0, "TASK-1 is merged into main")

	equal(t, "the squash's parents", u.shell("git log -1 --format=%P"), start)
	equal(t, "the merged tree", u.shell("git rev-parse main^{tree}"), u.shell("git rev-parse "+result.Commit+"^{tree}"))
	equal(t, "the changed files", u.shell("git diff --name-only main^ main"), "chart.bin\nsum.js")
	equal(t, "the author", u.shell("git log -1 --format='%an <%ae>'"), "Ada Example <ada@example.com>")
	equal(t, "the subject", u.shell("git log -1 --format=%s"), "Add where sum subtracted")
	wantText(t, "the co-author", u.shell("git log -1 --format='%(trailers:key=Co-authored-by)'"), "codex", " <agent@belay.invalid>")
	wantText(t, "the new LFS file's blob", u.shell("git cat-file blob main:chart.bin"), "oid sha256:"+oid)
	equal(t, "the new LFS file", u.shell("cat chart.bin"), "a new chart")
	equal(t, "the user's status", u.shell("git status --porcelain --ignored"), "")
	equal(t, "the user's hooks", u.shell("git config --default none core.hooksPath"), "none")
	merged := decode[issue.Issue](u.belay("issue", "show", "TASK-1", "--json")).Merged
	if merged == nil || merged.Commit != u.shell("git rev-parse main") || merged.Into != "main" {
		t.Errorf("the issue's merge is %+v", merged)
	}
}

func wantText(t *testing.T, what, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("%s lacks %q:\n%s", what, part, got)
		}
	}
}
