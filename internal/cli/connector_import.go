package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/connector/mcpconfig"
	"github.com/belay/belay/internal/fault"
)

// importOutcome is what became of a server in a settings file.
type importOutcome string

const (
	importPlanned importOutcome = "planned"
	importDone    importOutcome = "imported"
	importSkipped importOutcome = "skipped"
	importFailed  importOutcome = "failed"
)

// imported describes the import of one server from an MCP settings file. It starts as the plan, and is updated with the outcome.
type imported struct {
	Name    string        `json:"name"`
	Outcome importOutcome `json:"outcome"`
	Reason  string        `json:"reason,omitempty"`
	File    string        `json:"file"`
	Line    int           `json:"line,omitempty"`
	Notes   []string      `json:"notes,omitempty"`

	Source string   `json:"source,omitempty"`
	Bin    string   `json:"bin,omitempty"`
	With   []string `json:"with,omitempty"`
	Args   []string `json:"args,omitempty"`
	Allow  []string `json:"allow,omitempty"`
	// Plain holds the headers or variables that are stored as plain text. Secrets maps the name of every other header or
	// variable to the key of the secret that stores its value.
	Plain   map[string]string `json:"plain,omitempty"`
	Secrets map[string]string `json:"secrets,omitempty"`
	// Awaits names those of Secrets that have no value yet, each with the reason.
	Awaits map[string]string `json:"awaits,omitempty"`
	Copies string            `json:"copies,omitempty"`

	plan mcpconfig.Plan
}

// isFile reports whether the result is that of a whole file, which could not be read.
func (r imported) isFile() bool { return r.Line == 0 }

func (r imported) place() string {
	if r.isFile() {
		return r.File
	}
	return fmt.Sprintf("%s:%d", r.File, r.Line)
}

// without returns the server as one that is not imported.
func (r imported) without(outcome importOutcome, reason string) imported {
	return imported{Name: r.Name, File: r.File, Line: r.Line, Outcome: outcome, Reason: reason}
}

func (a *app) connectorImport() *cobra.Command {
	var dryRun, yes bool
	var only []string
	command := &cobra.Command{
		Use: "import [FILE...]", Short: "Bring in other programs' MCP servers, pinned and with their keys as secrets",
		Long: "With no FILE, it finds the settings of Claude Code, Claude Desktop, Codex, Cursor, VS Code and Gemini CLI, " +
			"and shows its plan, which --yes carries out.",
		RunE: func(cmd *cobra.Command, files []string) error {
			results, err := planImports(files, only)
			if err != nil {
				return err
			}
			var s *session
			if !dryRun && (yes || len(files) > 0) {
				if s, err = a.connect(cmd.Context()); err != nil {
					return err
				}
				defer s.close()
			}
			err = a.importServers(cmd.Context(), s, results)
			if s == nil && !dryRun && slices.ContainsFunc(results, func(r imported) bool { return r.Outcome == importPlanned }) {
				a.err.line("Nothing was changed. To import these, run this again with --yes; --only NAME chooses among them.")
			}
			return err
		},
	}
	command.Flags().BoolVar(&dryRun, "dry-run", false, "only say what would be done")
	command.Flags().BoolVar(&yes, "yes", false, "import the servers that were found without a FILE")
	command.Flags().StringArrayVar(&only, "only", nil, "import only the server of this name; may be repeated")
	return command
}

// planImports plans each server of the files, or of the usual settings if there are none. A file that cannot be read is one failure.
func planImports(files, only []string) (results []imported, err error) {
	machine := mcpconfig.Machine{Lookup: os.LookupEnv}
	if machine.Home, err = os.UserHomeDir(); err != nil {
		return nil, err
	}
	if machine.Dir, err = os.Getwd(); err != nil {
		return nil, err
	}
	if machine.BelayHome, err = homeDir(); err != nil {
		return nil, err
	}
	if machine.BelayHome, err = filepath.Abs(machine.BelayHome); err != nil {
		return nil, err
	}
	searched := len(files) == 0
	if searched {
		files = machine.Find()
	}
	for _, file := range files {
		servers, err := machine.Read(file)
		if err != nil && (!searched || !errors.Is(err, mcpconfig.ErrNoServers)) {
			results = append(results, imported{Name: file, File: file, Outcome: importFailed, Reason: err.Error()})
		}
		for _, server := range servers {
			results = append(results, planImport(machine, server, results))
		}
	}
	if len(results) == 0 {
		return nil, fault.New(fault.NotFound, "none of the usual settings files lists an MCP server; name the file that does")
	}
	return chooseImports(results, only)
}

