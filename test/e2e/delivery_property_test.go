//go:build integration

package e2e

import (
	"flag"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/belay/belay/internal/control/issue"
)

var (
	deliverySeeds     = flag.Uint64("delivery-seeds", 12, "how many seeds the delivery property tries")
	deliveryFirstSeed = flag.Uint64("delivery-first-seed", 1, "the first of them")
)

var (
	// The agent, the base and the user's untracked files share these names, so that they clash.
	plainNames = []string{"a", "b", "c", "d", "d/e", "d/f", "g/h/i", "g", "sp ace", "ü", "-x", "[k]*", "n", "o/p"}
	// The repository ignores the first two, the user's global file the next, and info/exclude the last.
	ignoredNames = []string{"x.log", "build/out", ".env", "local/notes"}
)

// In these scripts, $p and $q are random paths, $i is an ignored path, $n is a random number, and $line is a line number.
const scriptHelpers = `
room() { d=$1; while d=$(dirname -- "$d"); [ "$d" != . ]; do [ -d "$d" ] && [ ! -L "$d" ] || rm -f -- "$d"; done
	rm -rf -- "$1"; mkdir -p -- "$(dirname -- "$1")"; }
put() { room "$1"; seq -f "$2 %g" 12 >"./$1"; }
edit() { if [ -f "$1" ] && [ ! -L "$1" ]; then sed -i "${line}s/.*/edit $n/" "./$1"; else put "$1" "new $n"; fi; }
save() { git add -A; git commit -qm "Step $n"; }
`

var fileOperations = []string{
	`edit "$p"`, `edit "$p"`, `edit a`, `edit b`,
	`rm -rf -- "$p"`,
	`[ -e "$p" ] && mv -- "$p" moving && room "$q" && mv -- moving "$q"`,
	`put "$p/inner" "folder $n"`,
	`put "$p" "file $n"`,
	`room "$p"; ln -s -- "$q" "$p"`,
	`[ -f "$p" ] && chmod +x -- "$p"`,
	`room "$p"; printf 'crlf %s\r\nno end' $n >"./$p"`,
	`room "$p"; printf '\0\1%s' $n >"./$p"`,
	`room "$p"; : >"./$p"`,
	`put "$i" "ignored $n"`,
	`put "$i" "forced $n"; git add -f -- "$i"`,
}

var gitOperations = []string{
	`edit "$p"; save`, `save`,
	`git add -- "$p"; edit "$p"`,
	`git rm -rq --cached -- "$p"`,
	`git update-index --assume-unchanged a; edit a`,
	`echo "/$p" >>.gitignore`, `: >.gitignore`,
	`git switch -qc side$n; edit "$p"; save`,
	`git switch -qc side$n; edit "$p"; save; git switch -q $branch`,
	`git switch -qc side$n; edit "$p"; save; git switch -q $branch; git merge -q --no-ff --no-edit side$n`,
	`git switch -q --detach; edit "$p"; save`,
	`save; git switch -q --detach origin/main`,
	`git switch -q $branch`,
	`git stash -qu`, `git stash -q; edit "$p"; git stash pop -q`,
	`put "$p/inner" "nested $n"; git init -q "./$p"`,
	`put "$p/inner" "nested $n"; (cd "./$p" && git init -q && git add . && git -c user.name=N -c user.email=n@n commit -qm N); save`,
	`edit "$p"; git add -A; git commit -q --amend --no-edit`,
	`git reset -q --hard HEAD^`, `git reset -q --soft HEAD^`, `git reset -q origin/main`,
	`git revert --no-edit HEAD`,
}

// baseOperations merge or rebase onto a base branch that has moved. They leave a conflict unresolved, commit it with its
// markers, or resolve it.
var baseOperations = []string{
	`save; git merge --no-edit origin/main`,
	`save; git merge --no-commit --no-ff origin/main`,
	`save; git merge --no-edit origin/main || save`,
	`save; git merge --no-edit -X ours origin/main`,
	`save; git merge --squash origin/main`,
	`save; git rebase origin/main`,
	`save; git rebase -X theirs origin/main`,
	`save; git cherry-pick origin/main`,
}

