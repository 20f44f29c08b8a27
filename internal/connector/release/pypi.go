package release

import (
	"cmp"
	"context"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/belay/belay/internal/fault"
)

const pypiPrefix = "pypi:"

var (
	// pypiSpec splits NAME[EXTRAS] from what follows it: @VERSION, a range, or nothing.
	pypiSpec       = regexp.MustCompile(`^([A-Za-z0-9][\w.-]*)(\[[\w.,-]+\])?(?:@([\w.+!-]+)|([<>=!~].+))?$`)
	nameSeparators = regexp.MustCompile(`[-_.]+`)
	consoleScript  = regexp.MustCompile(`^\s*([^=\s]+)\s*=\s*([\w.]+)\s*:\s*([\w.]+)`)
	pythonModule   = regexp.MustCompile(`^\w+(\.\w+)*(:\w+(\.\w+)*)?$`)
)

// normalName is the form in which Python compares the names of packages.
func normalName(name string) string {
	return strings.ToLower(nameSeparators.ReplaceAllString(name, "-"))
}

// stagePyPI installs a Python package with its dependencies as the main part.
func (h *Host) stagePyPI(ctx context.Context, dir, spec string, q Request) (r Release, err error) {
	match := pypiSpec.FindStringSubmatch(spec)
	if match == nil || !pythonRequirement.MatchString(match[1]+match[4]) {
		return r, fault.New(fault.Invalid, "%.200q is not a Python package; write pypi:NAME, or pypi:NAME@1.2.3", spec)
	}
	name, extras, version := normalName(match[1]), match[2], match[3]
	t := wheelTree{host: h, dir: filepath.Join(dir, mainPart)}
	if t.python, err = q.Runtime(Requirement{Kind: Python}); err != nil {
		return r, err
	}
	if version == "" || version == "latest" {
		if version, err = t.newest(ctx, name+match[4]); err != nil {
			return r, err
		}
	}
	requirements := append([]string{name + extras + "==" + version}, q.With...)
	if err := checkRequirements(requirements); err != nil {
		return r, err
	}
	part := Part{Name: mainPart, Package: pypiPrefix + strings.Join(requirements, " ")}
	lock, err := t.stage(ctx, &part, q.Locks, func() (string, error) { return t.resolve(ctx, requirements) })
	if err != nil {
		return r, err
	}
	r = Release{
		Source: pypiPrefix + name + extras + "@" + version, Key: keyOf(name), Version: version, Parts: []Part{part},
		Needs: Requirement{Kind: Python, ABI: t.python.ABI}, Digest: packageDigest(name, version, lock),
	}
	if r.SignedBy, err = q.admit(r.Digest, nil); err != nil {
		return r, err
	}
	if r.MCP, r.Description, err = entryOfPackage(t.dir, name, q.Bin); err != nil {
		return r, err
	}
	r.MCP.importFrom("${__dirname}")
	return r, nil
}

func checkRequirements(requirements []string) error {
	for _, requirement := range requirements {
		if !pythonRequirement.MatchString(requirement) {
			name, _, _ := strings.Cut(requirement, ":") // the rest may be a URL with a password
			return fault.New(fault.Invalid, "%.100q is not a package of an index; write one such as httpx or httpx>=0.28", name)
		}
	}
	return nil
}

// stage installs a part from its lock in locks, or else from a newly resolved one, and stores that lock.
func (t wheelTree) stage(ctx context.Context, part *Part, locks Locks, resolve func() (string, error)) (lock string, err error) {
	lock, known := locks[part.Package]
	if !known {
		if lock, err = resolve(); err != nil {
			return "", err
		}
	}
	if err := t.install(ctx, lock); err != nil {
		return "", err
	}
	part.Blob, err = t.host.Content.AddBytes(ctx, []byte(lock))
	return lock, err
}

