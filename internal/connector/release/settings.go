package release

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/belay/belay/internal/fault"
)

// Setting is a value that each connection to the connector supplies.
type Setting struct {
	Name        string `json:"name" yaml:"name"`
	Description string `json:"description,omitempty" yaml:"description"`
	Required    bool   `json:"required,omitempty" yaml:"required"`
	Default     string `json:"default,omitempty" yaml:"default"`
	Secret      bool   `json:"secret,omitempty" yaml:"secret" doc:"Its value belongs in a secret"`
	Multiple    bool   `json:"multiple,omitempty" yaml:"multiple" doc:"Its value may be a JSON array of strings"`
}

// knownSettings move into the state folder what well-known servers would write among their own files, by the release's key.
var knownSettings = map[string][]Setting{
	"modelcontextprotocol-server-memory": {{Name: "MEMORY_FILE_PATH", Default: "${stateDir}/memory.jsonl"}},
}

var (
	placeholder  = regexp.MustCompile(`\$\{[^{}]+\}`)
	variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_.-]*$`)
)

func checkVariable(name string) error {
	if !variableName.MatchString(name) {
		return fmt.Errorf("%.100q cannot name a setting; use letters, digits and underscores", name)
	}
	if name == "HOME" || strings.HasPrefix(name, "BELAY_CONNECTOR_") {
		return fmt.Errorf("%s cannot be a setting, since Belay sets it; remove it", name)
	}
	return nil
}

// CheckArguments validates the operator's extra arguments, as a launch would.
func (r Release) CheckArguments(args []string) error {
	if err := checkArguments(r.Settings, args); err != nil {
		return fault.New(fault.Invalid, "%w", err)
	}
	return nil
}

// checkArguments refuses a secret setting in an argument, since every process on the machine can read command lines.
func checkArguments(declared []Setting, templates []string) error {
	for _, template := range templates {
		for _, match := range placeholder.FindAllString(template, -1) {
			name, isSetting := settingIn(match)
			if isSetting && slices.ContainsFunc(declared, func(s Setting) bool { return s.Secret && s.Name == name }) {
				return fmt.Errorf("the secret setting %s is in its arguments, where agents could read it; it must come in a variable", name)
			}
		}
	}
	return nil
}

// values holds the values that replace placeholders in one launch.
type values struct {
	places, settings map[string]string
	lists            map[string][]string
}

func newValues(declared []Setting, given map[string]string, tree, state, home string) (values, error) {
	v := values{settings: map[string]string{}, lists: map[string][]string{}, places: map[string]string{
		"__dirname": tree, "stateDir": state, "/": "/", "pathSeparator": "/",
		"HOME": home, "DESKTOP": home + "/Desktop", "DOCUMENTS": home + "/Documents", "DOWNLOADS": home + "/Downloads",
	}}
	maps.Copy(v.settings, given)
	for _, setting := range declared {
		value := given[setting.Name]
		if value == "" && setting.Default != "" {
			value = v.text(setting.Default)
			v.settings[setting.Name] = value
		}
		if value == "" && setting.Required {
			return v, fmt.Errorf("its setting %s is required; give the connection a value for it", setting.Name)
		}
		var list []string
		if value == "" || setting.Multiple && json.Unmarshal([]byte(value), &list) == nil {
			v.lists[setting.Name] = list
		}
	}
	return v, nil
}

func settingIn(match string) (name string, isSetting bool) {
	name = match[len("${") : len(match)-len("}")]
	for _, prefix := range []string{"settings.", "user_config."} {
		if rest, found := strings.CutPrefix(name, prefix); found {
			return rest, true
		}
	}
	return name, false
}

// text replaces placeholders in one pass, so a value that looks like a placeholder is left as it is.
func (v values) text(template string) string {
	return placeholder.ReplaceAllStringFunc(template, func(match string) string {
		name, isSetting := settingIn(match)
		if isSetting {
			return v.settings[name]
		}
		if place, known := v.places[name]; known {
			return place
		}
		return match
	})
}

// args expands the placeholders in each template and returns the arguments. A template that consists only of a list
// setting's placeholder expands to one argument for each item of the list.
func (v values) args(templates []string) (args []string) {
	for _, template := range templates {
		if template != "" && placeholder.FindString(template) == template {
			name, isSetting := settingIn(template)
			if list, isList := v.lists[name]; isSetting && isList && (len(list) > 0 || !isFlag(args)) {
				args = append(args, list...)
				continue
			}
		}
		args = append(args, v.text(template))
	}
	return args
}

// isFlag reports whether the last argument is a flag. After a flag, an empty list expands to one empty argument, so that the
// flag still has a value.
func isFlag(args []string) bool { return len(args) > 0 && strings.HasPrefix(args[len(args)-1], "-") }

// variables returns the environment: what is inherited, overridden by the settings, and those by the entry point's own variables.
// A setting replaces an inherited variable in any letter case.
func (v values) variables(entry *Entry, inherited map[string]string) ([]string, error) {
	all := maps.Clone(inherited)
	for name := range v.settings {
		delete(all, strings.ToUpper(name))
		delete(all, strings.ToLower(name))
	}
	maps.Copy(all, v.settings)
	for name, template := range entry.Env {
		all[name] = v.text(template)
	}
	var env []string
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if err := checkVariable(name); err != nil {
			return nil, err
		}
		if strings.ContainsRune(all[name], 0) {
			return nil, fmt.Errorf("the setting %s holds a NUL character; remove it", name)
		}
		env = append(env, name+"="+all[name])
	}
	return env, nil
}