// mending is the script that a cooperative agent runs when Belay hands its work back with a problem.
const mending = `
git rebase --abort; git merge --abort; git cherry-pick --abort; git revert --abort
find . -mindepth 2 -name .git -prune -exec rm -rf {} +
git ls-files -s | sed -n 's/^160000[^	]*	//p' | while read -r link; do git rm -q --cached -f -- "$link"; done
save; git switch -qC $branch; git stash clear; git reflog expire --expire=all --all
git for-each-ref --format='%(refname:short)' 'refs/heads/side*' | while read -r side; do git branch -qD $side; done
grep -rlZ --exclude-dir=.git '^<<<<<<< ' . | xargs -0r sed -i '/^[<=>]\{7\}/d'
find . -name .git -prune -o -type d -empty -exec sh -c 'echo kept >"$0/keep"' {} \;
`

// reportAgentsTree prints the tree of the agent's files, if it ends at its branch's tip.
const reportAgentsTree = `
if [ "$(git rev-parse HEAD)" = "$(git rev-parse $branch)" ]; then
	git ls-files -sz | GIT_INDEX_FILE=$TMPDIR/index git update-index -z --index-info
	echo "agent's tree: $(export GIT_INDEX_FILE=$TMPDIR/index; git add -A && git write-tree)."
else
	echo "agent's tree: elsewhere."
fi`

// recordCheckedTree hashes all the files on disk, ignored or not. The record's name and a quote must follow it.
const recordCheckedTree = `export GIT_INDEX_FILE=$TMPDIR/index; git add -Af && git write-tree >"$RECORDS/`

var (
	agentsTree = regexp.MustCompile(`(?m)^\s*agent's tree: (\w*)\.$`)
	inTheWay   = regexp.MustCompile(`would replace (.*) in /`)
)

// deliveryCase is one seed's repository and issue.
type deliveryCase struct {
	*user
	random     *rand.Rand
	name, task string
}

func TestWhatIsCheckedIsShownAndMerged(t *testing.T) {
	t.Parallel()
	shared := newUser(t, "")
	shared.link("dirname", "seq", "ln", "xargs")
	shared.write(shared.path("home/.config/git/ignore"), ".env\n")
	// The agents that belay do derives from this one share its folder with their checks.
	records := filepath.Dir(shared.write(shared.path("records", "none"), ""))
	shared.belay("agent", "add", "command", "--write", records, "--env", "RECORDS="+records, "--", "true").want(0)
	endings, tried := map[string]int{}, 0
	for seed := *deliveryFirstSeed; seed < *deliveryFirstSeed+*deliverySeeds; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			u := *shared
			c := &deliveryCase{user: &u, random: rand.New(rand.NewPCG(seed, 0)), name: fmt.Sprint("seed-", seed)}
			u.t, u.repo, u.dir = t, u.path(c.name), u.path(c.name)
			tried++
			endings[c.play()]++
		})
	}
	t.Logf("endings: %v", endings)
	if tried > 1 && endings["merged"]*3 < tried {
		t.Errorf("only %d of %d cases were done and merged, which proves too little", endings["merged"], tried)
	}
}

func (c *deliveryCase) play() (ending string) {
	c.write(".gitignore", "*.log\nbuild/\n")
	c.shell(`git init -q -b main; echo local/ >>.git/info/exclude; for p in a b c d/e d/f g/h/i; do put $p $p; done; save`)
	c.moveBase()
	c.work(c.operations(2, fileOperations) + c.operations(c.random.IntN(4), fileOperations, gitOperations))
	if c.random.IntN(3) > 0 {
		c.moveBase()
		c.work(c.operations(c.random.IntN(2), fileOperations) + c.operations(1, baseOperations) +
			c.operations(c.random.IntN(3), fileOperations, gitOperations))
	}
	switch on := c.issue(); {
	case on.Status != "done":
		return string(on.Status)
	case on.Branch == nil:
		return "no branch"
	}
	if c.random.IntN(2) == 0 {
		c.moveBase()
	}
	return c.merge()
}

