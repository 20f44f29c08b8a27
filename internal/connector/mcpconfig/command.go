package mcpconfig

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"
)

var (
	assignment = regexp.MustCompile(`^([A-Za-z_]\w*)=(.*)$`)
	pythonName = regexp.MustCompile(`^(python[\d.]*|py)$`)
	// otherRuntimes run code from files that Belay cannot tell from their arguments.
	otherRuntimes = []string{"bun", "deno", "php", "ruby", "java", "dotnet", "dnx", "go", "cargo", "dart", "perl", "pwsh", "powershell", "wsl"}

	errNoProgram = errors.New("its command names no program")
)

func programOf(path string) string {
	name := strings.ToLower(filepath.Base(strings.ReplaceAll(path, `\`, "/")))
	return strings.TrimSuffix(strings.TrimSuffix(name, ".cmd"), ".exe")
}

// follow finds what a command line runs, through any shell or launcher.
func (p *planner) follow(words []string) error {
	if len(words) == 0 || words[0] == "" {
		return errNoProgram
	}
	if at := bracketed.FindStringIndex(words[0]); at != nil && !strings.ContainsAny(words[0][:at[0]], " =") {
		return holdsPlaceholder("command", words[0][at[0]:at[1]])
	}
	if strings.Contains(words[0], " ") && !windowsPath.MatchString(words[0]) && !exists(p.absolute(p.dir, words[0])) &&
		(len(words) == 1 || !filepath.IsAbs(words[0])) {
		return p.followLine(words[0], words[1:]) // Cursor allows a whole command line in this field
	}
	if set := assignment.FindStringSubmatch(words[0]); set != nil {
		p.env[set[1]] = set[2]
		return p.follow(words[1:])
	}
	if err := p.server.requireSet(words[0]); err != nil {
		return err
	}
	program, args := programOf(words[0]), words[1:]
	starts := func(prefix ...string) bool {
		return len(args) >= len(prefix) && slices.Equal(args[:len(prefix)], prefix)
	}
	switch {
	case program == "env", program == "exec":
		return p.follow(args)
	case program == "cmd" && len(args) > 0 && strings.EqualFold(args[0], "/c"):
		return p.follow(args[1:])
	case slices.Contains([]string{"sh", "bash", "zsh"}, program):
		if len(args) == 2 && (args[0] == "-c" || args[0] == "-lc") {
			return p.followLine(args[1], nil)
		}
		return errShell
	case program == "npx", program == "bunx", program == "pnpx":
		return p.npx(args)
	case (program == "pnpm" || program == "yarn") && starts("dlx"), program == "npm" && starts("exec"), program == "bun" && starts("x"):
		return p.npx(args[1:])
	case program == "node", program == "tsx", program == "ts-node":
		return p.node(args)
	case program == "uvx":
		return p.uvx(args)
	case program == "uv" && starts("tool", "run"):
		return p.uvx(args[2:])
	case program == "pipx" && starts("run"):
		return p.uvx(args[1:])
	case program == "uv", program == "poetry":
		return p.uvRun(args)
	case pythonName.MatchString(program):
		return p.python(words[0], args)
	case program == "docker", program == "podman":
		return p.container(args)
	case slices.Contains(otherRuntimes, program), slices.Contains([]string{"npm", "pnpm", "yarn"}, program):
		return fmt.Errorf("it runs its code through %s, which Belay cannot pin; name a script of node or python or a native program, "+
			"or start it yourself and use `belay connection add --url`", program)
	}
	return p.installed(words[0], args)
}

var errShell = errors.New("it runs a shell script, which Belay cannot pin; give the entry the command that the script ends with")

// followLine follows one simple command of a shell, which may come after a cd.
func (p *planner) followLine(line string, more []string) error {
	const space = "\x00" // keeps a placeholder of several words in one
	words, err := shellquote.Split(bracketed.ReplaceAllStringFunc(line, func(found string) string {
		if strings.ContainsAny(found, "./|$`") { // <in.txt 2>err.txt
			return found
		}
		return strings.ReplaceAll(found, " ", space)
	}))
	for i := range words {
		words[i] = strings.ReplaceAll(words[i], space, " ")
	}
	if len(words) > 3 && words[0] == "cd" && words[2] == "&&" {
		p.dir, words = p.absolute(p.dir, words[1]), words[3:]
	}
	if err != nil || slices.ContainsFunc(words, func(word string) bool {
		return word == "&&" || strings.ContainsAny(p.server.withoutPlaceholders(word), "$`|;>\n")
	}) {
		return errShell
	}
	if len(words) > 0 && strings.Contains(words[0], " ") {
		return p.installed(words[0], slices.Concat(words[1:], more))
	}
	return p.follow(slices.Concat(words, more))
}

// options says what a launcher's options do. One in takes has a value.
type options struct {
	ignored []string
	takes   map[string]func(value string) error
}

// parse handles the options at the start of args, and returns the rest, which is not empty.
func (o options) parse(args []string) ([]string, error) {
	for ; len(args) > 0 && strings.HasPrefix(args[0], "-"); args = args[1:] {
		flag, value, joined := strings.Cut(args[0], "=")
		handle := o.takes[flag]
		if flag == "--" || slices.Contains(o.ignored, flag) {
			continue
		}
		if handle == nil {
			return nil, fmt.Errorf("its launcher has the option %s, which Belay cannot follow; install it with `belay connector add`", flag)
		}
		if !joined && len(args) > 1 {
			value, args = args[1], args[1:]
		}
		if err := handle(value); err != nil {
			return nil, err
		}
	}
	if len(args) == 0 {
		return nil, errNoProgram
	}
	return args, nil
}

func (p *planner) readEnvFile(path string) error { return addEnvFile(p.env, p.absolute(p.dir, path)) }

// script plans a local script or program.
func (p *planner) script(path string, args []string) error {
	p.Source, p.Args = p.absolute(p.dir, path), slices.Clone(args)
	if !exists(p.Source) {
		return notHere(p.Source)
	}
	return nil
}

func notHere(path string) error {
	return fmt.Errorf("%s is not on this machine; build it or correct the path, and import again", path)
}
