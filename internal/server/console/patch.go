package console

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

	"github.com/belay/belay/internal/git"
)

// maxShownLines bounds the diff lines on one page. A file that does not fit is shown as a link.
const maxShownLines = 1500

type patchLine struct {
	// kind is add, del, hunk or same.
	kind     string
	old, now string
	text     string
}

type patchFile struct {
	path           string
	added, removed int
	// notes are git's header lines about a rename, a mode change or a binary file.
	notes []string
	lines []patchLine
}

var hunkHeader = regexp.MustCompile(`^@@ -(\d+)(?:,\d+)? \+(\d+)`)

// parsePatch reads what git diff prints, or one file's unified diff.
func parsePatch(patch string) (files []*patchFile) {
	for _, part := range git.SplitPatch(patch) {
		file := &patchFile{path: part.Path}
		for line := range strings.Lines(part.Header) {
			if !strings.HasPrefix(line, "diff ") {
				file.readHeader(strings.TrimSuffix(line, "\n"))
			}
		}
		file.readHunks(part.Hunks)
		files = append(files, file)
	}
	return files
}

func (f *patchFile) readHunks(hunks string) {
	var old, now int
	for line := range strings.Lines(hunks) {
		line = strings.TrimSuffix(line, "\n")
		shown := patchLine{kind: "same", text: line}
		switch hunk := hunkHeader.FindStringSubmatch(line); {
		case hunk != nil:
			old, _ = strconv.Atoi(hunk[1]) // they are digits
			now, _ = strconv.Atoi(hunk[2])
			shown.kind = "hunk"
		case strings.HasPrefix(line, "+"):
			shown.kind, shown.now = "add", strconv.Itoa(now)
			now, f.added = now+1, f.added+1
		case strings.HasPrefix(line, "-"):
			shown.kind, shown.old = "del", strconv.Itoa(old)
			old, f.removed = old+1, f.removed+1
		case !strings.HasPrefix(line, `\`):
			shown.old, shown.now = strconv.Itoa(old), strconv.Itoa(now)
			old, now = old+1, now+1
		}
		f.lines = append(f.lines, shown)
	}
}

func (f *patchFile) readHeader(line string) {
	switch word, rest, _ := strings.Cut(line, " "); word {
	case "+++":
		if path, exists := strings.CutPrefix(strings.TrimSuffix(rest, "\t"), "b/"); exists {
			f.path = cmp.Or(path, f.path)
		}
	case "---", "index", "similarity":
	default:
		f.notes = append(f.notes, line)
	}
}