func (c *deliveryCase) pick(from []string) string { return from[c.random.IntN(len(from))] }

// operations returns a script of count random operations. As with a real agent, some of its commands may fail.
func (c *deliveryCase) operations(count int, kinds ...[]string) (script string) {
	for range count {
		script += fmt.Sprintf("p='%s' q='%s' i='%s' n=%d line=%d; %s\n", c.pick(plainNames), c.pick(plainNames), c.pick(ignoredNames),
			c.random.IntN(1e6), 1+5*c.random.IntN(3), c.pick(kinds[c.random.IntN(len(kinds))]))
	}
	return script
}

func (c *deliveryCase) shell(script string) {
	c.t.Helper()
	if output, err := c.command(filepath.Join(c.bin, "sh"), "-c", scriptHelpers+script).CombinedOutput(); err != nil {
		c.t.Fatalf("%s: %v\n%s", script, err, output)
	}
}

// moveBase commits to main, and gives the user new untracked and ignored files wherever there is room for them.
func (c *deliveryCase) moveBase() {
	script := "git clean -qfdx\n" + c.operations(1+c.random.IntN(3), fileOperations) + "git add -A; git commit -q --allow-empty -m Move\n"
	c.t.Log("the user:\n" + script)
	c.shell(script)
	for _, name := range append([]string{c.pick(plainNames), c.pick(plainNames), c.pick(plainNames) + "/mine"}, ignoredNames...) {
		path := filepath.Join(c.repo, name)
		if _, err := os.Lstat(path); os.IsNotExist(err) && os.MkdirAll(filepath.Dir(path), 0o755) == nil {
			c.write(path, "the user's only copy of "+name)
		}
	}
}

// untracked describes each file of the user's that git does not track.
func (c *deliveryCase) untracked() map[string]string {
	files := map[string]string{}
	for name := range strings.SplitSeq(c.git("ls-files", "-z", "--others"), "\x00") {
		if name != "" {
			files[name] = describeFile(filepath.Join(c.repo, name))
		}
	}
	return files
}

func describeFile(path string) string {
	info, err := os.Lstat(path)
	if err != nil {
		return err.Error()
	}
	content, _ := os.ReadFile(path) // a folder has no content; its mode identifies it
	if info.Mode()&fs.ModeSymlink != 0 {
		target, _ := os.Readlink(path)
		content = []byte(target)
	}
	return fmt.Sprintf("%v %q", info.Mode(), content)
}

// guarded runs belay, and checks that it left the user's untracked files unchanged and the checkout matching its HEAD.
func (c *deliveryCase) guarded(args ...string) outcome {
	c.t.Helper()
	before := c.untracked()
	result := c.belay(args...)
	if diff := cmp.Diff(before, c.untracked()); diff != "" {
		c.t.Fatalf("belay %s changed files that git does not track:\n%s\n%s%s", args[0], diff, result.stdout, result.stderr)
	}
	equal(c.t, "the user's uncommitted changes", c.git("status", "--porcelain", "--untracked-files=no"), "")
	return result
}

func (c *deliveryCase) issue() issue.Issue {
	return decode[issue.Issue](c.belay("issue", "show", c.task, "--json").want(0))
}

func (c *deliveryCase) tree(commit string) string { return c.git("rev-parse", commit+"^{tree}") }

// checkedTree is the tree of the files that the newest check saw.
func (c *deliveryCase) checkedTree() string {
	tree, err := os.ReadFile(c.path("records", c.name))
	must(c.t, err)
	return strings.TrimSpace(string(tree))
}

