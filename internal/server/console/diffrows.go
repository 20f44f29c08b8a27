package console

import (
	"cmp"
	"fmt"
	"html"
	"slices"
	"strings"
	"time"

	"github.com/a-h/templ"

	"github.com/belay/belay/internal/control/review"
	"github.com/belay/belay/internal/highlight"
	"github.com/belay/belay/internal/wire"
)

// highlightLimit is the time for the colours of one version of a file. The lines that it does not reach are plain.
const highlightLimit = 400 * time.Millisecond

// diffRow is a line with its colours and its changed words.
type diffRow struct {
	wire.DiffLine
	colours, changed []highlight.Span
}

func (r diffRow) kind() string {
	switch {
	case r.Old == 0:
		return "add"
	case r.New == 0:
		return "del"
	}
	return "same"
}

// diffBlock is either rows that follow each other, or the rows from start to end that are left out.
type diffBlock struct {
	rows       []diffRow
	start, end int
	// pending rows are left out only because they did not fit. unchanged is how they were asked for.
	pending, unchanged bool
}

// diffBlocksOf arranges the answer to a query, with a gap for each stretch of the query's rows that it lacks.
func diffBlocksOf(file wire.FileDiff, query review.DiffLinesQuery) (blocks []diffBlock) {
	next := query.Row
	for _, line := range file.Lines {
		if line.Row > next {
			blocks = append(blocks, diffBlock{start: next, end: line.Row})
		}
		if line.Row > next || len(blocks) == 0 {
			blocks = append(blocks, diffBlock{})
		}
		last := &blocks[len(blocks)-1]
		last.rows, next = append(last.rows, diffRow{DiffLine: line}), line.Row+1
	}
	if end := min(cmp.Or(query.EndRow, file.Rows), file.Rows); next < end {
		blocks = append(blocks, diffBlock{start: next, end: end, pending: file.NextRow > 0, unchanged: query.Unchanged})
	}
	highlightBlocks(blocks, file)
	return blocks
}

// highlightBlocks sets the colours and the changed words of a file's rows.
func highlightBlocks(blocks []diffBlock, file wire.FileDiff) {
	colour(blocks, file.Path, file.Text, func(r diffRow) int { return r.New }, func(r diffRow) bool { return r.New > 0 })
	oldPath := cmp.Or(file.OldPath, file.Path)
	colour(blocks, oldPath, file.OldText, func(r diffRow) int { return r.Old }, func(r diffRow) bool { return r.New == 0 })
	for _, block := range blocks {
		for _, pair := range pairRows(block.rows) {
			if old, now := pair[0], pair[1]; old != nil && now != nil && old != now {
				old.changed, now.changed = highlight.ChangedWords(old.Text, now.Text)
			}
		}
	}
}

// colour sets the colours of the wanted rows from one version, in which number gives a row's line. Without the whole text, each
// block is read as if the file began there.
func colour(blocks []diffBlock, path, whole string, number func(diffRow) int, wanted func(diffRow) bool) {
	var groups [][]*diffRow
	for _, block := range blocks {
		if whole == "" || groups == nil {
			groups = append(groups, nil)
		}
		for i, row := range block.rows {
			if number(row) > 0 && !row.Continued {
				groups[len(groups)-1] = append(groups[len(groups)-1], &block.rows[i])
			}
		}
	}
	deadline := time.Now().Add(highlightLimit)
	for _, rows := range groups {
		var own strings.Builder
		lineOf, needed := make([]int, len(rows)), 0
		for i, row := range rows {
			own.WriteString(row.Text + "\n")
			if lineOf[i] = either(whole == "", i, number(*row)-1); wanted(*row) {
				needed = lineOf[i] + 1
			}
		}
		lines := highlight.Lines(path, cmp.Or(whole, own.String()), needed, deadline)
		for i, row := range rows {
			if wanted(*row) && lineOf[i] < len(lines) {
				row.colours = lines[lineOf[i]]
			}
		}
	}
}

