package release

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/pelletier/go-toml/v2"

	"github.com/belay/belay/internal/fault"
)

const (
	npmProjectFile    = "package.json"
	pythonProjectFile = "pyproject.toml"
	requirementsFile  = "requirements.txt"
)

// dependencies are the packages that a folder's code needs. They are installed and locked as a part of their own.
type dependencies struct {
	// File is a package.json, a pyproject.toml, a requirements file, or a Python script with inline metadata.
	File string   `yaml:"file,omitempty"`
	With []string `yaml:"with,omitempty"`
}

func (d dependencies) none() bool { return d.File == "" && len(d.With) == 0 }

// stageDependencies installs a folder's dependencies beside its main part. It returns the npm tree, if there is one.
func (h *Host) stageDependencies(ctx context.Context, dir string, r *Release, d dependencies, q Request) ([]npmTree, error) {
	main := filepath.Join(dir, mainPart)
	switch {
	case d.none():
		return nil, nil
	case d.File != "" && (!filepath.IsLocal(d.File) || !isFile(filepath.Join(main, d.File))):
		return nil, fault.New(fault.Invalid, "the release has no %.200q, which names its dependencies; add it", d.File)
	case r.Needs.Kind == Python:
		return nil, h.stageWheels(ctx, dir, r, d, q)
	}
	t, err := h.newProjectTree(dir, d)
	if err != nil {
		return nil, err
	}
	part := Part{Name: nodeModulesPart, Package: "dependencies of " + r.Digest}
	if _, err := t.stage(ctx, &part, q.Locks); err != nil {
		return nil, err
	}
	r.Parts = append(r.Parts, part)
	return []npmTree{t}, nil
}

func (h *Host) stageWheels(ctx context.Context, dir string, r *Release, d dependencies, q Request) (err error) {
	if err := checkRequirements(d.With); err != nil {
		return err
	}
	t := wheelTree{host: h, dir: filepath.Join(dir, wheelsPart)}
	if t.python, err = q.Runtime(r.Needs); err != nil {
		return err
	}
	part := Part{Name: wheelsPart, Package: pypiPrefix + "dependencies of " + r.Digest}
	_, err = t.stage(ctx, &part, q.Locks, func() (string, error) {
		switch file := filepath.Join(dir, mainPart, d.File); {
		case d.File == "":
			return t.resolve(ctx, d.With)
		case filepath.Base(file) != pythonProjectFile || !isFile(filepath.Join(filepath.Dir(file), "uv.lock")):
			return t.resolve(ctx, d.With, file)
		default:
			pinned, err := t.exported(ctx, filepath.Dir(file))
			if err != nil {
				return "", err
			}
			return t.resolve(ctx, slices.Concat(pinned, d.With))
		}
	})
	r.Parts, r.Needs.ABI = append(r.Parts, part), t.python.ABI
	for _, entry := range r.entries() {
		entry.importFrom("${__dirname}", "${__dirname}/src", "${__dirname}/../"+wheelsPart)
	}
	return err
}

// npmProject holds the fields of a package.json that say what to install.
type npmProject struct {
	Name         string            `json:"name"`
	Version      string            `json:"version,omitempty"`
	Dependencies map[string]string `json:"dependencies,omitempty"`
	Dev          map[string]string `json:"devDependencies,omitempty"`
	Optional     map[string]string `json:"optionalDependencies,omitempty"`
	Overrides    json.RawMessage   `json:"overrides,omitempty"`
}

func readNPMProject(path string) (p npmProject, err error) {
	data, err := readSmall(path)
	if err == nil {
		err = decodeJSON(data, &p)
	}
	if err != nil {
		return p, fault.New(fault.Invalid, "%s cannot be read: %w; mend it", filepath.Base(path), err)
	}
	return p, nil
}

// newProjectTree prepares the release's own folder for npm, whose node_modules is then where Node.js looks from the main part. The
// project's lock, if it has one, keeps its versions.
func (h *Host) newProjectTree(dir string, d dependencies) (t npmTree, err error) {
	t = npmTree{host: h, dir: dir, name: "the dependencies"}
	var project npmProject
	if d.File != "" {
		file := filepath.Join(dir, mainPart, d.File)
		if project, err = readNPMProject(file); err != nil {
			return t, err
		}
		lock, err := os.ReadFile(filepath.Join(filepath.Dir(file), lockFile))
		if err == nil {
			err = os.WriteFile(filepath.Join(dir, lockFile), lock, 0o600)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return t, err
		}
	}
	wanted := map[string]string{}
	for _, spec := range d.With {
		name, version, err := splitNPMSpec(spec)
		if err != nil {
			return t, err
		}
		if project.Dev[name] == "" {
			wanted[name] = version
		}
	}
	maps.Copy(wanted, project.Dependencies)
	project.Name, project.Version, project.Dependencies = npmProjectName, "", wanted
	encoded, err := json.Marshal(project)
	if err != nil {
		return t, err
	}
	return t, os.WriteFile(filepath.Join(dir, npmProjectFile), encoded, 0o600)
}

// pythonProject holds the fields of a pyproject.toml that Belay uses.
type pythonProject struct {
	Name    string            `toml:"name"`
	Version string            `toml:"version"`
	Scripts map[string]string `toml:"scripts"`
}

// readPythonProject reads a folder's pyproject.toml. The result is empty if there is none, or if it only holds tools' settings.
func readPythonProject(dir string) (pythonProject, error) {
	var file struct {
		Project pythonProject `toml:"project"`
	}
	data, err := readSmall(filepath.Join(dir, pythonProjectFile))
	if err == nil {
		err = toml.Unmarshal(data, &file)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return file.Project, fault.New(fault.Invalid, "%s cannot be read: %w; mend it", pythonProjectFile, err)
	}
	return file.Project, nil
}

// findProgram returns MODULE:FUNCTION for a program of the release's pyproject.toml, or of one of its dependencies.
func findProgram(dir, name string) (string, error) {
	project, err := readPythonProject(filepath.Join(dir, mainPart))
	if err != nil {
		return "", err
	}
	programs := programsOf(filepath.Join(dir, wheelsPart), "*.dist-info")
	maps.Copy(programs, project.Scripts)
	if !pythonModule.MatchString(programs[name]) {
		return "", fault.New(fault.Invalid, "neither the release nor its dependencies have a program %.100q; name one of %q",
			name, slices.Sorted(maps.Keys(programs)))
	}
	return programs[name], nil
}