// packageDigest covers a package's name, its version and the hashes of its published files.
func packageDigest(name, version, lock string) string {
	var hashes []string
	for line := range strings.Lines(lock) {
		if found := lockedPackage.FindStringSubmatch(strings.TrimSpace(line)); found != nil && normalName(found[1]) == name {
			hashes = append(hashes, strings.Fields(found[3])...)
		}
	}
	slices.Sort(hashes)
	return digestOf([]byte(pypiPrefix + name + "@" + version + "\n" + strings.Join(hashes, "\n")))
}

// entryOfPackage returns the entry point that starts the program or module bin of an installed package, and the package's summary.
// By default it is the program that has the package's name, or else its only one.
func entryOfPackage(tree, name, bin string) (_ *Entry, summary string, _ error) {
	all, _ := fs.Glob(os.DirFS(tree), "*.dist-info") // the pattern is valid
	at := slices.IndexFunc(all, func(info string) bool { return normalName(strings.SplitN(info, "-", 2)[0]) == name })
	if at < 0 {
		return nil, "", fault.New(fault.Invalid, "the lock does not install %s here; apply with --update", name)
	}
	metadata := path.Join(all[at], "METADATA")
	text, _ := readSmall(filepath.Join(tree, metadata)) // a package needs no summary
	if _, rest, found := strings.Cut(string(text), "\nSummary: "); found {
		summary, _, _ = strings.Cut(rest, "\n")
	}
	programs := programsOf(tree, all[at])
	names := slices.Sorted(maps.Keys(programs))
	wanted := cmp.Or(bin, name)
	entry := &Entry{Part: mainPart, Path: metadata}
	switch named := slices.IndexFunc(names, func(n string) bool { return normalName(n) == normalName(wanted) }); {
	case named >= 0:
		entry.Module = programs[names[named]]
	case filepath.Base(wanted) == wanted && IsNative(filepath.Join(tree, "bin", wanted)):
		entry.Path, entry.Direct = path.Join("bin", wanted), true
	case bin == "" && len(names) == 1:
		entry.Module = programs[names[0]]
	case HasModule(tree, bin):
		entry.Module = bin
	default:
		return nil, "", fault.New(fault.Invalid, "%s has the programs %q; choose one, or a module, with --bin", name, names)
	}
	return entry, strings.TrimSpace(summary), nil
}

// programsOf maps the console scripts of the installed packages whose .dist-info folder matches a pattern to MODULE:FUNCTION.
func programsOf(tree, pattern string) map[string]string {
	programs := map[string]string{}
	lists, _ := fs.Glob(os.DirFS(tree), pattern+"/entry_points.txt") // a malformed pattern matches nothing
	for _, list := range lists {
		text, _ := readSmall(filepath.Join(tree, list)) // an unreadable list names no program
		maps.Copy(programs, consoleScripts(string(text)))
	}
	return programs
}

// consoleScripts reads an entry_points.txt. As for Python, any line may be indented, and one that starts with # is a comment.
func consoleScripts(text string) map[string]string {
	programs, inSection := map[string]string{}, false
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if strings.HasPrefix(line, "[") {
			inSection = line == "[console_scripts]"
		} else if found := consoleScript.FindStringSubmatch(line); found != nil && inSection && line[0] != '#' {
			programs[found[1]] = found[2] + ":" + found[3]
		}
	}
	return programs
}

// HasModule reports whether `python -m` would find a module in a folder.
func HasModule(dir, module string) bool {
	at := filepath.Join(dir, strings.ReplaceAll(module, ".", "/"))
	return pythonModule.MatchString(module) && (isFile(at+".py") || isFile(filepath.Join(at, "__main__.py")))
}

// importFrom makes a Python entry point import from these folders, and not from the user's packages in its writable home.
func (e *Entry) importFrom(folders ...string) {
	if e.Direct {
		return
	}
	if e.Env == nil {
		e.Env = map[string]string{}
	}
	e.Env["PYTHONPATH"] = strings.Trim(e.Env["PYTHONPATH"]+":"+strings.Join(folders, ":"), ":")
	e.Flags = append(e.Flags, "-s")
}
