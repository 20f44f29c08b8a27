package backup

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"path"
	"strings"

	"github.com/belay/belay/internal/blob"
	"github.com/belay/belay/internal/store"
)

// ForgetKey drops the master key's fingerprint, so that the restored database accepts whichever key it is next opened with.
func (r *Reader) ForgetKey() { r.KeyMark = "" }

// Restore fills an empty database, whole or not at all. Blobs that a failed restore wrote do no harm.
func (r *Reader) Restore(ctx context.Context, database *store.Raw, blobs blob.Store) (summary Summary, _ error) {
	load, err := database.Load(ctx, r.Schema)
	if err != nil {
		return summary, err
	}
	defer load.Close()
	for table := (store.Table{}); ; {
		l, row, err := r.next()
		switch {
		case err != nil:
		case row != nil && table.Name == keyMarks && r.KeyMark == "":
		case row != nil:
			summary.Rows++
			err = r.restoreRow(ctx, load, table, row)
		case l.Table != nil:
			table, err = *l.Table, load.Table(ctx, *l.Table)
		case l.Job != nil:
			err = load.Job(ctx, *l.Job)
		case l.Blob != "":
			err = r.restoreBlob(ctx, blobs, l.Blob, &summary)
		case l.SHA256 == hex.EncodeToString(r.digest.Sum(nil)):
			return summary, load.Commit(ctx)
		default:
			err = r.damaged("its digest does not match")
		}
		if err != nil {
			return summary, err
		}
	}
}

// restoreBlob stores a blob only if it is complete, and content only under its actual digest. A damaged backup therefore
// cannot corrupt a bucket that is in use.
func (r *Reader) restoreBlob(ctx context.Context, blobs blob.Store, key string, summary *Summary) (err error) {
	var size int64
	if data := (&blobData{Reader: r, sum: blobSum(key)}); strings.HasPrefix(key, blob.ContentFolder+"/") {
		var digest string
		if digest, size, err = blob.NewContent(blobs).Add(ctx, data); err == nil && digest != path.Base(key) {
			summary.MissingBlobs++
		}
	} else {
		size, err = blobs.Put(ctx, key, data)
	}
	summary.Blobs, summary.BlobBytes = summary.Blobs+1, summary.BlobBytes+size
	return err
}

func (r *Reader) restoreRow(ctx context.Context, load *store.Load, table store.Table, encoded []json.RawMessage) (err error) {
	if len(encoded) != len(table.Columns) || len(encoded) == 0 {
		return r.damaged("a row does not fit its table")
	}
	row := make([]any, len(encoded))
	for i, value := range encoded {
		if string(value) == "null" {
			continue
		}
		if row[i], err = decoders[table.Types[i]](value); err != nil {
			return r.damaged("a value does not fit its column")
		}
	}
	return load.Row(ctx, row, len(r.lines.Bytes()))
}

var decoders = map[string]func(json.RawMessage) (any, error){
	store.TypeText: decode[string], store.TypeInteger: decode[int64], store.TypeBoolean: decode[bool], store.TypeBytes: decode[[]byte],
}

func decode[T any](encoded json.RawMessage) (any, error) {
	var value T
	err := json.Unmarshal(encoded, &value)
	return value, err
}
