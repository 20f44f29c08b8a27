package compare

import (
	"cmp"
	"context"
	"regexp"
	"strconv"
	"strings"
)

// edit replaces some lines. at is how many lines of the old version come before it.
type edit struct{ at, removed, added int }

var hunkHeader = regexp.MustCompile(`^@@ -(\d+)(?:,(\d+))? \+\d+(?:,(\d+))? @@`)

// edits returns what turns one blob into another, in order.
func (c Comparison) edits(ctx context.Context, from, to string) ([]edit, error) {
	if from == to {
		return nil, nil
	}
	patch, err := c.repo.WithEnv("GIT_DIFF_OPTS=").Output(ctx, "diff", "--no-color", "--no-ext-diff", "--no-textconv", "--no-relative",
		"--text", "--histogram", "--unified=0", "--inter-hunk-context=0", from, to, "--")
	return parseEdits(patch), err
}

// parseEdits reads the hunk headers of a patch that has no context lines.
func parseEdits(patch string) (edits []edit) {
	for line := range strings.Lines(patch) {
		if line[0] != '@' {
			continue
		}
		if numbers := hunkHeader.FindStringSubmatch(line); numbers != nil {
			var e edit
			e.at, _ = strconv.Atoi(numbers[1]) // they are digits
			e.removed, _ = strconv.Atoi(cmp.Or(numbers[2], "1"))
			e.added, _ = strconv.Atoi(cmp.Or(numbers[3], "1"))
			if e.removed > 0 {
				e.at--
			}
			edits = append(edits, e)
		}
	}
	return edits
}

// follow returns how far the edits move the lines from first to last. kept is false if one of them touches those lines.
func follow(edits []edit, first, last int) (by int, kept bool) {
	for _, e := range edits {
		switch {
		case e.at >= last:
			return by, true
		case e.at+e.removed >= first:
			return 0, false
		}
		by += e.added - e.removed
	}
	return by, true
}

// keptLines returns the numbers that the lines from first to last have after the edits, without those that are replaced.
func keptLines(edits []edit, first, last int) (numbers []int) {
	for line := first; line <= last; line++ {
		if by, kept := follow(edits, line, line); kept {
			numbers = append(numbers, line+by)
		}
	}
	return numbers
}
