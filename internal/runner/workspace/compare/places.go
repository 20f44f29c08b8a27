package compare

import (
	"cmp"
	"context"

	"github.com/belay/belay/internal/git"
	"github.com/belay/belay/internal/wire"
)

// placer finds where comments belong. It keeps what it has asked git, since many comments are on the same versions.
type placer struct {
	Comparison
	editsBetween map[[2]string][]edit
	renamesSince map[string]map[string]string
}

func (c Comparison) newPlacer() placer {
	return placer{c, map[[2]string][]edit{}, map[string]map[string]string{}}
}

// Places finds where each comment belongs now. Whether one is outdated depends on the branch, and not on where the diff starts.
func (c Comparison) Places(ctx context.Context, anchors []wire.Anchor) []wire.CommentPlace {
	p, places := c.newPlacer(), []wire.CommentPlace{}
	for _, a := range anchors {
		places = append(places, p.place(ctx, a))
	}
	return places
}

// placesIn returns the places of the comments on one file.
func (p placer) placesIn(ctx context.Context, f file, anchors []wire.Anchor) []wire.CommentPlace {
	places := []wire.CommentPlace{}
	for _, a := range anchors {
		if p.pathNow(ctx, a) == f.Path {
			places = append(places, p.place(ctx, a))
		}
	}
	return places
}

func (p placer) place(ctx context.Context, a wire.Anchor) wire.CommentPlace {
	place, path := wire.CommentPlace{CommentID: a.CommentID, File: -1, Old: a.Old}, p.pathNow(ctx, a)
	f, shown := p.find(path)
	if shown {
		place.File = f.Index
	}
	if a.Last == 0 {
		return place
	}
	a.Blob = p.blobOf(ctx, a)
	keptIn := func(tree, path string) bool {
		_, kept := p.followInto(ctx, a, p.repo.Resolve(ctx, tree+":"+path))
		return kept
	}
	side, _ := f.side(a.Old)
	by, kept := p.followInto(ctx, a, side)
	switch {
	case a.Old:
		// A comment on removed lines holds until the branch brings them back, and one on lines that it kept until it changes them.
		place.Outdated = a.Commit != p.trees.Head && keptIn(a.Commit, a.Path) != keptIn(p.trees.Head, path)
	case shown:
		place.Outdated = !kept
	default:
		place.Outdated = !keptIn(p.trees.To, path)
	}
	if kept && !place.Outdated {
		place.StartLine, place.Line = a.First+by, a.Last+by
	}
	return place
}

// pathNow returns the path that a comment's file has after any rename.
func (p placer) pathNow(ctx context.Context, a wire.Anchor) string {
	if f, found := p.find(a.Path); found {
		return f.Path
	}
	renames, known := p.renamesSince[a.Commit]
	if !known {
		renames = p.renames(ctx, a.Commit, p.trees.To)
		p.renamesSince[a.Commit] = renames
	}
	return cmp.Or(renames[a.Path], a.Path)
}

// renames maps old paths to new ones. It is empty if the repository no longer has one of the trees.
func (c Comparison) renames(ctx context.Context, from, to string) map[string]string {
	renames := map[string]string{}
	if !git.IsID(from) || !git.IsID(to) {
		return renames
	}
	listing, _ := c.repo.Output(ctx, "diff-tree", "-r", "-z", "--find-renames", "-l1000", "--diff-filter=R", from, to)
	for _, f := range parseListing(listing) {
		renames[f.OldPath] = f.Path
	}
	return renames
}

// followInto is follow for a comment's lines, from their blob to another.
func (p placer) followInto(ctx context.Context, a wire.Anchor, blob string) (by int, kept bool) {
	if !git.IsID(a.Blob) || blob == "" {
		return 0, false
	}
	edits, known := p.editsBetween[[2]string{a.Blob, blob}]
	if !known {
		var err error
		if edits, err = p.edits(ctx, a.Blob, blob); err != nil {
			return 0, false // the repository no longer has what was commented on
		}
		p.editsBetween[[2]string{a.Blob, blob}] = edits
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
