// Package compare reads the difference between two trees piece by piece, so that a review of any size can be shown. It only
// reads objects, and no setting or attribute of the repository can hide a change from it.
package compare

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/belay/belay/internal/git"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/wire"
)

// Comparison is the files that differ between two trees.
type Comparison struct {
	repo  git.Repo
	trees wire.Trees
	files []file
}

// file is a changed file. An id is empty if that version does not exist.
type file struct {
	wire.DiffFile
	// rawPath is the path as git has it.
	rawPath   string
	oldID, id string
}

// side returns the id and the mode of one version.
func (f file) side(old bool) (id, mode string) {
	if old {
		return f.oldID, f.OldMode
	}
	return f.id, f.Mode
}

const maxRecent = 4

// recent keeps the newest comparisons. A review reads from one many times, and finding its renames can take seconds.
var recent struct {
	sync.Mutex
	comparisons []Comparison
}

// Open lists the files that differ.
func Open(ctx context.Context, repo git.Repo, trees wire.Trees) (Comparison, error) {
	if !git.IsID(trees.From) || !git.IsID(trees.To) || !git.IsID(trees.Target) {
		return Comparison{}, errors.New("the job names no trees")
	}
	recent.Lock()
	known := slices.Clone(recent.comparisons)
	recent.Unlock()
	for _, c := range known {
		if c.trees == trees {
			c.repo = repo
			return c, nil
		}
	}
	listing, err := repo.Output(ctx, "diff-tree", "-r", "-z", "--find-renames", "-l1000", "--ignore-submodules=none", trees.From, trees.To)
	if err != nil {
		return Comparison{}, fmt.Errorf("this diff is no longer in the repository; open the changes again: %w", err)
	}
	c := Comparison{repo: repo, trees: trees, files: parseListing(listing)}
	recent.Lock()
	defer recent.Unlock()
	recent.comparisons = slices.Concat([]Comparison{c}, recent.comparisons[:min(len(recent.comparisons), maxRecent-1)])
	return c, nil
}

// parseListing reads the output of diff-tree -r -z.
func parseListing(listing string) (files []file) {
	for fields := git.Split(listing); len(fields) > 1; fields = fields[2:] {
		// The two modes, the two ids and the status.
		words := strings.Fields(strings.TrimPrefix(fields[0], ":"))
		if len(words) != 5 || words[4][0] == 'R' && len(fields) < 3 {
			break
		}
		f := file{oldID: words[2], id: words[3]}
		f.Index, f.OldMode, f.Mode, f.Status = len(files), words[0], words[1], wire.FileChanged
		switch words[4][0] {
		case 'A':
			f.Status, f.oldID = wire.FileAdded, ""
		case 'D':
			f.Status, f.id = wire.FileRemoved, ""
		case 'R':
			f.Status, f.OldPath, fields = wire.FileRenamed, escapePath(fields[1]), fields[1:]
		}
		f.rawPath, f.Path = fields[1], escapePath(fields[1])
		f.Version = manifest.Digest([]byte(f.Mode + f.id))[:20]
		files = append(files, f)
	}
	return files
}

// Count returns how many files differ.
func (c Comparison) Count() int { return len(c.files) }

func (c Comparison) selected(r wire.FileRange) []file {
	rest := c.files[min(max(r.Start, 0), len(c.files)):]
	return rest[:min(max(r.Count, 0), len(rest))]
}

// find returns the file that has a path now, or else the one that had it before a rename.
func (c Comparison) find(path string) (file, bool) {
	at := slices.IndexFunc(c.files, func(f file) bool { return f.Path == path })
	if at < 0 {
		at = slices.IndexFunc(c.files, func(f file) bool { return f.OldPath == path && path != "" })
	}
	if at < 0 {
		return file{}, false
	}
	return c.files[at], true
}

// Files describes some of the files.
func (c Comparison) Files(ctx context.Context, r wire.FileRange) ([]wire.DiffFile, error) {
	selected := c.selected(r)
	marked, err := c.generatedAttributes(ctx, selected)
	files := []wire.DiffFile{}
	for _, f := range selected {
		f.Generated = isGenerated(f.rawPath, marked[f.rawPath])
		files = append(files, f.DiffFile)
	}
	return files, err
}

// Read answers a job.
func (c Comparison) Read(ctx context.Context, job wire.ReadJob) (result wire.ReadResult, err error) {
	switch {
	case job.Files != nil:
		result.Files, err = c.Files(ctx, *job.Files)
	case job.Lines != nil:
		result.Diffs, err = c.lines(ctx, *job.Lines)
	case job.Quote != nil:
		if result.Blob, result.Quote, err = c.quote(ctx, *job.Quote); err == nil {
			result.Source = c.sourceOf(ctx, *job.Quote)
		}
	case job.Image != nil:
		result.Image, err = c.image(ctx, *job.Image)
	}
	return result, err
}

func escapePath(path string) string {
	return escape(path, func(r rune) bool { return r < ' ' })
}

func escapeText(text string) string {
	if utf8.ValidString(text) {
		return text
	}
	return escape(text, func(rune) bool { return false })
}

// escape writes as \xNN each byte that is not UTF-8, and each ASCII character for which also is true.
func escape(text string, also func(rune) bool) string {
	var escaped strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if size == 1 && (r == utf8.RuneError || also(r)) {
			fmt.Fprintf(&escaped, "\\x%02x", text[0])
		} else {
			escaped.WriteString(text[:size])
		}
		text = text[size:]
	}
	return escaped.String()
}
