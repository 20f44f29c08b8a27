package release

import (
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
)

// secretArgument matches ${secrets.NAME}. Any process can read a command line, so Belay leaves this placeholder there, and the
// interpreter replaces it with the variable NAME before the connector's code runs.
var secretArgument = regexp.MustCompile(`\$\{secrets\.([\w.-]+)\}`)

const nodeBootstrap = `process.argv = process.argv.map(a => a.replace(/\$\{secrets\.([\w.-]+)\}/g, (_, name) => process.env[name]))`

// pythonBootstrap takes a module, MODULE:FUNCTION or "" for a script; the folder to import from first; and the program's own sys.argv.
const pythonBootstrap = `import sys
target, sys.path[0] = sys.argv[1:3]
import os, pkgutil, re, runpy
sys.argv[:] = [re.sub(r"\$\{secrets\.([\w.-]+)\}", lambda m: os.environ[m[1]], a) for a in sys.argv[3:]]
if ":" in target:
    sys.exit(pkgutil.resolve_name(target)())
elif target:
    runpy.run_module(target, run_name="__main__", alter_sys=True)
else:
    runpy.run_path(sys.argv[0], run_name="__main__")
`

// command returns the command line of an entry point in the tree of its part.
func (p *Program) command(entry *Entry, tree string, v values) ([]string, error) {
	path, args := filepath.Join(tree, entry.Path), v.args(entry.Args)
	if entry == p.Release.MCP || p.Release.MCP == nil {
		args = append(args, v.args(p.Args)...)
	}
	hidesSecrets, err := hasSecretArguments(args, v.settings)
	if err != nil {
		return nil, err
	}
	start := append([]string{p.Runtime.Path}, v.args(entry.Flags)...)
	switch {
	case entry.Direct && hidesSecrets:
		return nil, errors.New("a native program's arguments cannot hold a secret, which any process could read; give it in a variable")
	case entry.Direct:
		start = nil
	case p.Runtime.Kind == Node && hidesSecrets:
		start = append(start, "--import", "data:text/javascript,"+url.PathEscape(nodeBootstrap))
	case p.Runtime.Kind == Python:
		start = slices.Insert(start, 1, "-B") // without a sandbox, Python would write bytecode into the verified tree
		if entry.Module != "" {
			start, path = append(start, "-c", pythonBootstrap, entry.Module, tree), filepath.Join(tree, p.Release.Key)
		} else if hidesSecrets {
			start = append(start, "-c", pythonBootstrap, "", filepath.Dir(path))
		}
	}
	return slices.Concat(start, []string{path}, args), nil
}

func hasSecretArguments(args []string, settings map[string]string) (has bool, _ error) {
	for _, arg := range args {
		for _, match := range secretArgument.FindAllStringSubmatch(arg, -1) {
			if settings[match[1]] == "" {
				return false, fmt.Errorf("its arguments need the setting %s; give the connection a secret for it", match[1])
			}
			has = true
		}
	}
	return has, nil
}
