//go:build integration

package e2e

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/testenv/scripted"
)

const top = "../.."

func readPage(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	return string(text)
}

var (
	codeBlock = regexp.MustCompile("(?s)```(\\w*)\n(.*?)```")
	codeSpan  = regexp.MustCompile("`[^`\n]*`")
	link      = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading   = regexp.MustCompile(`(?m)^#+ (.*)`)
	notInSlug = regexp.MustCompile(`[^\pL\pN _-]`)
)

func TestTheQuickStartWorksAsWritten(t *testing.T) {
	t.Parallel()
	_, start, _ := strings.Cut(readPage(t, top+"/README.md"), "\n## Start\n")
	start, _, _ = strings.Cut(start, "\n## ")
	var script string
	for _, block := range codeBlock.FindAllStringSubmatch(start, -1) {
		script += block[2]
	}

	u := newUser(t, "")
	u.installCodex()
	u.commit("test.sh", "grep -q 42 answer.txt\n")
	must(t, os.Mkdir(u.path("home", "src"), 0o755))
	must(t, os.Symlink(u.repo, u.path("home", "src", "your-project")))

	// The go command keeps this machine's caches and settings, and installs into the user's PATH.
	install, rest, _ := strings.Cut(script, "\n")
	build := exec.Command("sh", "-ec", install)
	build.Dir, build.Env = top, append(os.Environ(), "GOBIN="+u.bin)
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", install, err, output)
	}

	// Codex is real, and its usual agent talks to a scripted model.
	finish := scripted.CallTool("finish_task", `{"disposition":"done","summary":"Done."}`)
	model := scripted.Start(t,
		scripted.Shell("echo 42 > answer.txt"), finish, scripted.Say("Finished."),
		scripted.Shell("echo covered > empty.txt"), finish, scripted.Say("Finished."),
	)
	u.belayWithInput("sk-invented-0123456789abcdef", "secret", "add", "MODEL_KEY").want(0)
	u.belay("agent", "add", "codex", "--provider", "codex", "--model", "mock-model",
		"--base-url", model.BaseURL(), "--secret", "OPENAI_API_KEY=MODEL_KEY").want(0)

	output, err := u.command(filepath.Join(u.bin, "sh"), "-exc", rest).CombinedOutput()
	if err != nil || !strings.Contains(string(output), "DEMO-1 is done") || !strings.Contains(string(output), "+42") {
		t.Fatalf("%v\n%s", err, output)
	}
	equal(t, "the task's work", u.git("show", "main:answer.txt"), "42")
	equal(t, "the follow-up's work", u.git("show", "main:empty.txt"), "covered")
}

// anchorsOf names a page's headings as GitHub does.
func anchorsOf(page string) (anchors []string) {
	for _, found := range heading.FindAllStringSubmatch(codeBlock.ReplaceAllString(page, ""), -1) {
		anchors = append(anchors, strings.ReplaceAll(notInSlug.ReplaceAllString(strings.ToLower(found[1]), ""), " ", "-"))
	}
	return anchors
}

// manualPages lists the Markdown files in docs and its subfolders.
func manualPages(t *testing.T) (pages []string) {
	t.Helper()
	must(t, filepath.WalkDir(top+"/docs", func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, ".md") {
			pages = append(pages, path)
		}
		return err
	}))
	return pages
}

func TestTheManualsIndexListsEachPage(t *testing.T) {
	index := readPage(t, top+"/docs/README.md")
	for _, page := range manualPages(t) {
		if name := strings.TrimPrefix(page, top+"/docs/"); name != "README.md" && !strings.Contains(index, "]("+name+")") {
			t.Errorf("docs/README.md does not list %s", name)
		}
	}
}

func TestTheManualsLinksResolve(t *testing.T) {
	topPages, err := filepath.Glob(top + "/*.md")
	must(t, err)
	for _, page := range append(manualPages(t), topPages...) {
		prose := codeSpan.ReplaceAllString(codeBlock.ReplaceAllString(readPage(t, page), ""), "")
		for _, found := range link.FindAllStringSubmatch(prose, -1) {
			if strings.Contains(found[1], "://") {
				continue
			}
			file, anchor, _ := strings.Cut(found[1], "#")
			target := page
			if file != "" {
				target = filepath.Join(filepath.Dir(page), file)
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s links to %s, which is missing", page, found[1])
			} else if anchor != "" && !slices.Contains(anchorsOf(readPage(t, target)), anchor) {
				t.Errorf("%s links to %s, which has no such heading", page, found[1])
			}
		}
	}
}

func TestTheArchitecturePageHasALineForEachPackage(t *testing.T) {
	t.Parallel()
	var listed, found []string
	for _, row := range regexp.MustCompile("(?m)^\\| `([a-z/]+)` \\|").
		FindAllStringSubmatch(readPage(t, top+"/docs/internals/architecture.md"), -1) {
		listed = append(listed, row[1])
	}
	must(t, fs.WalkDir(os.DirFS(top+"/internal"), ".", func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, ".go") && !strings.Contains(path, "testdata") {
			found = append(found, filepath.Dir(path))
		}
		return err
	}))
	slices.Sort(listed)
	slices.Sort(found)
	equal(t, "the packages", strings.Join(listed, "\n"), strings.Join(slices.Compact(found), "\n"))
}
