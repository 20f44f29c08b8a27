package mcpconfig

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/proc"
)

const noContainers = "whoever may start a container has the whole machine, so Belay starts none"

// packageOfImage maps the images of MCP's reference servers to the packages that the same code is published as.
var packageOfImage = map[string]string{
	"mcp/everything":         "npm:@modelcontextprotocol/server-everything",
	"mcp/filesystem":         "npm:@modelcontextprotocol/server-filesystem",
	"mcp/memory":             "npm:@modelcontextprotocol/server-memory",
	"mcp/sequentialthinking": "npm:@modelcontextprotocol/server-sequential-thinking",
	"mcp/fetch":              "pypi:mcp-server-fetch",
	"mcp/git":                "pypi:mcp-server-git",
	"mcp/time":               "pypi:mcp-server-time",
}

const (
	playwrightPackage = "npm:@playwright/mcp"
	browserRecipe     = "use `belay connector add " + playwrightPackage + " --allow run`, with the options under \"Example: a browser\" in " +
		"docs/guides/connectors.md"
)

// nearestToImage maps other well-known images to their makers' own way to run the same server. It differs enough to be the user's choice.
var nearestToImage = map[string]string{
	"mcp/playwright":                   browserRecipe,
	"mcr.microsoft.com/playwright/mcp": browserRecipe,
	"ghcr.io/github/github-mcp-server": "use `belay connection add github --url https://api.githubcopilot.com/mcp/ " +
		"--secret Authorization=KEY`",
	"mcp/notion":                      addPackage("npm:@notionhq/notion-mcp-server"),
	"notion-mcp-server":               addPackage("npm:@notionhq/notion-mcp-server"),
	"mongodb/mongodb-mcp-server":      addPackage("npm:mongodb-mcp-server"),
	"grafana/mcp-grafana":             addPackage("pypi:mcp-grafana"),
	"crystaldba/postgres-mcp":         addPackage("pypi:postgres-mcp"),
	"ghcr.io/sooperset/mcp-atlassian": addPackage("pypi:mcp-atlassian"),
	"markitdown-mcp":                  addPackage("pypi:markitdown-mcp"),
}

func addPackage(source string) string {
	return "use `belay connector add " + source + " --allow network`, " +
		"with the entry's variables as --env or --secret and its arguments after --"
}

// mount is a path of the host that a container sees at target.
type mount struct{ source, target string }

func imageName(arg string) string {
	name, _, _ := strings.Cut(strings.TrimPrefix(arg, "docker.io/"), "@")
	name, _, _ = strings.Cut(name, ":")
	return name
}

// container plans a known image as its package. For any other it says what works instead, and quotes no argument, which may be a key.
func (p *planner) container(args []string) error {
	for _, arg := range args {
		if nearest, known := nearestToImage[imageName(arg)]; known {
			return fmt.Errorf("%s; %s", noContainers, nearest)
		}
	}
	at := slices.IndexFunc(args, func(arg string) bool { return packageOfImage[imageName(arg)] != "" })
	if at < 1 || args[0] != "run" {
		return errors.New(noContainers + "; install the image's own package or program with `belay connector add`, " +
			"or start the container yourself with its HTTP transport and use `belay connection add NAME --url URL`")
	}
	source := packageOfImage[imageName(args[at])]
	mounts, rest, err := p.containerOptions(args[1:])
	if err != nil || len(rest) != len(args)-at {
		return fmt.Errorf("%s, and cannot follow this one's options; the same server installs with `belay connector add %s`",
			noContainers, source)
	}
	p.Source = source
	p.note("%s; the image's server is installed from its package, at the newest version", noContainers)
	for _, arg := range rest[1:] {
		p.Args = append(p.Args, onHost(arg, mounts)...)
	}
	for name, value := range p.env {
		p.env[name] = onHost(value, mounts)[0]
	}
	for _, m := range mounts {
		p.place("", m.source, true)
	}
	return nil
}

// containerOptions reads the options of `docker run`, and returns what follows them.
func (p *planner) containerOptions(args []string) (mounts []mount, rest []string, err error) {
	add := func(source, target string, readOnly bool) error { //nolint:unparam // other options' handlers can fail
		if !strings.ContainsAny(source, `/\.~`) || target == "" {
			p.note("what the volume %s holds is not carried over", source)
			return nil
		}
		source = p.absolute(p.dir, source)
		mounts = append(mounts, mount{source, target})
		if readOnly {
			p.readOnly = append(p.readOnly, source)
		}
		return nil
	}
	volume := func(value string) error {
		parts := append(strings.Split(value, ":"), "", "")
		return add(parts[0], parts[1], slices.Contains(strings.Split(parts[2], ","), "ro"))
	}
	variable := func(value string) error { //nolint:unparam // other options' handlers can fail
		name, text, given := strings.Cut(value, "=")
		if !given {
			text = cmp.Or(p.env[name], p.getenv(name))
		}
		p.env[name] = text
		return nil
	}
	rest, err = options{ignored: []string{"-i", "--interactive", "--rm", "--init"}, takes: map[string]func(string) error{
		"-e": variable, "--env": variable, "--env-file": p.readEnvFile, "-v": volume, "--volume": volume,
		"--mount": func(value string) error {
			fields := map[string]string{}
			for field := range strings.SplitSeq(value, ",") {
				name, text, _ := strings.Cut(field, "=")
				fields[name] = cmp.Or(text, "true")
			}
			return add(cmp.Or(fields["src"], fields["source"]), cmp.Or(fields["dst"], fields["destination"], fields["target"]),
				cmp.Or(fields["ro"], fields["readonly"], "false") != "false")
		},
	}}.parse(args)
	return mounts, rest, err
}

// onHost returns the host's paths for a path in the container: its place in a mount, or each mount below it. Other text stays.
func onHost(text string, mounts []mount) (paths []string) {
	for _, m := range mounts {
		switch {
		case !filepath.IsAbs(text):
		case proc.Within(text, m.target):
			return []string{filepath.Join(m.source, strings.TrimPrefix(text, m.target))}
		case proc.Within(m.target, text):
			paths = append(paths, m.source)
		}
	}
	if paths == nil {
		return []string{text}
	}
	return paths
}