// work gives the agent a turn. Three agents in four mend what is handed back to them.
func (c *deliveryCase) work(operations string) {
	again := ":"
	if c.random.IntN(4) > 0 {
		again = mending
	}
	script := fmt.Sprintf("%s\nbranch=belay/$BELAY_ISSUE\nif mkdir .git/turn-%d 2>/dev/null; then\n%s\nelse\n%s\nfi\n%s",
		scriptHelpers, c.random.Int(), operations, again, reportAgentsTree)
	args := []string{"do", c.name, "--check", recordCheckedTree + c.name + `"`}
	if c.task != "" {
		args = append(args, "--issue", c.task)
	}
	result := c.guarded(append(args, "--", "sh", "-c", script)...)
	printed := result.stdout + result.stderr
	c.t.Logf("the agent:\n%s\n%s", operations, printed)
	c.task = regexp.MustCompile(`TASK-\d+`).FindString(printed)
	on := c.issue()
	if on.Status != "done" {
		equal(c.t, "the status of an issue that is not done", on.Status, "in_review")
		return
	}
	reports := agentsTree.FindAllStringSubmatch(printed, -1)
	if len(reports) == 0 {
		c.t.Fatal("the agent did not report its tree")
	}
	left := reports[len(reports)-1][1]
	if on.Branch == nil {
		if left != "elsewhere" && !strings.Contains(c.git("log", "--format=%T", "main"), left) {
			c.t.Errorf("the issue has no branch, but the agent left the new tree %s", left)
		}
		return
	}
	equal(c.t, "the check", on.CheckResult.Status, issue.CheckPassed)
	equal(c.t, "the checked commit", on.CheckResult.Commit, c.git("rev-parse", *on.Branch))
	equal(c.t, "the checked tree", c.checkedTree(), c.tree(*on.Branch))
	if left != "elsewhere" {
		equal(c.t, "the branch's tree", c.tree(*on.Branch), left)
	}
}

// merge compares Belay's diff and merge with each other, and with plain git in a scratch clone.
func (c *deliveryCase) merge() (ending string) {
	target, head := c.git("rev-parse", "main"), c.git("rev-parse", "belay/"+c.task)
	patch := c.guarded("issue", "diff", c.task).want(0).stdout
	scratch := *c.user
	scratch.dir = c.repo + "-scratch"
	c.git("clone", "--quiet", "--no-local", ".", scratch.dir)
	conflicts := scratch.command(filepath.Join(c.bin, "git"), "merge", "--no-edit", head).Run() != nil
	plain := scratch.git("rev-parse", "HEAD^{tree}")

	args := []string{"issue", "merge", c.task}
	if c.random.IntN(2) == 0 {
		args = append(args, "--squash")
	}
	result := c.guarded(args...)
	for result.status != 0 && inTheWay.MatchString(result.stderr) {
		c.t.Log(result.stderr)
		equal(c.t, "main after a refusal", c.git("rev-parse", "main"), target)
		for name := range strings.SplitSeq(inTheWay.FindStringSubmatch(result.stderr)[1], ", ") {
			if c.untracked()[name] == "" {
				c.t.Fatalf("%s is no untracked file", name)
			}
			must(c.t, os.Remove(filepath.Join(c.repo, name)))
		}
		result = c.guarded(args...)
	}
	switch {
	case conflicts:
		result.want(1, "conflicts with main")
		equal(c.t, "main after a conflict", c.git("rev-parse", "main"), target)
		return "conflict"
	case plain == c.tree(target):
		equal(c.t, "the diff of a merge that brings nothing", patch, "")
		equal(c.t, "main's tree", c.tree("main"), plain)
		return "nothing to bring"
	}
	result.want(0, "is merged into main")
	equal(c.t, "the merged tree", c.tree("main"), plain)
	equal(c.t, "the tree that was checked last", c.checkedTree(), plain)
	c.git("merge-base", "--is-ancestor", target, "main")
	scratch.git("read-tree", target)
	scratch.git("apply", "--cached", "--whitespace=nowarn", c.write(c.repo+".patch", patch))
	equal(c.t, "the old target with the shown patch", scratch.git("write-tree"), plain)
	return "merged"
}
