package backup

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"slices"
	"time"

	"github.com/belay/belay/internal/blob"
	"github.com/belay/belay/internal/control/asset"
	"github.com/belay/belay/internal/control/secret"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/store"
)

type writer struct {
	Summary
	database *store.Raw
	snapshot *store.Snapshot
	blobs    blob.Store
	lines    *json.Encoder
	chunk    []byte
	// deleted holds the assets that were deleted after the snapshot and before they were copied. Their rows are left out.
	deleted map[any]bool
}

// Write backs up the database as it is at one moment, while servers go on using it. The header gives the release and any key.
func Write(ctx context.Context, to io.Writer, database *store.Raw, blobs blob.Store, header Header) (Summary, error) {
	snapshot, err := database.Snapshot(ctx)
	if err != nil {
		return Summary{}, err
	}
	defer snapshot.Close()
	digest := sha256.New()
	w := &writer{
		database: database, snapshot: snapshot, blobs: blobs, lines: jsonx.NewEncoder(io.MultiWriter(to, digest)),
		chunk: make([]byte, chunkBytes), deleted: map[any]bool{},
	}
	header.Format, header.Schema, header.CreatedAt = formatName, snapshot.Version, time.Now().UTC().Truncate(time.Second)
	for _, step := range []func() error{
		func() error { return w.column(ctx, keyMarks, "mark", header.takeMark) },
		func() error { return w.lines.Encode(line{Header: &header}) },
		func() error { return w.column(ctx, "assets", "id", func(id string) error { return w.asset(ctx, id) }) },
		// Content is stored before any row refers to it, so this finds all that the snapshot needs.
		func() error {
			return blobs.Walk(ctx, blob.ContentFolder, func(key string) error { return w.blob(ctx, key) })
		},
		func() error { return w.countLostBundles(ctx) },
		func() error { return w.tables(ctx) },
		func() error {
			return snapshot.Jobs(ctx, func(job store.Job) error { return w.lines.Encode(line{Job: &job}) })
		},
		func() error { return w.lines.Encode(line{SHA256: hex.EncodeToString(digest.Sum(nil))}) },
	} {
		if err := step(); err != nil {
			return w.Summary, err
		}
	}
	return w.Summary, nil
}

func (h *Header) takeMark(mark string) error {
	h.KeyMark = mark
	if h.MasterKey != "" && secret.Mark(h.MasterKey) != mark {
		return fault.New(fault.Usage, "the master key here is not the database's; "+
			"set BELAY_MASTER_KEY to that one, or if it is lost leave out --with-key and restore with --lost-key")
	}
	return nil
}

// manifestDigest finds a bundle in a column of any schema's version.
var manifestDigest = regexp.MustCompile(`"manifestDigest":"([0-9a-f]{64})"`)

// countLostBundles counts the bundles that the database refers to and the blob store lacks. This detects a wrong blob store,
// which walking it would not.
func (w *writer) countLostBundles(ctx context.Context) error {
	content := blob.NewContent(w.blobs)
	look := func(text string) error {
		for _, found := range manifestDigest.FindAllStringSubmatch(text, -1) {
			if _, err := content.Read(ctx, found[1]); errors.Is(err, blob.ErrNotFound) || errors.Is(err, blob.ErrCorrupt) {
				w.MissingBlobs++
			} else if err != nil {
				return err
			}
		}
		return nil
	}
	if err := w.column(ctx, "instruction_revisions", "bundle", look); err != nil {
		return err
	}
	return w.column(ctx, "skill_versions", "content", look)
}

func (w *writer) column(ctx context.Context, table, column string, see func(string) error) error {
	one := store.Table{Name: table, Columns: []string{column}, Types: []string{store.TypeText}}
	return w.snapshot.Rows(ctx, one, func(row []any) error { return see(row[0].(string)) })
}

func (w *writer) asset(ctx context.Context, id string) error {
	if err := w.blob(ctx, asset.Key(id)); !errors.Is(err, blob.ErrNotFound) {
		return err
	}
	kept, err := w.database.HasAsset(ctx, id)
	if kept {
		w.MissingBlobs++
	} else {
		w.deleted[id] = true
	}
	return err
}

func (w *writer) blob(ctx context.Context, key string) error {
	content, err := w.blobs.Open(ctx, key, 0, -1)
	if err != nil {
		return err
	}
	defer content.Close()
	if err := w.lines.Encode(line{Blob: key}); err != nil {
		return err
	}
	w.Blobs++
	for sum := blobSum(key); ; {
		n, err := content.Read(w.chunk)
		if err != nil && err != io.EOF {
			return err
		}
		w.BlobBytes += int64(n)
		if n > 0 {
			sum.Write(w.chunk[:n])
			if err := w.lines.Encode(line{Data: w.chunk[:n]}); err != nil {
				return err
			}
		}
		if err == io.EOF {
			return w.lines.Encode(line{End: hex.EncodeToString(sum.Sum(nil))})
		}
	}
}

func (w *writer) tables(ctx context.Context) error {
	for _, table := range w.snapshot.Tables {
		if err := w.lines.Encode(line{Table: &table}); err != nil {
			return err
		}
		// A row of asset_slots has the same id as its asset.
		ofAssets := slices.Contains([]string{"assets", "asset_slots"}, table.Name)
		if err := w.snapshot.Rows(ctx, table, func(row []any) error {
			if ofAssets && w.deleted[row[0]] {
				return nil
			}
			w.Rows++
			return w.lines.Encode(row)
		}); err != nil {
			return err
		}
	}
	return nil
}
