package console

import (
	"net/http"
	"strconv"
	"strings"

	"github.com/a-h/templ"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/review"
	"github.com/belay/belay/internal/git"
	"github.com/belay/belay/internal/route"
	"github.com/belay/belay/internal/server/api"
	"github.com/belay/belay/internal/wire"
)

const (
	// laterFiles is how many files each page of the list has, after the first.
	laterFiles = 500
	// expandedRows is how many rows one press shows next to a change.
	expandedRows = 20
)

// pieceLoader reads a piece of an issue's diff, which review.js puts into the page.
type pieceLoader func(v *visit, issueID string) templ.Component

// piece answers with HTML, or with an error as the API does.
func (c *Console) piece(load pieceLoader) personHandler {
	return func(w http.ResponseWriter, r *http.Request, actor control.Actor) {
		v := c.visit(r, actor)
		v.enterCompany()
		view := load(v, v.issue(v.PathValue("id")).ID)
		if v.err != nil {
			api.WriteError(w, c.failure(r, v.err))
			return
		}
		c.render(w, r, http.StatusOK, view)
	}
}

// intQuery reads a query parameter, as 0 if it is not a number.
func (v *visit) intQuery(name string) int {
	n, _ := strconv.Atoi(v.query(name))
	return n
}

func diffPiece(v *visit, issueID string) templ.Component {
	return diffView(v, issueID, get(v, route.GetDiff.Where(review.DiffQuery{SinceReview: v.query("since") != ""}).At(issueID)))
}

func filesPiece(v *visit, issueID string) templ.Component {
	query := review.DiffFilesQuery{Diff: v.query("diff"), Start: v.intQuery("start"), Count: laterFiles}
	return fileShells(get(v, route.ListDiffFiles.Where(query).At(issueID)))
}

// linesPiece draws some files, or one gap in a file. With the parameter edge, it reads only one end of that gap.
func linesPiece(v *visit, issueID string) templ.Component {
	query := review.DiffLinesQuery{
		Diff: v.query("diff"), Start: v.intQuery("start"), Count: v.intQuery("count"),
		Row: v.intQuery("row"), EndRow: v.intQuery("endRow"), Unchanged: v.query("unchanged") != "",
	}
	read := query
	switch v.query("edge") {
	case "down":
		read.EndRow = min(query.Row+expandedRows, query.EndRow)
	case "up":
		read.Row = max(query.EndRow-expandedRows, query.Row)
	}
	var files []shownFile
	for _, file := range get(v, route.ListDiffLines.Where(read).At(issueID)) {
		image := func(side string) string {
			return v.withProof(escaped("/images/%s/%s/%d/%s", issueID, query.Diff, file.Index, side))
		}
		files = append(files, shownFile{
			FileDiff: file, blocks: diffBlocksOf(file, query), oldImage: image("old"), image: image("new"),
			split: v.query("split") != "" && file.Status != wire.FileAdded && file.Status != wire.FileRemoved,
		})
	}
	return fileBodies(files)
}

// sizePiece has a large change counted in full. The figure then arrives with a live update.
func sizePiece(v *visit, issueID string) templ.Component {
	get(v, route.GetChanges.Where(review.ChangesQuery{NoPatch: true}).At(issueID))
	return templ.NopComponent
}

// shownFile is a part of a file, ready to be drawn.
type shownFile struct {
	wire.FileDiff
	blocks          []diffBlock
	split           bool
	oldImage, image string
}

// note explains a file that has no lines to show.
func (f shownFile) note() string {
	switch {
	case f.TooLarge:
		return "This file is too large to compare: " + size(max(f.Size, f.OldSize)) + "."
	case f.Binary && (f.Image || f.OldImage):
		return ""
	case f.Binary && f.Status == wire.FileChanged:
		return "A binary file, of " + size(f.OldSize) + " before and " + size(f.Size) + " now."
	case f.Binary:
		return "A binary file of " + size(max(f.Size, f.OldSize)) + "."
	case f.Rows == 0:
		return "An empty file."
	case f.LinesAdded+f.LinesRemoved == 0:
		return "Its content is the same."
	}
	return ""
}

// modeNote says what kind of file this is, if that is unusual or has changed.
func modeNote(f wire.DiffFile) string {
	names := map[string]string{"100755": "executable", git.ModeSymlink: "symbolic link", git.ModeSubmodule: "submodule"}
	switch {
	case f.Mode == git.ModeAbsent:
		return ""
	case f.OldMode == git.ModeAbsent || f.OldMode == f.Mode && f.Mode != "100755":
		return names[f.Mode]
	case f.OldMode == f.Mode:
		return ""
	case names[f.Mode] == "":
		return "no longer " + names[f.OldMode]
	}
	return "now " + names[f.Mode]
}

func resolveRequest(d review.IssueDiff) string {
	return "Your branch conflicts with " + d.TargetBranch + ". Merge origin/" + d.TargetBranch + " and resolve the conflicts."
}

// image serves a changed image. An SVG can hold a script, which no browser runs in an img element. The headers keep it from being
// opened as a page.
func (c *Console) image(w http.ResponseWriter, r *http.Request, actor control.Actor) {
	file, _ := strconv.Atoi(r.PathValue("file")) // the path's proof shows that the console wrote it
	query := review.DiffImageQuery{Diff: r.PathValue("diff"), File: file, Old: r.PathValue("side") == "old"}
	image, err := try(&visit{Request: r, console: c, actor: actor}, route.GetDiffImage.Where(query).At(r.PathValue("id")))
	if err == nil && !strings.HasPrefix(image.MediaType, "image/") {
		err = control.NotFound("image")
	}
	if err != nil {
		api.WriteError(w, c.failure(r, err))
		return
	}
	w.Header().Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'; sandbox")
	w.Header().Set("Content-Disposition", "attachment")
	w.Header().Set("Content-Type", image.MediaType)
	_, _ = w.Write(image.Content) // fails only if the client has gone
}
