// Package frontmatter reads a SKILL.md as people save it, and writes it as providers need it.
//
// A slip with one plain meaning is mended, with a warning. Anything else is an error with its line.
package frontmatter

import (
	"fmt"
	"slices"
	"strings"
)

// Document is a SKILL.md whose front matter has a name and a description.
type Document struct {
	Name, Description string
	// Header is the front matter, strictly valid, with its two lines of dashes.
	Header string
	// Body is the rest, as UTF-8 with LF line endings.
	Body     string
	Warnings []Problem
}

// Text is the whole file for a provider. It is the original, byte for byte, if that needed no mending.
func (d *Document) Text() string { return d.Header + d.Body }

// Problem is a flaw at a line of the file, counted from 1.
type Problem struct {
	Line  int
	Cause string
}

func (p Problem) Error() string { return fmt.Sprintf("%d: %s", p.Line, p.Cause) }

func problem(line int, format string, args ...any) Problem {
	return Problem{Line: line, Cause: fmt.Sprintf(format, args...)}
}

// reader holds what reading one file has found so far.
type reader struct {
	// opener is the line of the first dashes, which the lines of the YAML count from.
	opener int
	// written is the YAML before any mending.
	written  string
	warnings []Problem
	// mended says that the YAML as it was written cannot be given to a provider.
	mended bool
}

func (r *reader) warn(line int, format string, args ...any) {
	r.warnings = append(r.warnings, problem(line, format, args...))
}

func (r *reader) mend(line int, format string, args ...any) {
	r.mended = true
	r.warn(line, format, args...)
}

// Parse reads a SKILL.md that lies in the named folder; the name may be empty. Its error is a Problem.
func Parse(data []byte, folder string) (*Document, error) {
	var r reader
	text, err := decode(data)
	if err != nil {
		return nil, err
	}
	parts, err := r.split(text)
	if err != nil {
		return nil, err
	}
	r.written = strings.Join(parts.yaml, "\n")
	r.warnOfSwallowedBody(parts.yaml)
	fields, err := r.parse(parts.yaml)
	if err != nil {
		return nil, err
	}
	d := &Document{Body: parts.body}
	if err := r.readFields(d, fields, folder); err != nil {
		return nil, err
	}
	d.Header = fence + "\n" + strings.Join(parts.yaml, "\n") + "\n" + fence + "\n"
	if r.mended {
		if d.Header, err = render(fields); err != nil {
			return nil, problem(r.opener, "the front matter cannot be written as plain YAML; remove its anchors and tags")
		}
	}
	slices.SortStableFunc(r.warnings, func(a, b Problem) int { return a.Line - b.Line })
	d.Warnings = r.warnings
	return d, nil
}
