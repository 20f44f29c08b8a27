package cli

import (
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/mattn/go-isatty"

	"github.com/belay/belay/internal/jsonx"
)

// style is an ANSI style, used only on a terminal.
type style string

const (
	plain  style = ""
	bold   style = "1"
	dim    style = "2"
	red    style = "31"
	green  style = "32"
	yellow style = "33"
	cyan   style = "36"
)

// printer writes to stdout or stderr. It strips control sequences, since much of the text comes from agents.
type printer struct {
	w        io.Writer
	terminal bool
	colour   bool
}

func newPrinter(file *os.File) *printer {
	terminal := isatty.IsTerminal(file.Fd())
	return &printer{w: file, terminal: terminal, colour: terminal && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"}
}

// inert replaces control characters and bidirectional marks, which a terminal would act on.
func inert(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\r':
			return -1
		case r != '\n' && r != '\t' && unicode.IsControl(r), unicode.Is(unicode.Bidi_Control, r):
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

func oneLine(text string) string { return strings.Join(strings.Fields(inert(text)), " ") }

func (p *printer) write(s style, text string) {
	text = inert(text)
	if p.colour && s != plain {
		text = "\x1b[" + string(s) + "m" + text + "\x1b[0m"
	}
	_, _ = io.WriteString(p.w, text) // there is nowhere to report a closed terminal
}

// Write implements io.Writer, so that a program's output or a download can be copied to the printer. A multi-byte character
// that is split between two writes is lost.
func (p *printer) Write(data []byte) (int, error) {
	p.write(plain, string(data))
	return len(data), nil
}

// verbatim returns a writer that passes exact bytes to a pipe or a file, but still filters them for a terminal.
func (p *printer) verbatim() io.Writer {
	if p.terminal {
		return p
	}
	return p.w
}

func (p *printer) styled(s style, format string, args ...any) {
	p.write(s, fmt.Sprintf(format, args...))
	p.write(plain, "\n")
}

func (p *printer) line(format string, args ...any) { p.styled(plain, format, args...) }

// json prints a value as JSON, without removing any characters. The JSON encoder escapes most control characters, and json
// escapes the rest.
func (p *printer) json(v any) error {
	var encoded strings.Builder
	encoder := jsonx.NewEncoder(&encoded)
	if p.terminal {
		encoder.SetIndent("", "  ")
	}
	if err := encoder.Encode(v); err != nil {
		return err
	}
	var escaped strings.Builder
	for _, r := range encoded.String() {
		if r >= 0x7f && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			fmt.Fprintf(&escaped, `\u%04x`, r)
		} else {
			escaped.WriteRune(r)
		}
	}
	_, err := io.WriteString(p.w, escaped.String())
	return err
}

// table prints rows in columns.
func (p *printer) table(rows [][]string) {
	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = oneLine(cell)
		}
		_, _ = fmt.Fprintln(columns, strings.Join(cells, "\t"))
	}
	_ = columns.Flush() // a strings.Builder cannot fail
	for line := range strings.Lines(text.String()) {
		p.line("%s", strings.TrimRight(line, " \n"))
	}
}

// fields prints alternating names and values as two columns, and skips those with an empty value.
func (p *printer) fields(pairs ...string) {
	var rows [][]string
	for i := 0; i+1 < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			rows = append(rows, pairs[i:i+2])
		}
	}
	p.table(rows)
}

// printList prints items as JSON or as a table. In place of an empty table it prints whenEmpty to stderr.
func printList[T any](a *app, items []T, whenEmpty string, header []string, row func(T) []string) error {
	if a.json {
		return a.out.json(append([]T{}, items...)) // never null
	}
	if len(items) == 0 {
		a.err.line("%s", whenEmpty)
		return nil
	}
	rows := [][]string{header}
	for _, item := range items {
		rows = append(rows, row(item))
	}
	a.out.table(rows)
	return nil
}

func when(t time.Time) string { return t.Local().Format("2006-01-02 15:04") }

// short abbreviates a digest or a commit id to 12 characters, which is enough to identify it.
func short(digest string) string { return digest[:min(len(digest), 12)] }
