package release

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"runtime"
	"slices"
	"strings"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/textfile"
)

const (
	mcpbManifestFile = "manifest.json"
	// uvBundle is the type of a Python bundle that leaves its dependencies for the host to install.
	uvBundle = "uv"
)

// mcpbManifest holds the fields of an MCP bundle's manifest that Belay uses.
type mcpbManifest struct {
	Name        string `json:"name"`
	Version     string `json:"version"`
	Description string `json:"description"`
	Server      struct {
		Type       string `json:"type"`
		EntryPoint string `json:"entry_point"`
		Config     struct {
			mcpbCommand
			Overrides map[string]mcpbCommand `json:"platform_overrides"`
		} `json:"mcp_config"`
	} `json:"server"`
	Compatibility struct {
		Platforms []string          `json:"platforms"`
		Runtimes  map[string]string `json:"runtimes"`
	} `json:"compatibility"`
	UserConfig map[string]struct {
		Description string          `json:"description"`
		Required    bool            `json:"required"`
		Sensitive   bool            `json:"sensitive"`
		Multiple    bool            `json:"multiple"`
		Default     json.RawMessage `json:"default"`
	} `json:"user_config"`
}

type mcpbCommand struct {
	Command string            `json:"command"`
	Args    []string          `json:"args"`
	Env     map[string]string `json:"env"`
}

func decodeJSON(data []byte, into any) error {
	text, err := textfile.Decode("it", data)
	if err != nil {
		return err
	}
	return json.Unmarshal([]byte(text), into)
}

func parseMCPB(data []byte) (d described, err error) {
	var m mcpbManifest
	if err = decodeJSON(data, &m); err == nil {
		d.Release, err = m.release()
	}
	if err == nil && m.Server.Type == uvBundle {
		d.dependencies.File = pythonProjectFile
		d.programs = startUnderUV(d.MCP)
	}
	if err != nil {
		return d, fault.New(fault.Invalid, "%s: %w", mcpbManifestFile, err)
	}
	return d, nil
}

func (m mcpbManifest) release() (r Release, err error) {
	if platforms := m.Compatibility.Platforms; len(platforms) > 0 && !slices.Contains(platforms, runtime.GOOS) {
		return r, fmt.Errorf("the bundle is for %q only; get one for %s", platforms, runtime.GOOS)
	}
	if m.Name == "" || m.Server.EntryPoint == "" {
		return r, errors.New("an MCP bundle needs name and server.entry_point; any other release needs " + ManifestFile)
	}
	kind := m.Server.Type
	if kind == uvBundle {
		kind = Python
	}
	r = Release{Key: keyOf(m.Name), Version: m.Version, Description: m.Description, Needs: Requirement{
		Kind: kind, Version: m.Compatibility.Runtimes[kind],
	}}
	for _, name := range slices.Sorted(maps.Keys(m.UserConfig)) {
		option := m.UserConfig[name]
		setting := Setting{
			Name: name, Description: option.Description, Required: option.Required, Secret: option.Sensitive, Multiple: option.Multiple,
		}
		if json.Unmarshal(option.Default, &setting.Default) != nil {
			setting.Default = string(option.Default) // a number, a boolean or a list
		}
		r.Settings = append(r.Settings, setting)
	}
	if err := r.Needs.check(); err != nil {
		return r, err
	}
	if r.MCP, err = m.entry(); err != nil {
		return r, err
	}
	return r, r.check()
}

// entry builds the entry point from the bundle's command and arguments. The bundle's interpreter is ignored in favour of the
// connector's runtime.
func (m mcpbManifest) entry() (*Entry, error) {
	command, override := m.Server.Config.mcpbCommand, m.Server.Config.Overrides[runtime.GOOS]
	if override.Args != nil {
		command.Args = override.Args
	}
	entry := &Entry{Part: mainPart, Path: inBundle(m.Server.EntryPoint), Args: command.Args, Env: map[string]string{}}
	maps.Copy(entry.Env, command.Env)
	maps.Copy(entry.Env, override.Env)
	// Bundles often set HOME to the user's real home folder, which a connector gets only through a permission.
	delete(entry.Env, "HOME")
	if m.Server.Type == Binary {
		entry.Direct, entry.Path = true, inBundle(cmp.Or(override.Command, command.Command, entry.Path))
		return entry, nil
	}
	at := slices.IndexFunc(command.Args, func(arg string) bool { return inBundle(arg) == entry.Path })
	if m.Server.Type == uvBundle { // what precedes the entry point is uv's
		entry.Args = command.Args[at+1:]
	} else if at >= 0 {
		entry.Flags, entry.Args = command.Args[:at], command.Args[at+1:]
	} else if len(command.Args) > 0 {
		return nil, fmt.Errorf("server.mcp_config.args does not run the entry point %q, and Belay starts nothing else; "+
			"ask its maker to name it there", entry.Path)
	}
	return entry, nil
}

// startUnderUV follows a command of the form `uv run PROGRAM` or `uv run python -m MODULE`, which does not name the entry point's file.
func startUnderUV(entry *Entry) (programs map[*Entry]string) {
	isUVs := func(arg string) bool { return arg == "run" || arg == "python" || inBundle(arg+"/") == "." }
	if len(entry.Args) == 0 || !isUVs(entry.Args[0]) && entry.Args[0] != "--directory" && entry.Args[0] != "--project" {
		return nil
	}
	at := slices.IndexFunc(entry.Args, func(arg string) bool { return !isUVs(arg) && !strings.HasPrefix(arg, "-") })
	if at < 0 {
		entry.Args = nil
		return nil
	}
	name, isModule := entry.Args[at], entry.Args[at-1] == "-m"
	entry.Args = entry.Args[at+1:]
	if isModule {
		entry.Module = name
		return nil
	}
	return map[*Entry]string{entry: name}
}

func inBundle(text string) string {
	text = strings.NewReplacer("${/}", "/", "${pathSeparator}", "/").Replace(text)
	return path.Clean(strings.TrimPrefix(text, "${__dirname}/"))
}
