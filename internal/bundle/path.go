package bundle

import (
	"strings"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/belay/belay/internal/fault"
)

// The longest path and the longest name in it, in bytes: what every supported file system holds.
const (
	MaxPathBytes = 1024
	MaxNameBytes = 255
)

// CleanPath returns p with its backslashes as slashes, or a fault.Invalid that says why p
// cannot be a path in a bundle. It resolves nothing: "a/../b" is refused.
func CleanPath(p string) (string, error) {
	clean := strings.ReplaceAll(p, `\`, "/")
	if flaw := pathFlaw(clean); flaw != "" {
		return "", fault.New(fault.Invalid, "path %.200q %s; use a plain relative path such as docs/notes.md", p, flaw)
	}
	return clean, nil
}

func pathFlaw(p string) string {
	switch {
	case p == "":
		return "is empty"
	case strings.ContainsRune(p, 0):
		return "holds a NUL byte"
	case !utf8.ValidString(p):
		return "is not valid UTF-8"
	case p[0] == '/' || startsWithDrive(p):
		return "is absolute"
	case len(p) > MaxPathBytes:
		return "is longer than 1,024 bytes"
	}
	for name := range strings.SplitSeq(p, "/") {
		switch {
		case name == "":
			return "has an empty segment"
		case name == "." || name == "..":
			return `has a "` + name + `" segment`
		case len(name) > MaxNameBytes:
			return "has a name longer than 255 bytes"
		}
	}
	return ""
}

func startsWithDrive(p string) bool {
	letter := p[0] | 0x20
	return 'a' <= letter && letter <= 'z' && strings.HasPrefix(p[1:], ":/")
}

// pathSet detects paths that would collide on some file system, as by differing only in case. Its keys come from fold.
type pathSet map[string]claim

type claim struct {
	path     string
	isFolder bool
}

// addFile claims a clean path for a file, and its parents for folders.
func (s pathSet) addFile(path string) error {
	for next := (claim{path: path}); ; {
		key := fold(next.path)
		if earlier, taken := s[key]; taken {
			return clash(earlier, next)
		}
		s[key] = next
		slash := strings.LastIndexByte(next.path, '/')
		if slash < 0 {
			return nil
		}
		next = claim{path: next.path[:slash], isFolder: true}
	}
}

func clash(earlier, later claim) error {
	switch {
	case earlier.path != later.path:
		return fault.New(fault.Invalid, "paths %q and %q differ only by case or Unicode form; rename one", earlier.path, later.path)
	case earlier.isFolder != later.isFolder:
		return fault.New(fault.Invalid, "path %q is both a file and a folder; rename one", later.path)
	case !later.isFolder:
		return fault.New(fault.Invalid, "path %q is listed twice; remove one", later.path)
	default:
		return nil
	}
}

// fold normalizes case and Unicode form, so that names which macOS treats as the same become equal.
func fold(path string) string {
	for i := range len(path) {
		if path[i] >= utf8.RuneSelf {
			return norm.NFD.String(cases.Fold().String(norm.NFD.String(path)))
		}
	}
	return strings.ToLower(path)
}
