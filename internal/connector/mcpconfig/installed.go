package mcpconfig

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/connector/release"
	"github.com/belay/belay/internal/proc"
)

// lookPath returns where a command is, or "" if it is not on PATH.
func (p *planner) lookPath(command string) string {
	if strings.ContainsAny(command, `/\`) {
		return p.absolute(p.dir, command)
	}
	path, _ := proc.LookPath(command, p.env["PATH"]+":"+p.getenv("PATH"), p.dir) // the caller reports a missing one
	return path
}

// installed plans a program of this machine: as the package that installed it, or else as a copy of its file.
func (p *planner) installed(command string, args []string) error {
	if p.bridge(programOf(command), args) {
		return nil
	}
	path := p.lookPath(command)
	if path == "" {
		return fmt.Errorf("%s is not on PATH; install it, or name its package in `belay connector add`", command)
	}
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return notHere(p.lookPath(command))
	}
	if p.installedByNPM(path, args) {
		return nil
	}
	if source := packageWith(filepath.Dir(filepath.Dir(path)), "/bin/"+filepath.Base(path)+","); source != "" {
		p.Source, p.Bin, p.Args = source, filepath.Base(path), slices.Clone(args)
		return nil
	}
	if !release.IsProgram(path) {
		return errShell
	}
	return p.script(path, args)
}

// installedByNPM plans a file in node_modules as its package at the installed version, if it is one of that package's programs.
func (p *planner) installedByNPM(path string, args []string) bool {
	path, _ = filepath.EvalSymlinks(path) // a missing file is in no package
	for dir := filepath.Dir(path); strings.Contains(dir, "/node_modules/"); dir = filepath.Dir(dir) {
		var described struct {
			Name, Version string
			Bin           json.RawMessage
		}
		if data, err := os.ReadFile(filepath.Join(dir, "package.json")); err != nil || json.Unmarshal(data, &described) != nil {
			continue
		}
		var only string
		programs := map[string]string{}
		if json.Unmarshal(described.Bin, &programs) != nil && json.Unmarshal(described.Bin, &only) == nil {
			programs[filepath.Base(described.Name)] = only
		}
		for name, file := range programs {
			if filepath.Join(dir, file) == path && (p.Source == "" || name < p.Bin) {
				p.Source, p.Bin, p.Args = "npm:"+described.Name+"@"+described.Version, name, slices.Clone(args)
			}
		}
	}
	return p.Source != ""
}

// distributions returns the .dist-info folders of the packages that were installed from an index under a Python's prefix.
func distributions(prefix string) []string {
	return slices.DeleteFunc(glob(prefix, "lib/python*/*-packages/*.dist-info"), func(info string) bool {
		return exists(filepath.Join(info, "direct_url.json"))
	})
}

func nameAndVersion(info string) (name, version string) {
	name, version, _ = strings.Cut(strings.TrimSuffix(filepath.Base(info), ".dist-info"), "-")
	return name, version
}

// pinnedPackages returns NAME==VERSION for each package of a virtual environment.
func pinnedPackages(prefix string) (pins []string) {
	for _, info := range distributions(prefix) {
		if name, version := nameAndVersion(info); name != "pip" {
			pins = append(pins, name+"=="+version)
		}
	}
	return pins
}

// packageWith returns the source of the installed package whose list of files has one of these texts, or "".
func packageWith(prefix string, texts ...string) string {
	for _, info := range distributions(prefix) {
		record, _ := os.ReadFile(filepath.Join(info, "RECORD")) // without one it lists no files
		if slices.ContainsFunc(texts, func(text string) bool { return strings.Contains("\n"+string(record), text) }) {
			name, version := nameAndVersion(info)
			return "pypi:" + name + "@" + version
		}
	}
	return ""
}
