package mcpconfig

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/belay/belay/internal/proc"
)

var (
	// namesData matches a variable or a flag that says where a server keeps what it writes.
	namesData   = regexp.MustCompile(`(?i)(^|[_-])(memory|db|database|sqlite|data|storage|store|state|cache|logs?|output|vault)($|[_-])`)
	windowsPath = regexp.MustCompile(`^[A-Za-z]:[\\/]`)
)

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// glob is filepath.Glob for a pattern below a folder whose own name is no pattern.
func glob(dir, pattern string) []string {
	found, _ := fs.Glob(os.DirFS(dir), pattern) // the patterns are valid
	for i := range found {
		found[i] = filepath.Join(dir, found[i])
	}
	return found
}

// absolute resolves a path against dir, and ~ against the user's home. A path of Windows stays as it is, to be named in an error.
func (m Machine) absolute(dir, path string) string {
	switch {
	case windowsPath.MatchString(path):
		return path
	case strings.HasPrefix(path+"/", "~/"):
		return filepath.Join(m.Home, path[1:])
	case filepath.IsAbs(path):
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

// place makes a value that is a path absolute, since a connector has another working directory and home, and allows the connector that
// path. name is the variable or the flag that the value belongs to. The user's whole home is never allowed.
func (p *planner) place(name, value string, writesFolders bool) string {
	isData := namesData.MatchString(name)
	if value == "" || strings.Contains(value, "://") || strings.Contains(value, "${secrets.") ||
		!strings.Contains(value, "/") && !windowsPath.MatchString(value) && value != "." && value != "~" && filepath.Ext(value) == "" {
		return value
	}
	path := p.absolute(p.dir, value)
	wide := func(dir string) bool { return dir == "/" || proc.Within(p.Home, dir) }
	switch parent := filepath.Dir(path); {
	case windowsPath.MatchString(path):
		p.note("%s is a path of Windows; change it after the import", path)
		return value
	case wide(path):
		p.note("%s is not allowed, since it holds your home; allow a folder with `belay connector edit --allow`", path)
	case slices.ContainsFunc(p.readOnly, func(dir string) bool { return proc.Within(path, dir) || proc.Within(dir, path) }):
		p.allowPath("files.read", path)
	case isDir(path) && (isData || writesFolders):
		p.allowPath("files.write", path)
	case isData && strings.Contains(value, "/") && filepath.Ext(path) != "" && isDir(parent) && !wide(parent):
		p.allowPath("files.write", parent) // a database or a log is written with other files beside it
	case isData && exists(path):
		p.allowPath("files.write", path)
	case exists(path):
		p.allowPath("files.read", path)
	default:
		if isData && strings.Contains(value, "/") {
			p.note("%s does not exist, so it is not allowed; create it, and allow it with `belay connector edit --allow`", path)
		}
		return value
	}
	return path
}

// allowPath allows a path, unless credentials are kept there. A repository's settings file is not always the user's own word.
func (p *planner) allowPath(kind, path string) {
	if p.holdsCredentials(path) {
		p.note("%s is not allowed, since credentials are kept in such places; to allow it, add `--allow %s:%[1]s` to the permissions "+
			"that you give `belay connector edit`", path, kind)
		return
	}
	p.allow(kind + ":" + path)
}

// holdsCredentials reports whether a path is in or above BELAY_HOME or something hidden in the home, wherever their links lead.
func (m Machine) holdsCredentials(path string) bool {
	library := filepath.Join(m.Home, "Library") // on macOS
	private := append(glob(m.Home, ".*"), filepath.Join(library, "Keychains"), filepath.Join(library, "Application Support"))
	if m.BelayHome != "" {
		private = append(private, m.BelayHome)
	}
	target := followLinks(path)
	return slices.ContainsFunc(private, func(place string) bool {
		place = followLinks(place)
		return proc.Within(target, place) || proc.Within(place, target)
	}) || strings.HasPrefix(target, followLinks(m.Home)+"/.")
}

// followLinks resolves the links in as much of a path as exists.
func followLinks(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(followLinks(parent), filepath.Base(path))
	}
	return path
}

func (p *planner) placeArguments() {
	for i, arg := range p.Args {
		if flag, value, found := strings.Cut(arg, "="); found && strings.HasPrefix(flag, "-") {
			p.Args[i] = flag + "=" + p.place(flag, value, true)
		} else if i > 0 && strings.HasPrefix(p.Args[i-1], "-") {
			p.Args[i] = p.place(p.Args[i-1], arg, true)
		} else {
			p.Args[i] = p.place("", arg, true)
		}
	}
}
