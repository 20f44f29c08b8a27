package teamfile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/internal/fault"
)

// maxProblems limits the problems that are reported for one file.
const maxProblems = 50

// Problem is one flaw of a file.
type Problem struct {
	File    string `json:"file"`
	Line    int    `json:"line"`
	Message string `json:"message"`
}

// Place is the path to a value in a YAML file: its keys and indexes, each preceded by a NUL byte.
type Place string

// At returns the place that these keys and indexes lead to from the top of the file.
func At(steps ...any) Place { return Place("").At(steps...) }

// At returns the place that these keys and indexes lead to from p.
func (p Place) At(steps ...any) Place {
	for _, step := range steps {
		p += Place(fmt.Sprint("\x00", step))
	}
	return p
}

// Report gathers the problems of one file, and knows the line of each of its values.
type Report struct {
	file     string
	lines    map[Place]int
	problems []Problem
}

func (r *Report) addAtLine(line int, format string, args ...any) {
	problem := Problem{File: r.file, Line: max(line, 1), Message: fmt.Sprintf(format, args...)}
	// Drop duplicates, since a problem in an anchored value is found again at each alias.
	if !r.full() && !slices.Contains(r.problems, problem) {
		r.problems = append(r.problems, problem)
	}
}

func (r *Report) full() bool { return len(r.problems) >= maxProblems }

// line returns the line number of a place. If the file lacks that place, it uses the closest ancestor.
func (r *Report) line(at Place) int {
	for at != "" && r.lines[at] == 0 {
		at = at[:strings.LastIndexByte(string(at), 0)]
	}
	return r.lines[at]
}

// Add notes a problem at a place.
func (r *Report) Add(at Place, format string, args ...any) { r.addAtLine(r.line(at), format, args...) }

// Err is nil, or one error with a line for each problem.
func (r *Report) Err() error {
	if len(r.problems) == 0 {
		return nil
	}
	slices.SortStableFunc(r.problems, func(a, b Problem) int { return cmp.Compare(a.Line, b.Line) })
	return problemsError(fault.Invalid, r.problems)
}

// Locate adds the file name, the line and what to an error that a service returned for the entry at a place. If the message
// starts with the name of one of the entry's fields, it uses that field's line. It returns nil and internal errors
// unchanged.
func (r *Report) Locate(at Place, what string, err error) error {
	if err == nil || fault.Is(err, fault.Internal) {
		return err
	}
	coded := fault.From(err)
	field := coded.Message[:max(strings.IndexAny(coded.Message, " :["), 0)]
	return problemsError(coded.Code, []Problem{{File: r.file, Line: max(r.line(at.At(field)), 1), Message: what + ": " + err.Error()}})
}

func problemsError(code fault.Code, problems []Problem) error {
	lines := make([]string, len(problems))
	for i, p := range problems {
		lines[i] = fmt.Sprintf("%s:%d: %s", p.File, p.Line, p.Message)
	}
	return fault.New(code, "%s", strings.Join(lines, "\n")).With(struct {
		Problems []Problem `json:"problems"`
	}{problems})
}

// Hint returns a suffix for a message about an unknown name, which suggests the most similar valid name. It returns "" if
// valid is empty.
func Hint(name string, valid []string) string {
	if len(valid) == 0 {
		return ""
	}
	var nearest string
	least := -1
	for _, candidate := range slices.Sorted(slices.Values(valid)) {
		a, b := strings.ToLower(fmt.Sprintf("%.100s", name)), strings.ToLower(fmt.Sprintf("%.100s", candidate))
		d := distance([]rune(a), []rune(b))
		if len(a) > 2 && (strings.Contains(b, a) || strings.Contains(a, b)) {
			d = min(d, 2) // treat a substring as close, so that timeout suggests timeoutSeconds
		}
		if least < 0 || d < least {
			nearest, least = candidate, d
		}
	}
	return fmt.Sprintf("; the nearest is %q", nearest)
}

// distance counts the insertions, deletions, replacements and swaps that turn a into b.
func distance(a, b []rune) int {
	rows := make([][]int, len(a)+1)
	for i := range rows {
		rows[i] = make([]int, len(b)+1)
		for j := range rows[i] {
			switch {
			case i == 0 || j == 0:
				rows[i][j] = i + j
			case a[i-1] == b[j-1]:
				rows[i][j] = rows[i-1][j-1]
			case i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1]:
				rows[i][j] = 1 + min(rows[i-2][j-2], rows[i-1][j], rows[i][j-1])
			default:
				rows[i][j] = 1 + min(rows[i-1][j-1], rows[i-1][j], rows[i][j-1])
			}
		}
	}
	return rows[len(a)][len(b)]
}
