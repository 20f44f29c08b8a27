package mcpconfig

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/belay/belay/internal/connector/release"
)

var npmPackage = regexp.MustCompile(`^((?:@[A-Za-z0-9][\w.-]*/)?[A-Za-z0-9][\w.-]*)(@[^:/]+)?$`)

// npx follows the arguments of a launcher that downloads an npm package and runs it.
func (p *planner) npx(args []string) error {
	var spec string
	choose := func(value string) error {
		if spec != "" {
			return errors.New("it names several packages, and a connector has one; install it from a folder that depends on them")
		}
		spec = value
		return nil
	}
	args, err := options{
		ignored: []string{"-y", "--yes", "-q", "--quiet", "-s", "--silent", "--no-install", "--prefer-offline", "--prefer-online", "--bun"},
		takes:   map[string]func(string) error{"-p": choose, "--package": choose},
	}.parse(args)
	if err != nil {
		return err
	}
	if spec == "" {
		spec = args[0]
	} else {
		p.Bin = args[0]
	}
	if args = args[1:]; len(args) > 0 && args[0] == "--" {
		args = args[1:]
	}
	found := npmPackage.FindStringSubmatch(spec)
	switch {
	case found == nil:
		return notAPackage(spec, "npm's registry")
	case found[1] == "tsx", found[1] == "ts-node":
		p.Bin = ""
		return p.node(args)
	case p.bridge(found[1], args):
		return nil
	}
	p.Source, p.Args = "npm:"+spec, slices.Clone(args)
	return nil
}

func notAPackage(spec, registry string) error {
	if scheme, _, isURL := strings.Cut(spec, "://"); isURL { // the rest may hold a password
		spec = scheme + "://…"
	}
	return fmt.Errorf("%.80q is not a package of %s; clone it, and name its folder or script in `belay connector add`", spec, registry)
}

// node follows the arguments of Node.js.
func (p *planner) node(args []string) error {
	typeScript := func(loader string) error {
		if !strings.HasPrefix(loader, "tsx") && !strings.HasPrefix(loader, "ts-node") {
			return errors.New("it preloads a module, which Belay cannot follow; install it from a folder with a manifest")
		}
		return nil
	}
	args, err := options{
		ignored: []string{"--no-warnings", "--no-deprecation", "--enable-source-maps", "--experimental-strip-types", "--esm"},
		takes: map[string]func(string) error{
			"--env-file": p.readEnvFile, "--import": typeScript, "--loader": typeScript,
			"--max-old-space-size": func(size string) error { //nolint:unparam // other options' handlers can fail
				p.env["NODE_OPTIONS"] = strings.TrimSpace(p.env["NODE_OPTIONS"] + " --max-old-space-size=" + size)
				return nil
			},
		},
	}.parse(args)
	if err != nil {
		return err
	}
	path := p.absolute(p.dir, args[0])
	for _, other := range []string{path + ".js", filepath.Join(path, "index.js")} {
		if !release.IsProgram(path) && exists(other) {
			path = other
		}
	}
	if p.installedByNPM(path, args[1:]) {
		return nil
	}
	return p.script(path, args[1:])
}