// chooseImports skips the servers that only does not name, if it names any. A file that cannot be read keeps its reason.
func chooseImports(results []imported, only []string) ([]imported, error) {
	for _, name := range only {
		if slices.ContainsFunc(results, func(r imported) bool { return r.Name == name }) {
			continue
		}
		if at := slices.IndexFunc(results, imported.isFile); at >= 0 {
			return nil, fault.New(fault.NotFound, "--only: no server is named %s, and a file cannot be read: %s", name, results[at].Reason)
		}
		return nil, fault.New(fault.NotFound, "--only: no server is named %s; --dry-run lists them", name)
	}
	for i, r := range results {
		switch {
		case len(only) == 0 || slices.Contains(only, r.Name):
		case r.isFile():
			results[i] = r.without(importSkipped, r.Reason)
		default:
			results[i] = r.without(importSkipped, "--only does not name it")
		}
	}
	return results, nil
}

var (
	notInSecretKey     = regexp.MustCompile(`[^A-Za-z0-9]+`)
	notInConnectorName = regexp.MustCompile(`[^A-Za-z0-9._-]+`)
)

// maxImportedName leaves room for a number in a connector's name.
const maxImportedName = 60

// planImport plans one server. If an earlier one has its name, it is skipped if it is the same, and otherwise gets a number.
func planImport(machine mcpconfig.Machine, server mcpconfig.Server, earlier []imported) imported {
	r := imported{Name: server.Name, File: server.File, Line: server.Line, Outcome: importPlanned, Secrets: map[string]string{}}
	if server.Skipped != "" {
		return r.without(importSkipped, server.Skipped)
	}
	plan, err := machine.Plan(server)
	if err != nil {
		return r.without(importFailed, err.Error())
	}
	r.Notes, plan.Notes = plan.Notes, nil
	if plan.URL == "" {
		r.Name = strings.Trim(notInConnectorName.ReplaceAllString(r.Name, "-"), "._-")
		r.Name = cmp.Or(r.Name[:min(len(r.Name), maxImportedName)], "server")
	}
	for name, number := r.Name, 2; ; number++ {
		at := slices.IndexFunc(earlier, func(e imported) bool { return e.Outcome == importPlanned && strings.EqualFold(e.Name, r.Name) })
		if at < 0 {
			break
		}
		if reflect.DeepEqual(earlier[at].plan, plan) {
			return r.without(importSkipped, "it is the same as at "+earlier[at].place())
		}
		r.Notes = append(r.Notes, fmt.Sprintf("the name %s is that of another server, at %s", r.Name, earlier[at].place()))
		r.Name = fmt.Sprint(name, "-", number)
	}
	r.plan, r.Source, r.Plain = plan, cmp.Or(plan.URL, plan.Source), plan.Plain
	r.Bin, r.With, r.Args, r.Allow = plan.Bin, plan.With, plan.Args, plan.Allow
	r.Copies, r.Awaits = plan.Copies, map[string]string{}
	for _, awaited := range plan.Awaited {
		r.Awaits[awaited.Name], r.Secrets[awaited.Name] = awaited.Why, r.secretKey(awaited.Name)
	}
	for name := range plan.Secret {
		r.Secrets[name] = r.secretKey(name)
	}
	return r
}

func (r imported) secretKey(name string) string {
	return strings.ToUpper(notInSecretKey.ReplaceAllString("MCP_"+r.Name+"_"+name, "_"))
}

// importServers imports each planned server and prints the results. With a nil session it only prints the plan.
func (a *app) importServers(ctx context.Context, s *session, results []imported) error {
	var failed int
	for i := range results {
		r := &results[i]
		if s != nil && r.Outcome == importPlanned {
			if err := s.carryOutImport(ctx, r); err != nil {
				*r = r.without(importFailed, err.Error())
			}
		}
		if r.Outcome == importFailed {
			failed++
		}
		if !a.json {
			a.printImportedServer(*r)
		}
	}
	if a.json {
		if err := a.out.json(results); err != nil {
			return err
		}
	}
	if failed > 0 {
		return fmt.Errorf("%d of %d servers cannot be imported", failed, len(results))
	}
	return ctx.Err()
}

func (a *app) printImportedServer(r imported) {
	color := map[importOutcome]style{importFailed: red, importSkipped: dim}[r.Outcome]
	if r.isFile() {
		a.out.styled(color, "%s: %s", r.Outcome, r.Reason)
		return
	}
	a.out.styled(color, "%s: %s",
		r.Name, strings.Join(slices.DeleteFunc([]string{string(r.Outcome), r.Source, r.Reason}, func(s string) bool { return s == "" }), "; "))
	for _, field := range [][2]string{
		{"From", r.place()},
		{"Starts", strings.TrimSpace(r.Bin + " " + strings.Join(r.Args, " "))},
		{"Copies", r.Copies},
		{"May use", strings.Join(r.Allow, " ")},
		{"Secrets", labelsText(r.Secrets)},
	} {
		if field[1] != "" {
			a.out.line("  %-7s  %s", field[0], field[1])
		}
	}
	for _, name := range slices.Sorted(maps.Keys(r.Awaits)) {
		a.out.styled(yellow, "  it waits for %s (%s): belay secret add %s", name, r.Awaits[name], r.Secrets[name])
	}
	for _, note := range r.Notes {
		a.out.styled(yellow, "  %s", note)
	}
}
