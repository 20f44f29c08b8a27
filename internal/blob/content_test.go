package blob_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/belay/belay/internal/blob"
	"github.com/belay/belay/internal/manifest"
)

// recorder notes the keys that are written.
type recorder struct {
	blob.Store
	puts []string
}

func (r *recorder) Put(ctx context.Context, key string, source io.Reader) (int64, error) {
	r.puts = append(r.puts, key)
	return r.Store.Put(ctx, key, source)
}

func TestContentIsStoredOnceUnderItsHash(t *testing.T) {
	for _, size := range []int{0, 5, 1<<20 - 1, 1 << 20, 3<<20 + 1} {
		store := &recorder{Store: newDisk(t, t.TempDir())}
		content := blob.NewContent(store)
		data := bytes.Repeat([]byte("rope!"), size/5+1)[:size]
		for range 2 {
			digest, got, err := content.Add(t.Context(), bytes.NewReader(data))
			if err != nil || digest != manifest.Digest(data) || got != int64(size) {
				t.Fatalf("Add of %d bytes = %s, %d, %v", size, digest, got, err)
			}
		}
		digest, err := content.AddBytes(t.Context(), data)
		if err != nil || len(store.puts) != 1 {
			t.Errorf("%d bytes were written %d times (%v)", size, len(store.puts), err)
		}
		if back, err := content.Read(t.Context(), digest); err != nil || !bytes.Equal(back, data) {
			t.Errorf("%d bytes do not read back: %v", size, err)
		}
	}
}

func TestContentFromAFailingReaderIsNotStored(t *testing.T) {
	store := &recorder{Store: newDisk(t, t.TempDir())}
	for _, size := range []int{5, 2 << 20} {
		source := io.MultiReader(bytes.NewReader(make([]byte, size)), iotest.ErrReader(io.ErrUnexpectedEOF))
		if _, _, err := blob.NewContent(store).Add(t.Context(), source); !errors.Is(err, io.ErrUnexpectedEOF) || len(store.puts) > 0 {
			t.Errorf("Add = %v, and wrote %q", err, store.puts)
		}
	}
}

func TestDamagedContentIsNoticedAndMendedByAddingItAgain(t *testing.T) {
	ctx := t.Context()
	store := &recorder{Store: newDisk(t, t.TempDir())}
	content := blob.NewContent(store)
	digest, err := content.AddBytes(ctx, []byte("whole"))
	if err != nil {
		t.Fatal(err)
	}
	if _, err := store.Put(ctx, store.puts[0], strings.NewReader("who")); err != nil {
		t.Fatal(err)
	}
	if _, err := content.Read(ctx, digest); !errors.Is(err, blob.ErrCorrupt) {
		t.Errorf("Read = %v, want ErrCorrupt", err)
	}
	if _, err := content.AddBytes(ctx, []byte("whole")); err != nil {
		t.Fatal(err)
	}
	if _, err := content.Read(ctx, digest); err != nil {
		t.Errorf("Read after adding it again: %v", err)
	}
}

func TestUnknownAndMalformedDigestsAreNotFound(t *testing.T) {
	content := blob.NewContent(newDisk(t, t.TempDir()))
	for _, digest := range []string{strings.Repeat("0", 64), "", "a", strings.Repeat("A", 64), "a" + strings.Repeat("/.", 31) + "a"} {
		if _, err := content.Read(t.Context(), digest); !errors.Is(err, blob.ErrNotFound) {
			t.Errorf("Read(%q) = %v, want ErrNotFound", digest, err)
		}
	}
}
