package mcpconfig

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// Package is an npm package as a server's command names it.
type Package struct {
	// Version may be empty, a tag or a range.
	Name, Version string
	// Bin is the executable, if the command names it separately from the package.
	Bin  string
	Args []string
}

// launchers are the commands that download an npm package and run it.
var launchers = [][]string{{"npx"}, {"bunx"}, {"pnpx"}, {"pnpm", "dlx"}, {"yarn", "dlx"}, {"npm", "exec"}, {"bun", "x"}}

// Package finds the npm package that the server's command would fetch.
func (s Server) Package() (p Package, err error) {
	words := append([]string{s.Command}, s.Args...)
	if len(s.Args) == 0 {
		words = strings.Fields(s.Command) // Cursor allows a whole command line in this field
	}
	if len(words) > 2 && strings.EqualFold(programOf(words[0]), "cmd") && strings.EqualFold(words[1], "/c") {
		words = words[2:]
	}
	if len(words) > 0 {
		words[0] = programOf(words[0])
	}
	at := slices.IndexFunc(launchers, func(l []string) bool { return len(words) > len(l) && slices.Equal(words[:len(l)], l) })
	if at < 0 {
		return p, fmt.Errorf("it runs %s, which Belay cannot pin by itself; "+
			"install it with `belay connector add`, from a folder, an archive or an .mcpb", programOf(s.Command))
	}
	var spec string
	for words = words[len(launchers[at]):]; len(words) > 0 && strings.HasPrefix(words[0], "-"); words = words[1:] {
		switch flag, value, _ := strings.Cut(words[0], "="); {
		case slices.Contains([]string{"-y", "--yes", "-q", "--quiet", "--silent", "--"}, flag):
		case (flag == "-p" || flag == "--package") && spec == "" && (value != "" || len(words) > 1):
			spec = value
			if value == "" {
				spec, words = words[1], words[1:]
			}
		default:
			return p, fmt.Errorf("its launcher has the option %s, which Belay cannot follow; install it with `belay connector add`", flag)
		}
	}
	switch {
	case len(words) == 0:
		return p, errors.New("its command names no program")
	case spec == "":
		spec = words[0]
	default:
		p.Bin = words[0]
	}
	if p.Args = words[1:]; len(p.Args) > 0 && p.Args[0] == "--" {
		p.Args = p.Args[1:]
	}
	p.Name = spec
	if strings.LastIndex(spec, "@") > 0 {
		p.Name, p.Version = spec[:strings.LastIndex(spec, "@")], spec[strings.LastIndex(spec, "@")+1:]
	}
	if p.Name == "" || strings.ContainsAny(spec, ":\\") ||
		strings.Contains(p.Name, "/") != (p.Name[0] == '@') || p.Name[0] == '.' || p.Name[0] == '-' {
		return p, fmt.Errorf("%.80q is not a package in npm's registry; install it with `belay connector add`", spec)
	}
	return p, nil
}

func programOf(path string) string {
	name := filepath.Base(strings.ReplaceAll(path, `\`, "/"))
	return strings.TrimSuffix(strings.TrimSuffix(name, ".cmd"), ".exe")
}
