package cli

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/belay/belay/internal/testenv/released"
)

func TestTheReferencesAreCurrent(t *testing.T) {
	for name, want := range map[string]string{"commands.md": commandReference(), "settings.md": settingsReference()} {
		path := "../../docs/reference/" + name
		want = "<!-- Written by `make generate` from internal/cli. -->\n\n" + want
		if *released.Update {
			if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		if got, err := os.ReadFile(path); err != nil || string(got) != want {
			t.Errorf("%s is out of date; run: make generate", path)
		}
	}
}

var markdownText = strings.NewReplacer("|", `\|`, "<", `\<`, "*", `\*`, "__", `\_\_`).Replace

func commandReference() string {
	var page strings.Builder
	root := newRoot()
	page.WriteString("# Commands\n\nEvery command takes `--json`, `--company` and `--help`. " +
		"[Command line](cli.md) has what they share.\n\n| For | Commands |\n|---|---|\n")
	for _, section := range root.Groups() {
		var links []string
		for _, command := range root.Commands() {
			if command.GroupID == section.ID {
				links = append(links, fmt.Sprintf("[%s](#belay-%[1]s)", command.Name()))
			}
		}
		fmt.Fprintf(&page, "| %s | %s |\n", section.Title, strings.Join(links, ", "))
	}
	for _, top := range root.Commands() {
		walk(top, func(command *cobra.Command) { describe(&page, command) })
	}
	return page.String()
}

func describe(page *strings.Builder, command *cobra.Command) {
	level := "###"
	if command.Parent() == command.Root() {
		level = "##"
	}
	fmt.Fprintf(page, "\n%s %s\n\n", level, command.CommandPath())
	about := markdownText(cmp.Or(command.Long, command.Short+"."))
	if command.HasSubCommands() && !command.LocalFlags().HasAvailableFlags() {
		fmt.Fprintln(page, about)
		return
	}
	fmt.Fprintf(page, "`%s`: %s\n\n```sh\n%s\n```\n", usageOf(command), about, strings.Join(examplesOf(command), "\n"))
	if command.LocalFlags().HasAvailableFlags() {
		page.WriteString("\n| Flag | Means |\n|---|---|\n")
	}
	command.LocalFlags().VisitAll(func(f *pflag.Flag) {
		if f.Hidden {
			return
		}
		value, usage := pflag.UnquoteUsage(f)
		name := strings.TrimSpace("--" + f.Name + " " + value)
		if f.Shorthand != "" {
			name = "-" + f.Shorthand + ", " + name
		}
		if fallback := strings.Trim(f.DefValue, "[]"); fallback != "" && fallback != "false" && fallback != "0" {
			usage += " (default " + fallback + ")"
		}
		fmt.Fprintf(page, "| `%s` | %s |\n", name, markdownText(usage))
	})
}

func settingsReference() string {
	var page strings.Builder
	page.WriteString("# Settings\n\nA flag beats its variable, which beats the default. " +
		"A server reads its settings when it starts: after changing\none, restart it or run `belay stop`.\n")
	for _, section := range settings {
		fmt.Fprintf(&page, "\n## %s\n\n", section.title)
		if section.given {
			page.WriteString("| Variable | Holds |\n|---|---|\n")
		} else {
			page.WriteString("| Variable | Default | Sets |\n|---|---|---|\n")
		}
		for _, s := range section.settings {
			switch {
			case section.given:
				fmt.Fprintf(&page, "| `%s` | %s |\n", s.name, s.about)
			case s.fallback == "":
				fmt.Fprintf(&page, "| `%s` | | %s |\n", s.name, s.about)
			default:
				fmt.Fprintf(&page, "| `%s` | `%s` | %s |\n", s.name, s.fallback, s.about)
			}
		}
	}
	return page.String()
}
