package teamfile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/internal/fault"
)

// maxProblems keeps the answer to a wholly wrong file small.
const maxProblems = 50

// Problem is one flaw of a file.
type Problem struct {
	File    string `json:"file"`
	Line    int    `json:"line"`
	Message string `json:"message"`
}

// Place is the way to a value from the top of its file.
type Place string

// At is the place of a value by its keys and indexes.
func At(steps ...any) Place { return Place("").At(steps...) }

// At is a place below this one.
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
	// An anchor's flaw comes up at each of its aliases.
	if !r.full() && !slices.Contains(r.problems, problem) {
		r.problems = append(r.problems, problem)
	}
}

func (r *Report) full() bool { return len(r.problems) >= maxProblems }

// line is that of the place, or else of the closest one above it that the file has.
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
	return refusal(fault.Invalid, r.problems)
}

// Locate gives a service's refusal of the entry at a place its line: that of the field which the
// message starts with, if it does. Any other error stays as it is.
func (r *Report) Locate(at Place, what string, err error) error {
	if err == nil || fault.Is(err, fault.Internal) {
		return err
	}
	coded := fault.From(err)
	field := coded.Message[:max(strings.IndexAny(coded.Message, " :["), 0)]
	return refusal(coded.Code, []Problem{{File: r.file, Line: max(r.line(at.At(field)), 1), Message: what + ": " + err.Error()}})
}

func refusal(code fault.Code, problems []Problem) error {
	lines := make([]string, len(problems))
	for i, p := range problems {
		lines[i] = fmt.Sprintf("%s:%d: %s", p.File, p.Line, p.Message)
	}
	return fault.New(code, "%s", strings.Join(lines, "\n")).With(struct {
		Problems []Problem `json:"problems"`
	}{problems})
}

// Hint goes on a sentence about an unknown name with the nearest of the valid ones, if there is any.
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
			d = min(d, 2) // timeout is timeoutSeconds, however many letters it lacks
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
