// Package frontmatter parses a SKILL.md leniently, and rewrites it in the strict form that providers need.
//
// The slips that published skills have are repaired, with a warning. Any other is an error with a line number.
package frontmatter

import (
	"fmt"
	"slices"
	"strings"
)

// Document is a SKILL.md whose front matter has a name and a description.
type Document struct {
	Name, Description string
	// Header is the front matter as strictly valid YAML, including its opening and closing --- lines.
	Header string
	// Body is the rest, as UTF-8 with LF line endings.
	Body     string
	Warnings []Problem
}

// Text returns the whole file for a provider. If nothing needed repair, it is the original, byte for byte.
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

// reader is the state of parsing one file.
type reader struct {
	// openingLine is the line number of the opening dashes. Line numbers in the YAML are relative to it.
	openingLine int
	// original is the YAML before any repair.
	original string
	warnings []Problem
	// repaired is set if a provider cannot be given the original YAML, so that the header must be generated from the parsed fields.
	repaired bool
}

func (r *reader) warn(line int, format string, args ...any) {
	r.warnings = append(r.warnings, problem(line, format, args...))
}

func (r *reader) warnRepaired(line int, format string, args ...any) {
	r.repaired = true
	r.warn(line, format, args...)
}

// Parse parses a SKILL.md. folder is the name of the folder that contains the file, and may be empty. Any error is a Problem.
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
	r.original = strings.Join(parts.yaml, "\n")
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
	if r.repaired {
		if d.Header, err = render(fields); err != nil {
			return nil, problem(r.openingLine, "the front matter cannot be written as plain YAML; remove its anchors and tags")
		}
	}
	slices.SortStableFunc(r.warnings, func(a, b Problem) int { return a.Line - b.Line })
	d.Warnings = r.warnings
	return d, nil
}