// pairRows puts each removed row beside the added one that replaces it. An unchanged row is on both sides.
func pairRows(rows []diffRow) (pairs [][2]*diffRow) {
	unpaired := 0
	for i := range rows {
		switch row := &rows[i]; {
		case row.New == 0:
			if i > 0 && rows[i-1].New != 0 {
				unpaired = len(pairs)
			}
			pairs = append(pairs, [2]*diffRow{row, nil})
		case row.Old == 0 && unpaired < len(pairs):
			pairs[unpaired][1] = row
			unpaired++
		default:
			pairs = append(pairs, [2]*diffRow{either(row.Old == 0, nil, row), row})
			unpaired = len(pairs)
		}
	}
	return pairs
}

// rowsView draws rows. It is not a template, since no space may come between the parts of a line.
func rowsView(rows []diffRow, split bool) templ.Component {
	var out strings.Builder
	if !split {
		for _, row := range rows {
			fmt.Fprintf(&out, `<div class="ln %s">`, row.kind())
			writeNumber(&out, row, "o", row.Old)
			writeNumber(&out, row, "n", row.New)
			writeCode(&out, row)
			out.WriteString("</div>")
		}
		return templ.Raw(out.String())
	}
	for _, pair := range pairRows(rows) {
		out.WriteString(`<div class="pair">`)
		for side, row := range pair {
			if row == nil {
				out.WriteString(`<div class="blank"></div>`)
				continue
			}
			fmt.Fprintf(&out, `<div class="ln %s">`, row.kind())
			writeNumber(&out, *row, either(side == 0, "o", "n"), either(side == 0, row.Old, row.New))
			writeCode(&out, *row)
			out.WriteString("</div>")
		}
		out.WriteString("</div>")
	}
	return templ.Raw(out.String())
}

func writeNumber(out *strings.Builder, row diffRow, side string, number int) {
	if number == 0 || row.Continued {
		out.WriteString("<i></i>")
	} else {
		fmt.Fprintf(out, `<i data-%s="%d">%[2]d</i>`, side, number)
	}
}

func writeCode(out *strings.Builder, row diffRow) {
	spanAt := func(spans []highlight.Span, at int) int {
		return slices.IndexFunc(spans, func(s highlight.Span) bool { return s.Start <= at && at < s.End })
	}
	text := row.Text
	// A carriage return at the end is shown only where it is what has changed.
	if strings.HasSuffix(text, "\r") && spanAt(row.changed, len(text)-1) < 0 {
		text = text[:len(text)-1]
	}
	cuts := []int{0, len(text)}
	for _, span := range slices.Concat(row.colours, row.changed) {
		cuts = append(cuts, min(span.Start, len(text)), min(span.End, len(text)))
	}
	slices.Sort(cuts)
	cuts = slices.Compact(cuts)
	out.WriteString("<code>")
	for i, start := range cuts[:len(cuts)-1] {
		piece := inertCode(text[start:cuts[i+1]])
		if at := spanAt(row.colours, start); at >= 0 {
			piece = `<span class="` + string(row.colours[at].Class) + `">` + piece + "</span>"
		}
		if spanAt(row.changed, start) >= 0 {
			piece = "<mark>" + piece + "</mark>"
		}
		out.WriteString(piece)
	}
	if row.NoNewline {
		out.WriteString(`<u class="eof" title="No line feed at the end of the file"></u>`)
	}
	out.WriteString("</code>")
}

// inertCode escapes text as HTML, and spells out and marks each character that could hide, reorder or break it.
func inertCode(text string) string {
	var out strings.Builder
	start := 0
	for at, r := range text {
		if hides(r) || r == '\u2028' || r == '\u2029' {
			fmt.Fprintf(&out, either(r > 0xffff, `%s<u>\U%08x</u>`, `%s<u>\u%04x</u>`), html.EscapeString(text[start:at]), r)
			start = at + len(string(r))
		}
	}
	return out.String() + html.EscapeString(text[min(start, len(text)):])
}
