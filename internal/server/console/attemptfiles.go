package console

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/belay/belay/internal/wire"
)

const (
	// maxAlignedRows bounds the rows of all the attempts on one page. A file that does not fit is shown as a link.
	maxAlignedRows = 6000
	// rowBytes is how much of a long line counts as one row.
	rowBytes = 200
	// maxColouredBytes is the longest line that a file with colours may have.
	maxColouredBytes = 4 << 10
	// alignedHighlightLimit is the time for the colours of a whole page. The files that it does not reach are plain.
	alignedHighlightLimit = 3 * time.Second
)

// alignedFile is one file across the attempts. It has a cell for each column, or none if it does not fit on the page.
type alignedFile struct {
	path      string
	changedBy int
	cells     []alignedCell
}

// alignedCell is one attempt's change to a file. patchFile is nil if it has none.
type alignedCell struct {
	*patchFile
	hunks []diffBlock
	// sameAs is the number of a better ranked attempt with the same change, or 0.
	sameAs int
}

// alignFiles lists every file that an attempt has changed, by path. If only is set, it gives just that file, whatever its size.
func alignFiles(columns []attemptColumn, only string) (files []alignedFile) {
	byPath := map[string][]alignedCell{}
	for i, column := range columns {
		for _, file := range column.files {
			if only != "" && file.path != only {
				continue
			}
			if byPath[file.path] == nil {
				byPath[file.path] = make([]alignedCell, len(columns))
			}
			byPath[file.path][i].patchFile = file
		}
	}
	room, deadline := maxAlignedRows, time.Now().Add(alignedHighlightLimit)
	for _, path := range slices.Sorted(maps.Keys(byPath)) {
		file, rows := alignedFile{path: path}, len(columns)
		for _, cell := range byPath[path] {
			if cell.patchFile != nil {
				file.changedBy++
				rows += cell.rowCount()
			}
		}
		if rows <= room || only != "" {
			room -= rows
			file.cells = byPath[path]
			fillCells(file.cells, columns, deadline)
		}
		files = append(files, file)
	}
	return files
}

func (c alignedCell) rowCount() (rows int) {
	for _, line := range c.lines {
		rows += 1 + len(line.text)/rowBytes
	}
	return rows
}

func fillCells(cells []alignedCell, columns []attemptColumn, deadline time.Time) {
	for i, cell := range cells {
		if cell.patchFile == nil {
			continue
		}
		// Two binary changes, and two that are cut short, may differ in what the patches leave out.
		twin := slices.IndexFunc(cells[:i], func(other alignedCell) bool {
			return other.patchFile != nil && len(cell.lines) > 0 && slices.Equal(other.lines, cell.lines) && slices.Equal(other.notes, cell.notes)
		})
		if twin >= 0 && !columns[i].truncated && !columns[twin].truncated {
			cells[i].hunks, cells[i].sameAs = cells[twin].hunks, columns[twin].Number
			continue
		}
		cells[i].hunks = hunksOf(cell.lines)
		if time.Now().Before(deadline) && !slices.ContainsFunc(cell.lines, func(l patchLine) bool { return len(l.text) > maxColouredBytes }) {
			highlightBlocks(cells[i].hunks, wire.FileDiff{DiffFile: wire.DiffFile{Path: cell.path}})
		}
	}
}

// hunksOf turns a stored patch's lines into the rows that the Changes page draws.
func hunksOf(lines []patchLine) (hunks []diffBlock) {
	for _, line := range lines {
		if line.kind == "hunk" {
			hunks = append(hunks, diffBlock{})
			continue
		}
		if len(hunks) == 0 || line.text == "" {
			continue
		}
		hunk := &hunks[len(hunks)-1]
		if !strings.HasPrefix(line.text, `\`) {
			old, _ := strconv.Atoi(line.old) // 0 if the line is not in that version
			now, _ := strconv.Atoi(line.now)
			hunk.rows = append(hunk.rows, diffRow{DiffLine: wire.DiffLine{Old: old, New: now, Text: line.text[1:]}})
		} else if len(hunk.rows) > 0 {
			hunk.rows[len(hunk.rows)-1].NoNewline = true
		}
	}
	return hunks
}

// notesInWords gives git's header lines, with the usual ones shortened.
func (c alignedCell) notesInWords() string {
	plain := strings.NewReplacer("new file mode 100644", "new file", "deleted file mode 100644", "deleted")
	return visible(plain.Replace(strings.Join(c.notes, ", ")))
}
