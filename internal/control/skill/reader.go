package skill

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"

	"github.com/belay/belay/internal/bundle"
	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/source"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// Reader fetches and stores the files of several skills that will be committed in one transaction. It opens each source only once.
type Reader struct {
	service   *Service
	actor     control.Actor
	companyID string
	trees     map[[2]string]*source.Tree
}

// NewReader makes a reader, which the caller closes.
func (s *Service) NewReader(actor control.Actor, companyID string) *Reader {
	return &Reader{service: s, actor: actor, companyID: companyID, trees: map[[2]string]*source.Tree{}}
}

// Close closes the sources that the reader has opened.
func (r *Reader) Close() {
	for _, tree := range r.trees {
		_ = tree.Close()
	}
}

// Prepared is a version whose files are in the blob store. Commit adds it to the database.
type Prepared struct {
	Content
	Origin   Origin
	Warnings []string
	draft    draft
}

// Content identifies the files of a skill version. Versions with equal Content are interchangeable.
type Content struct {
	As string
	// Snapshot holds the files as they were read, and Entry is the path of the SKILL.md in it.
	Snapshot manifest.Bundle
	Entry    string
	Bundle   manifest.Bundle
}

// Digest covers all of the content.
func (c Content) Digest() string { return manifest.Digest(jsonx.Bytes(versionContent(c))) }

// Read prepares the single skill at an origin. If the origin is an upload, it reads the skill from files. Otherwise it reads
// the origin's source, at the origin's commit if that is set.
func (r *Reader) Read(ctx context.Context, key string, from Origin, files []bundle.Input) (p Prepared, err error) {
	address, err := resolveAddress(ctx, r.actor, from.Source, r.service.TempDir)
	if err != nil {
		return p, err
	}
	in := ImportRequest{Source: from.Source, Ref: from.Ref, As: from.As, Key: key, Files: from.Files}.withAddress(address)
	from.Source, from.Ref, from.Files = in.Source, in.Ref, in.Files
	if from.Path != "" || len(from.Files) == 0 && in.name == "" {
		if from.Path = below(address, from.Path); !isEntry(from.Path) {
			from.Path = path.Join(from.Path, source.EntryName)
		}
		in.Paths = []string{from.Path}
	}
	if err := in.check(from.Upload != ""); err != nil {
		return p, err
	}
	if known, found := r.reuseNewest(ctx, in, from); found {
		return known, nil
	}
	tree, err := r.open(ctx, from, files)
	if err != nil {
		return p, err
	}
	found, err := in.scanOpenTree(ctx, tree, from)
	if err != nil {
		return p, err
	}
	drafts, read, err := r.service.draftsOf(ctx, found, in.Key, nil)
	if err != nil {
		return p, err
	}
	d := drafts[0]
	return Prepared{Content: Content(d.content), Origin: d.origin, Warnings: slices.Concat(read.Warnings, d.warnings), draft: d}, nil
}

// reuseNewest returns the skill's newest stored version if that version was read from the same origin and commit as from.
// This avoids fetching the commit again.
func (r *Reader) reuseNewest(ctx context.Context, in ImportRequest, from Origin) (Prepared, bool) {
	from.As = in.importMode(true)
	row, err := r.service.Store.GetSkillByKey(ctx, r.companyID, in.Key)
	if err != nil || from.Commit == "" || row.Skill.Origin != jsonx.Encode(from) {
		return Prepared{}, false
	}
	content, err := decodeContent(row.SkillVersion)
	d := draft{key: in.Key, name: row.SkillVersion.Name, description: row.SkillVersion.Description, origin: from, content: content}
	return Prepared{Content: Content(content), Origin: from, draft: d}, err == nil
}

func (r *Reader) open(ctx context.Context, from Origin, files []bundle.Input) (tree *source.Tree, err error) {
	if from.Upload != "" {
		return source.OpenFiles(path.Base(from.Upload), files)
	}
	from.Source, from.Ref = strings.TrimSpace(from.Source), cmp.Or(from.Commit, from.Ref)
	place := [2]string{from.Source, from.Ref}
	if tree = r.trees[place]; tree == nil {
		if tree, err = from.open(ctx, r.actor, r.service.TempDir); err == nil {
			r.trees[place] = tree
		}
	}
	return tree, err
}

// Commit stores the version as the newest under its key, inside the caller's transaction.
func (p Prepared) Commit(ctx context.Context, tx *store.Tx, actor control.Actor, companyID string) (Outcome, error) {
	outcome, _, err := p.draft.save(ctx, tx, actor, companyID)
	return outcome, err
}

// StoredVersion is a version together with its content.
type StoredVersion struct {
	Version
	Content Content
}

// History returns all of a skill's versions, newest first.
func History(ctx context.Context, q *db.Queries, skillID string) ([]StoredVersion, error) {
	rows, err := q.ListSkillVersions(ctx, skillID, control.Highest, control.Highest)
	history := make([]StoredVersion, len(rows))
	for i := 0; i < len(rows) && err == nil; i++ {
		var content versionContent
		history[i].Version, content, err = viewVersion(rows[i])
		history[i].Content = Content(content)
	}
	return history, err
}
