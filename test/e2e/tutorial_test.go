//go:build integration

package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// tutorialStep is an sh block of the tutorial, and the text block that follows it, if there is one.
type tutorialStep struct{ commands, output string }

// tutorialSteps reads the tutorial up to the section that needs a model's key.
func tutorialSteps(t *testing.T) (steps []tutorialStep) {
	t.Helper()
	page, _, found := strings.Cut(readPage(t, top+"/docs/tutorial.md"), "\n## Use a real agent\n")
	if !found {
		t.Fatal("the tutorial has no section on a real agent")
	}
	for _, block := range codeBlock.FindAllStringSubmatch(page, -1) {
		switch language, text := block[1], block[2]; {
		case language == "sh":
			steps = append(steps, tutorialStep{commands: text})
		case language == "text" && len(steps) > 0 && steps[len(steps)-1].output == "":
			steps[len(steps)-1].output = text
		default:
			t.Fatalf("this block is neither commands nor their output:\n%s", block[0])
		}
	}
	return steps
}

var (
	hexID = regexp.MustCompile(`\b[0-9a-f]{6,}\b`)
	// machineLines are printed only where the kernel enforces a part of the sandbox, or the machine is slow. No page shows them.
	machineLines = regexp.MustCompile(`(?m)^(Belay cannot confine files|Sandbox: level|Waiting for ).*\n`)
)

// outputPattern matches the whole output that a page shows. Ids may differ, and a line with only "…" stands for any lines.
func outputPattern(shown string) *regexp.Regexp {
	pattern := hexID.ReplaceAllString(regexp.QuoteMeta(shown), "[0-9a-f]+")
	return regexp.MustCompile("^" + strings.ReplaceAll(pattern, "…\n", `(?:.*\n)*`) + "$")
}

func TestTheTutorialEndsInAMergedChange(t *testing.T) {
	t.Parallel()
	steps := tutorialSteps(t)
	u := newUser(t, "")
	u.dir = u.path("home")

	// The built binary stands in for the first step, which TestTheQuickStartWorksAsWritten runs.
	equal(t, "the first step", steps[0].commands, "go install ./cmd/belay\n")
	must(t, os.Symlink(binary, filepath.Join(u.bin, "belay")))
	steps = steps[1:]

	// One shell runs all the steps, as the reader's does.
	const separator = "== end of step =="
	var script strings.Builder
	for _, step := range steps {
		script.WriteString(step.commands + "echo '" + separator + "'\n")
	}
	output, err := u.command(filepath.Join(u.bin, "sh"), "-ec", script.String()).CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	printed := strings.Split(string(output), separator+"\n")
	for i, step := range steps {
		got := machineLines.ReplaceAllString(printed[i], "")
		if step.output != "" && !outputPattern(step.output).MatchString(got) {
			t.Errorf("%sprinted:\n%s\nbut the tutorial shows:\n%s", step.commands, got, step.output)
		}
	}

	u.dir = u.path("home", "greeter")
	equal(t, "the greeting on main", u.git("show", "main:greeting.txt"), "Hello, world")
	equal(t, "uncommitted changes", u.git("status", "--porcelain"), "")
	issue := decode[struct{ Merged struct{ Commit string } }](u.belay("issue", "show", "TASK-1", "--json").want(0))
	equal(t, "the issue's merge commit", issue.Merged.Commit, u.git("rev-parse", "main"))
}
