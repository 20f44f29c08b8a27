package mcpconfig

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
)

// Variables are what a file's ${…} can refer to.
type Variables struct {
	Workspace, Home string
	Lookup          func(name string) (string, bool)
}

var (
	reference = regexp.MustCompile(`\$\{([^{}]+)\}`)
	notInName = regexp.MustCompile(`\W+`)
)

// expand replaces ${NAME}, ${NAME:-default} and ${env:NAME} with environment variables, and ${input:some-id} with the
// variable SOME_ID.
func (v Variables) expand(text string) (_ string, err error) {
	folders := map[string]string{
		"workspaceFolder": v.Workspace, "workspaceFolderBasename": filepath.Base(v.Workspace), "userHome": v.Home, "/": "/", "pathSeparator": "/",
	}
	text = reference.ReplaceAllStringFunc(text, func(match string) string {
		name, fallback, optional := strings.Cut(strings.TrimPrefix(match[2:len(match)-1], "env:"), ":-")
		if folder, known := folders[name]; known {
			return folder
		}
		if id, asked := strings.CutPrefix(name, "input:"); asked {
			name = strings.ToUpper(notInName.ReplaceAllString(id, "_"))
		}
		value, set := v.Lookup(name)
		if !set && !optional {
			err = fmt.Errorf("it uses %s; set the variable %s, and import again", match, name)
		} else if value == "" {
			return fallback
		}
		return value
	})
	return text, err
}
