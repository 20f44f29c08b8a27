package compare

import (
	"context"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/belay/belay/internal/git"
	"github.com/belay/belay/internal/wire"
)

const (
	contextLines = 3
	// rowBytes is the length at which a line goes on in another row.
	rowBytes = 4 << 10
	// A file's first rows are few, since several files are read at once.
	firstRows, firstBytes = 300, 24 << 10
	laterRows, laterBytes = 2000, 256 << 10
	maxWholeTextBytes     = 64 << 10
)

func (c Comparison) lines(ctx context.Context, want wire.LinesToRead) ([]wire.FileDiff, error) {
	diffs := []wire.FileDiff{}
	placing := c.newPlacer()
	for _, f := range c.selected(want.FileRange) {
		diff, err := c.fileDiff(ctx, f, want, placing.placesIn(ctx, f, want.Anchors))
		if err != nil {
			return nil, err
		}
		diffs = append(diffs, diff)
	}
	return diffs, nil
}

func (c Comparison) fileDiff(ctx context.Context, f file, want wire.LinesToRead, places []wire.CommentPlace) (wire.FileDiff, error) {
	old, now, err := c.read(ctx, f)
	diff := wire.FileDiff{
		DiffFile: f.DiffFile, OldSize: old.size, Size: now.size, OldImage: old.imageType != "", Image: now.imageType != "",
		Binary: old.binary || now.binary, TooLarge: max(old.size, now.size) > maxComparedBytes,
		Lines: []wire.DiffLine{}, Places: places,
	}
	if err != nil || diff.Binary || diff.TooLarge {
		return diff, err
	}
	edits := []edit{{removed: countLines(old.text), added: countLines(now.text)}}
	if f.oldID != "" && f.id != "" && f.OldMode != git.ModeSubmodule && f.Mode != git.ModeSubmodule {
		if edits, err = c.edits(ctx, f.oldID, f.id); err != nil {
			return diff, err
		}
	}
	layOut(&diff, old.text, now.text, edits, want)
	if len(diff.Lines) > 0 && max(old.size, now.size) <= maxWholeTextBytes {
		diff.OldText, diff.Text = escapeText(old.text), escapeText(now.text)
	}
	return diff, nil
}

func countLines(text string) int {
	count := strings.Count(text, "\n")
	if text != "" && !strings.HasSuffix(text, "\n") {
		count++
	}
	return count
}

// cursor reads one version line by line.
type cursor struct {
	rest   string
	number int
}

// next returns the next line with its line feed.
func (c *cursor) next() string {
	end := strings.IndexByte(c.rest, '\n') + 1
	if end == 0 {
		end = len(c.rest)
	}
	line := c.rest[:end]
	c.rest, c.number = c.rest[end:], c.number+1
	return line
}

// layOut walks through both versions, counts the rows and the changed lines, and keeps the rows that are wanted.
func layOut(diff *wire.FileDiff, oldText, newText string, edits []edit, want wire.LinesToRead) {
	rows := rowWriter{diff: diff, want: want, rowsLeft: laterRows, bytesLeft: laterBytes}
	if want.Row == 0 && !want.Unchanged {
		rows.rowsLeft, rows.bytesLeft = firstRows, firstBytes
	}
	old, now := cursor{rest: oldText}, cursor{rest: newText}
	shownUntil := 0
	unchanged := func(nearNextEdit bool) {
		old.next()
		line := now.next()
		rows.add(old.number, now.number, line, nearNextEdit || old.number <= shownUntil || isNearComment(diff.Places, old.number, now.number))
	}
	for _, e := range edits {
		for old.number < e.at {
			unchanged(e.at-old.number <= contextLines)
		}
		for range e.removed {
			line := old.next()
			rows.add(old.number, 0, line, true)
		}
		for range e.added {
			line := now.next()
			rows.add(0, now.number, line, true)
		}
		diff.LinesRemoved, diff.LinesAdded, shownUntil = diff.LinesRemoved+e.removed, diff.LinesAdded+e.added, old.number+contextLines
	}
	for now.rest != "" {
		unchanged(false)
	}
}

func isNearComment(places []wire.CommentPlace, old, now int) bool {
	return slices.ContainsFunc(places, func(p wire.CommentPlace) bool {
		number := now
		if p.Old {
			number = old
		}
		return p.Line > 0 && number >= p.StartLine-contextLines && number <= p.Line+contextLines
	})
}

// rowWriter numbers a file's rows, and keeps the wanted ones while they fit.
type rowWriter struct {
	diff                *wire.FileDiff
	want                wire.LinesToRead
	rowsLeft, bytesLeft int
}

func (w *rowWriter) add(old, now int, line string, shown bool) {
	text, hasNewline := strings.CutSuffix(line, "\n")
	for first := true; first || text != ""; first = false {
		end := min(len(text), rowBytes)
		for end < len(text) && end > rowBytes-utf8.UTFMax && !utf8.RuneStart(text[end]) {
			end--
		}
		row := wire.DiffLine{Row: w.diff.Rows, Old: old, New: now, Text: text[:end], Continued: !first}
		text = text[end:]
		row.NoNewline = !hasNewline && text == ""
		w.diff.Rows++
		switch {
		case !shown && !w.want.Unchanged, row.Row < w.want.Row, w.want.EndRow > 0 && row.Row >= w.want.EndRow, w.diff.NextRow > 0:
		case w.rowsLeft <= 0 || w.bytesLeft <= 0:
			w.diff.NextRow = row.Row
		default:
			row.Text = escapeText(row.Text)
			w.diff.Lines = append(w.diff.Lines, row)
			w.rowsLeft, w.bytesLeft = w.rowsLeft-1, w.bytesLeft-len(row.Text)
		}
	}
}
