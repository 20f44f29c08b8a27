package backup

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/belay/belay/internal/blob"
	"github.com/belay/belay/internal/control/asset"
	"github.com/belay/belay/internal/store"
)

type writer struct {
	Summary
	database *store.Raw
	snapshot *store.Snapshot
	blobs    blob.Store
	lines    *json.Encoder
	chunk    []byte
	// deleted holds the assets that went between the snapshot and their copy. The backup goes without them.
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
	w := &writer{database: database, snapshot: snapshot, blobs: blobs, lines: json.NewEncoder(io.MultiWriter(to, digest)), chunk: make([]byte, chunkBytes), deleted: map[any]bool{}}
	w.lines.SetEscapeHTML(false)
	header.Format, header.Schema, header.CreatedAt = formatName, snapshot.Version, time.Now().UTC().Truncate(time.Second)
	for _, step := range []func() error{
		func() error {
			return w.column(ctx, "master_key_marks", "mark", func(mark string) error { header.KeyMark = mark; return nil })
		},
		func() error { return w.lines.Encode(line{Header: &header}) },
		func() error { return w.column(ctx, "assets", "id", func(id string) error { return w.asset(ctx, id) }) },
		// Content is stored before any row refers to it, so this finds all that the snapshot needs.
		func() error {
			return blobs.Walk(ctx, blob.ContentFolder, func(key string) error { return w.blob(ctx, key) })
		},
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
	for w.Blobs++; ; {
		n, err := content.Read(w.chunk)
		if err != nil && err != io.EOF {
			return err
		}
		if w.BlobBytes += int64(n); n > 0 {
			if err := w.lines.Encode(line{Data: new(w.chunk[:n])}); err != nil {
				return err
			}
		}
		if err == io.EOF {
			return w.lines.Encode(line{Data: &[]byte{}})
		}
	}
}

func (w *writer) tables(ctx context.Context) error {
	for _, table := range w.snapshot.Tables {
		if err := w.lines.Encode(line{Table: &table}); err != nil {
			return err
		}
		// An asset and its slot have one id.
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
