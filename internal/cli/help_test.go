package cli

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func newRoot() *cobra.Command { return (&app{}).rootCommand() }

var shellWord = regexp.MustCompile(`(?:"[^"]*"|'[^']*'|[^\s"'])+`)

// argumentsIn returns the arguments that a line of shell passes to belay.
func argumentsIn(line string) (args []string) {
	words := shellWord.FindAllString(line, -1)
	for _, word := range words[slices.Index(words, "belay")+1:] {
		if strings.ContainsAny(word[:1], "<>|#&") {
			break
		}
		args = append(args, strings.Trim(word, `"'`))
	}
	return args
}

// parse parses and validates a command line without running the command.
func parse(line string) error {
	command, rest, err := newRoot().Find(argumentsIn(line))
	if err != nil {
		return err
	}
	for _, step := range []func() error{
		func() error { return command.ParseFlags(rest) },
		func() error { return command.ValidateArgs(command.Flags().Args()) },
		command.ValidateRequiredFlags, command.ValidateFlagGroups,
	} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func TestEveryCommandHasAnExample(t *testing.T) {
	walk(newRoot(), func(command *cobra.Command) {
		if len(examplesOf(command)) == 0 || command.Example != "" {
			t.Errorf("give %s its examples in examples.txt", command.CommandPath())
		}
	})
}

func TestEveryExampleParses(t *testing.T) {
	for line := range strings.Lines(strings.ReplaceAll(examples, "\n\n", "\n")) {
		if err := parse(line); err != nil {
			t.Errorf("%s: %v", strings.TrimSpace(line), err)
		}
	}
	for _, wrong := range []string{
		"belay isue list", "belay issue lst", "belay issue list --stat",
		"belay issue show", "belay connector sign x", "belay apply --locked --update",
	} {
		if parse(wrong) == nil {
			t.Errorf("%s parses", wrong)
		}
	}
}

func TestTheManualsCommandsParse(t *testing.T) {
	var pages []string
	for _, pattern := range []string{"../../*.md", "../../docs/*.md", "../../docs/*/*.md"} {
		found, err := filepath.Glob(pattern)
		if err != nil || len(found) == 0 {
			t.Fatalf("no page matches %s: %v", pattern, err)
		}
		pages = append(pages, found...)
	}
	block, count := regexp.MustCompile("(?s)```sh\n(.*?)```"), 0
	for _, page := range pages {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, commands := range block.FindAllStringSubmatch(strings.ReplaceAll(string(text), "\\\n", ""), -1) {
			for line := range strings.Lines(commands[1]) {
				if !strings.HasPrefix(line, "belay ") {
					continue
				}
				count++
				if err := parse(line); err != nil {
					t.Errorf("%s: %s: %v", page, strings.TrimSpace(line), err)
				}
			}
		}
	}
	if count == 0 {
		t.Error("no command was found")
	}
}

func TestTheRootsHelpLeadsWithTheMainJob(t *testing.T) {
	var text strings.Builder
	root := newRoot()
	(&printer{w: &text}).help(root)
	if !strings.Contains(text.String(), "Examples\n  belay do ") || !strings.Contains(text.String(), "\n\nStart here\n  do ") {
		t.Errorf("the help is:\n%s", &text)
	}
	for _, command := range root.Commands() {
		if command.GroupID == "" {
			t.Errorf("%s is in no section", command.Name())
		}
	}
}

func TestEveryWordOfAUsageCompletesOrIsFreeText(t *testing.T) {
	free := strings.Fields("TASK PROVIDER FLAG SHELL WORDS TITLE TEXT QUESTION NAME " +
		"KEY JSON URL MODEL REVISION FROM TO TOOL FILE FOLDER PATH SOURCE RELEASE ARGV ARG ATTEMPT")
	walk(newRoot(), func(command *cobra.Command) {
		for position := range strings.Fields(argumentsOf(command)) {
			if word := argumentAt(command, position); word != "" && candidatesOf(word) == nil && !slices.Contains(free, word) {
				t.Errorf("nothing completes %s in %s", word, usageOf(command))
			}
		}
	})
}
