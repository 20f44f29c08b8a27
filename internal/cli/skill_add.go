package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/control/skill"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/source"
)

// importFlags are the flags that select which skills and files to import from a source.
type importFlags struct {
	request skill.ImportRequest
	files   []string
}

func (f *importFlags) addTo(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&f.request.Ref, "ref", "", "a git branch, tag or commit; also written URL#REF")
	flags.StringArrayVar(&f.request.Paths, "path", nil, "only the skills at or below this path in the source; may be repeated")
	flags.StringVar(&f.request.As, "as", "", "package: each skill's own folder; repository: the whole tree (the default for git)")
	flags.StringArrayVar(&f.files, "file", nil, "PATH=SOURCEPATH makes one skill of just the files named so; may be repeated")
}

func (f *importFlags) requestFor(location string) (skill.ImportRequest, error) {
	request := f.request
	if request.As != "" && request.As != skill.AsPackage && request.As != skill.AsRepository {
		return request, fault.New(fault.Usage, "--as is %q; use package or repository", request.As)
	}
	for _, pair := range f.files {
		path, sourcePath, found := strings.Cut(pair, "=")
		if !found {
			sourcePath = path
		}
		request.Files = append(request.Files, skill.Mapping{Path: path, SourcePath: sourcePath})
	}
	return locateSkills(location, request)
}

// locateSkills fills in a request's source. A location that exists on this machine is a path, even if it looks like an address.
func locateSkills(location string, request skill.ImportRequest) (_ skill.ImportRequest, err error) {
	if location == "" {
		return request, fault.New(fault.Usage, "the source is empty; name a folder, an archive or a git URL")
	}
	if _, missing := os.Stat(location); missing == nil || !source.IsAddress(location) {
		request.Source, err = filepath.Abs(location)
		if filepath.Base(request.Source) == "marketplace.json" && filepath.Base(filepath.Dir(request.Source)) == ".claude-plugin" {
			request.Source = filepath.Dir(filepath.Dir(request.Source))
		}
		return request, err
	}
	// A slip in the path of a local folder must not fetch a stranger's repository.
	first, _, _ := strings.Cut(location, "/")
	if info, err := os.Stat(first); err == nil && info.IsDir() {
		return request, fault.New(fault.NotFound, "%s does not exist in the folder %s; check the path, or give a repository's whole URL: %s",
			location, first, source.ParseAddress(location).URL)
	}
	request.Source = location
	return request, nil
}

func (a *app) skillAdd() *cobra.Command {
	var flags importFlags
	var agents []string
	var pinned bool
	command := &cobra.Command{
		Use: "add SOURCE", Short: "Import every skill of a folder, an archive, a git repository or a plugin marketplace", Args: exactly("SOURCE"),
		Long: "Import skills. Nothing of the source is run. A bad skill does not stop the others, but makes the exit status 1.",
		RunE: a.connected(func(ctx context.Context, s *session, args []string) error {
			request, err := flags.requestFor(args[0])
			if err != nil {
				return err
			}
			agentIDs := make([]string, len(agents))
			for i, name := range agents {
				if agentIDs[i], err = agentNoun.id(ctx, s, name); err != nil {
					return err
				}
			}
			imported, err := s.sendImport(ctx, request)
			if err != nil {
				return err
			}
			if err := a.printImported(imported); err != nil {
				return err
			}
			if len(agentIDs) > 0 {
				imported.Skills = a.withoutNamesakes(imported.Skills)
			}
			for i, id := range agentIDs {
				if err := s.giveSkills(ctx, id, id, assignmentsOf(imported, pinned)); err != nil {
					return err
				}
				a.err.line("Assigned to %s.", agents[i])
			}
			return importFailure(imported.Errors)
		}),
	}
	flags.addTo(command)
	command.Flags().StringVar(&flags.request.Key, "key", "", "the key of the one skill that is imported, if not its name")
	command.Flags().StringArrayVar(&agents, "agent", nil, "also assign the skills to this agent; may be repeated")
	command.Flags().BoolVar(&pinned, "pin", false, "with --agent, assign these very versions and not the newest")
	return command
}

// withoutNamesakes leaves out the skills that share a name, and says so. An agent can have only one of them, and only the user
// knows which.
func (a *app) withoutNamesakes(skills []skill.Outcome) (single []skill.Outcome) {
	count := map[string]int{}
	for _, one := range skills {
		count[strings.ToLower(one.Name)]++
	}
	for _, one := range skills {
		if count[strings.ToLower(one.Name)] == 1 {
			single = append(single, one)
		} else {
			a.err.styled(yellow, "warning: %s is not assigned, since an agent can have only one skill named %s; choose with: belay skill assign",
				one.Key, one.Name)
		}
	}
	return single
}

func assignmentsOf(imported skill.Imported, pinned bool) []skill.Assignment {
	assignments := make([]skill.Assignment, len(imported.Skills))
	for i, one := range imported.Skills {
		assignments[i].Key = one.Key
		if pinned {
			assignments[i].VersionID = &one.VersionID
		}
	}
	return assignments
}

func (a *app) printImported(imported skill.Imported) error {
	a.printFindings(imported.Warnings, imported.Errors)
	if a.json {
		return a.out.json(imported)
	}
	var rows [][]string
	for _, one := range imported.Skills {
		rows = append(rows, []string{one.Key, versionLabel(one.VersionNumber), string(one.Status)})
	}
	a.out.table(rows)
	return nil
}

func (a *app) printFindings(warnings, failures []string) {
	for _, warning := range warnings {
		a.err.styled(yellow, "warning: %s", oneLine(warning))
	}
	if len(failures) == 1 {
		return // a single error is printed as the command's error
	}
	for _, failure := range failures {
		a.err.styled(red, "error: %s", oneLine(failure))
	}
}

// importFailure returns the error for an import's failures. A single failure is returned as it is. For several, the error
// gives only their count, since printFindings has already printed them.
func importFailure(failures []string) error {
	switch len(failures) {
	case 0:
		return nil
	case 1:
		return errors.New(oneLine(failures[0]))
	default:
		return fmt.Errorf("%d skills cannot be imported; mend the errors above", len(failures))
	}
}
