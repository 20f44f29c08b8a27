package review

import (
	"fmt"

	"github.com/belay/belay/internal/git"
	"github.com/belay/belay/internal/store/db"
	"github.com/belay/belay/internal/stringx"
	"github.com/belay/belay/internal/wire"
)

// forgePlace tells the agent where a comment from a forge is. A forge counts lines in the commit, or where its branch started.
func forgePlace(row db.LineComment) string {
	lines := linesInWords(row.Path, int(row.StartLine), int(row.Line))
	if row.OldSide {
		return lines + " as it was before your change, which was reviewed at " + git.Short(row.CommitID)
	}
	return lines + " at " + git.Short(row.CommitID)
}

// draftPlace tells the agent where the lines of a diff are in a commit. head is the tip that the diff shows.
func draftPlace(shown wire.LineRange, head string, source wire.LineSource) string {
	const merged = ", quoted from its merge with the target branch"
	wholeFile := stringx.Code(shown.Path) + " at " + git.Short(head)
	lines := linesInWords(source.Path, source.First, source.Last) + " at " + git.Short(source.Commit)
	switch {
	case shown.Last == 0:
		return wholeFile
	case source.Commit == "":
		return wholeFile + merged
	case shown.Old:
		return lines + ", as it was before the reviewed commit " + git.Short(head)
	case source.Commit != head:
		return lines + " of the target branch, in lines that the reviewed commit " + git.Short(head) + " lacks"
	case source.Partial:
		return lines + merged
	}
	return lines
}

func linesInWords(path string, first, last int) string {
	switch {
	case first > 0 && first != last:
		path += fmt.Sprintf(":%d-%d", first, last)
	case last > 0:
		path += fmt.Sprintf(":%d", last)
	}
	return stringx.Code(path)
}
