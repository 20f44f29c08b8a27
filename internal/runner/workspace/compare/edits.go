package compare

import (
	"cmp"
	"context"
	"regexp"
	"strconv"
	"strings"

	"github.com/belay/belay/internal/git"
	"github.com/belay/belay/internal/wire"
)

// edit replaces some lines. at is how many lines of the old version come before it.
type edit struct{ at, removed, added int }

var hunkHeader = regexp.MustCompile(`^@@ -(\d+)(?:,(\d+))? \+\d+(?:,(\d+))? @@`)

// edits returns what turns one blob into another, in order.
func (c Comparison) edits(ctx context.Context, from, to string) (edits []edit, err error) {
	if from == to {
		return nil, nil
	}
	patch, err := c.repo.WithEnv("GIT_DIFF_OPTS=").Output(ctx, "diff", "--no-color", "--no-ext-diff", "--no-textconv", "--no-relative",
		"--text", "--histogram", "--unified=0", "--inter-hunk-context=0", from, to, "--")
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
	return edits, err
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

// Places finds where each comment belongs now.
func (c Comparison) Places(ctx context.Context, anchors []wire.Anchor) []wire.CommentPlace {
	places, known := []wire.CommentPlace{}, map[[2]string][]edit{}
	for _, a := range anchors {
		place := wire.CommentPlace{CommentID: a.CommentID, File: -1, Old: a.Old, Outdated: true}
		if f, found := c.find(a.Path); found {
			place.File = f.Index
			if a.Last == 0 {
				place.Outdated = false
			} else if by, kept := c.followAnchor(ctx, a, f, known); kept {
				place.StartLine, place.Line, place.Outdated = a.First+by, a.Last+by, false
			}
		}
		places = append(places, place)
	}
	return places
}

// followAnchor is follow for a comment's lines. known keeps the edits between pairs of blobs.
func (c Comparison) followAnchor(ctx context.Context, a wire.Anchor, f file, known map[[2]string][]edit) (by int, kept bool) {
	then := c.blobOf(ctx, a)
	now, _ := f.side(a.Old)
	if !git.IsID(then) || now == "" {
		return 0, false
	}
	edits, found := known[[2]string{then, now}]
	if !found {
		var err error
		if edits, err = c.edits(ctx, then, now); err != nil {
			return 0, false // the repository no longer has what was commented on
		}
		known[[2]string{then, now}] = edits
	}
	return follow(edits, a.First, a.Last)
}

// blobOf returns the blob in which an anchor's lines are counted. A forge counts old lines from where the branch left its target.
func (c Comparison) blobOf(ctx context.Context, a wire.Anchor) string {
	if a.Blob != "" || !git.IsID(a.Commit) {
		return a.Blob
	}
	commit := a.Commit
	if a.Old {
		commit = c.repo.MergeBase(ctx, c.trees.Target, commit)
	}
	if commit == "" {
		return ""
	}
	return c.repo.Resolve(ctx, commit+":"+a.Path)
}
