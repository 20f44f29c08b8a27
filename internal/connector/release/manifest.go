package release

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/belay/belay/internal/connector"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/textfile"
)

// ManifestFile is the name of the file that describes a release, when the release is an archive or a folder.
const ManifestFile = "belay-connector.yaml"

type manifest struct {
	Key          string         `yaml:"key"`
	Version      string         `yaml:"version"`
	Description  string         `yaml:"description,omitempty"`
	Runtime      Requirement    `yaml:"runtime"`
	Dependencies dependencies   `yaml:"dependencies,omitempty"`
	MCP          *manifestEntry `yaml:"mcp,omitempty"`
	CLI          *manifestCLI   `yaml:"cli,omitempty"`
	Permissions  []string       `yaml:"permissions,omitempty"`
	Settings     []Setting      `yaml:"settings,omitempty"`
}

type manifestEntry struct {
	Entry string `yaml:"entry,omitempty"`
	// Module and Program are Python's alternatives to Entry.
	Module  string            `yaml:"module,omitempty"`
	Program string            `yaml:"program,omitempty"`
	Flags   []string          `yaml:"flags,omitempty"`
	Args    []string          `yaml:"args,omitempty"`
	Env     map[string]string `yaml:"env,omitempty"`
}

type manifestCLI struct {
	manifestEntry `yaml:",inline"`
	// NPM is an npm package, written as NAME@VERSION. It is an alternative to Entry: the package's executable named by Bin
	// is then the entry point.
	NPM      string              `yaml:"npm"`
	Bin      string              `yaml:"bin"`
	Commands []connector.Command `yaml:"commands"`
}

// described is a release's parsed manifest, before anything is installed.
type described struct {
	Release
	// cliPackage and cliBin name a CLI that comes from npm.
	cliPackage, cliBin string
	dependencies       dependencies
	// programs holds the Python entry points that are named as programs, which are looked up once the dependencies are installed.
	programs map[*Entry]string
}

var (
	yamlLine    = regexp.MustCompile(`^(?:yaml: )?line (\d+): `)
	yamlUnknown = regexp.MustCompile(`field (.*) not found in type \S+`)
	yamlShape   = regexp.MustCompile(`cannot unmarshal !!(\w+).* into \S+`)
)

func parseManifest(data []byte) (described, error) {
	text, err := textfile.Decode(ManifestFile, data)
	if err != nil {
		return described{}, err
	}
	var m manifest
	decoder := yaml.NewDecoder(strings.NewReader(text))
	decoder.KnownFields(true)
	if err := decoder.Decode(&m); err != nil && !errors.Is(err, io.EOF) {
		return described{}, yamlError(err)
	}
	var more any
	if err := decoder.Decode(&more); more != nil || err != nil && !errors.Is(err, io.EOF) {
		return described{}, fault.New(fault.Invalid, "%s holds more than one document; keep one", ManifestFile)
	}
	d := described{Release: Release{
		Key: m.Key, Version: m.Version, Description: m.Description, Needs: m.Runtime, Permissions: m.Permissions, Settings: m.Settings,
	}, dependencies: m.Dependencies, programs: map[*Entry]string{}}
	var problem error
	if m.Runtime.Kind == Binary && !m.Dependencies.none() {
		problem = errors.New("dependencies need the runtime node or python")
	}
	entry := func(e manifestEntry) *Entry {
		made := &Entry{
			Part: mainPart, Path: e.Entry, Module: e.Module, Direct: m.Runtime.Kind == Binary, Flags: e.Flags, Args: e.Args, Env: e.Env,
		}
		if e.Module+e.Program == "" {
			return made
		}
		if m.Runtime.Kind != Python || e.Entry != "" || e.Module != "" && (e.Program != "" || !pythonModule.MatchString(e.Module)) {
			problem = errors.New("give one of entry, module and program; the last two are names of Python's, such as weather.server")
		}
		if made.Path = ManifestFile; e.Program != "" {
			d.programs[made] = e.Program
		}
		return made
	}
	if m.MCP != nil {
		d.MCP = entry(*m.MCP)
	}
	if cli := m.CLI; cli != nil {
		d.CLI, d.Commands, d.cliPackage, d.cliBin = entry(cli.manifestEntry), cli.Commands, strings.TrimPrefix(cli.NPM, npmPrefix), cli.Bin
		switch {
		case (cli.NPM == "") == (cli.Entry+cli.Module+cli.Program == ""):
			err = errors.New("cli needs either entry or npm")
		case cli.NPM != "" && m.Runtime.Kind != Node:
			err = errors.New("a cli from npm needs the runtime node")
		default:
			err = checkCommands(cli.Commands)
		}
	}
	if err = cmp.Or(d.check(), problem, err); err != nil {
		return described{}, fault.New(fault.Invalid, "%s: %w", ManifestFile, err)
	}
	return d, nil
}

// yamlError rewrites a YAML error for people: it adds the file's name to each line number, and drops Go type names.
func yamlError(err error) error {
	problems := []string{err.Error()}
	if mismatch, ok := errors.AsType[*yaml.TypeError](err); ok {
		problems = mismatch.Errors[:min(len(mismatch.Errors), 10)]
	}
	for i, problem := range problems {
		problem = yamlUnknown.ReplaceAllString(problem, `unknown key "$1"`)
		problem = yamlShape.ReplaceAllString(problem, "a value of the kind $1 does not fit here")
		if problems[i] = yamlLine.ReplaceAllString(problem, ManifestFile+":$1: "); problems[i] == problem {
			problems[i] = ManifestFile + ": " + problem
		}
	}
	return fault.New(fault.Invalid, "%s; docs/guides/connectors.md shows the format", strings.Join(problems, "; "))
}

func (r Release) check() error {
	switch {
	case !idPattern.MatchString(r.Key):
		return errors.New("key must be " + idRule)
	case !regexp.MustCompile(`^[!-~]{1,100}$`).MatchString(r.Version):
		return errors.New("version must be one word, such as 1.0.0")
	case r.MCP == nil && r.CLI == nil:
		return errors.New("there is no entry point; add mcp or cli")
	}
	var names []string
	for _, setting := range r.Settings {
		if slices.Contains(names, setting.Name) {
			return fmt.Errorf("the setting %q is declared twice", setting.Name)
		}
		names = append(names, setting.Name)
	}
	for _, entry := range r.entries() {
		if err := checkArguments(r.Settings, slices.Concat(entry.Flags, entry.Args)); err != nil {
			return err
		}
		for name := range entry.Env {
			names = append(names, name)
		}
	}
	for _, name := range names {
		if err := checkVariable(name); err != nil {
			return err
		}
	}
	return r.Needs.check()
}

func (r Release) entries() []*Entry {
	return slices.DeleteFunc([]*Entry{r.MCP, r.CLI}, func(entry *Entry) bool { return entry == nil })
}
