// Package blobtest has the test suite that every blob.Store must pass, and Faulty, a store that injects errors.
package blobtest

import (
	"context"
	"errors"
	"io"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/iotest"

	"github.com/belay/belay/internal/blob"
)

// Run tests a backend. newStore makes an empty store.
func Run(t *testing.T, newStore func(t *testing.T) blob.Store) {
	for name, test := range map[string]func(*testing.T, blob.Store){
		"a blob reads back and is replaced": readsBack,
		"ranges are cut to the blob":        readsRanges,
		"a missing blob is ErrNotFound":     reportsMissing,
		"a folder is walked":                walksAFolder,
		"bad keys are refused":              refusesBadKeys,
		"a failed put changes nothing":      survivesFailedPuts,
		"readers see only whole blobs":      replacesAtomically,
	} {
		t.Run(name, func(t *testing.T) { test(t, newStore(t)) })
	}
}

func put(t *testing.T, store blob.Store, key, text string) {
	t.Helper()
	if size, err := store.Put(t.Context(), key, strings.NewReader(text)); err != nil || size != int64(len(text)) {
		t.Errorf("Put(%s) = %d, %v; want %d", key, size, err, len(text))
	}
}

func read(t *testing.T, store blob.Store, key string, offset, length int64) string {
	t.Helper()
	r, err := store.Open(t.Context(), key, offset, length)
	if err != nil {
		t.Errorf("Open(%s, %d, %d): %v", key, offset, length, err)
		return ""
	}
	defer r.Close()
	data, err := io.ReadAll(r)
	if err != nil {
		t.Errorf("read %s: %v", key, err)
	}
	return string(data)
}

func readsBack(t *testing.T, store blob.Store) {
	const key = "a/B-c/d_1.bin"
	for _, text := range []string{"first", "", "\x00\xff", strings.Repeat("large", 1<<20)} {
		put(t, store, key, text)
		if got := read(t, store, key, 0, -1); got != text {
			t.Errorf("read %.20q, want %.20q", got, text)
		}
		if size, err := store.Size(t.Context(), key); err != nil || size != int64(len(text)) {
			t.Errorf("Size = %d, %v; want %d", size, err, len(text))
		}
	}
}

func readsRanges(t *testing.T, store blob.Store) {
	put(t, store, "digits", "0123456789")
	for _, test := range []struct {
		offset, length int64
		want           string
	}{
		{0, 3, "012"}, {7, -1, "789"}, {4, 0, ""}, {8, 5, "89"}, {10, -1, ""}, {1 << 33, 4, ""}, {1, math.MaxInt64, "123456789"},
	} {
		if got := read(t, store, "digits", test.offset, test.length); got != test.want {
			t.Errorf("offset %d, length %d: got %q, want %q", test.offset, test.length, got, test.want)
		}
	}
	if _, err := store.Open(t.Context(), "digits", -1, 1); err == nil {
		t.Error("a negative offset was accepted")
	}
}

func reportsMissing(t *testing.T, store blob.Store) {
	put(t, store, "kept", "x")
	put(t, store, "deleted", "x")
	for _, key := range []string{"deleted", "never/there", "kept/below"} {
		if err := store.Delete(t.Context(), key); err != nil {
			t.Errorf("Delete(%s): %v", key, err)
		}
		_, openErr := store.Open(t.Context(), key, 0, -1)
		_, sizeErr := store.Size(t.Context(), key)
		if !errors.Is(openErr, blob.ErrNotFound) || !errors.Is(sizeErr, blob.ErrNotFound) {
			t.Errorf("%s: Open gives %v and Size %v; want ErrNotFound", key, openErr, sizeErr)
		}
	}
}

func refusesBadKeys(t *testing.T, store blob.Store) {
	ctx := t.Context()
	for _, key := range []string{
		"", "/a", "a/", "a//b", "..", "../a", "a/../b", ".hidden", `a\b`, "a b", "a\x00", "é",
		strings.Repeat("a", 256), strings.Repeat("a/", 256) + "a",
	} {
		_, putErr := store.Put(ctx, key, strings.NewReader("x"))
		_, openErr := store.Open(ctx, key, 0, -1)
		_, sizeErr := store.Size(ctx, key)
		for _, err := range []error{putErr, openErr, sizeErr, store.Delete(ctx, key)} {
			if err == nil || errors.Is(err, blob.ErrNotFound) {
				t.Errorf("key %.30q gives %v, want a refusal", key, err)
			}
		}
	}
}

func survivesFailedPuts(t *testing.T, store blob.Store) {
	put(t, store, "key", "old")
	broken := errors.New("the source broke")
	if _, err := store.Put(t.Context(), "key", io.MultiReader(strings.NewReader("new"), iotest.ErrReader(broken))); !errors.Is(err, broken) {
		t.Errorf("Put = %v, want the reader's error", err)
	}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := store.Put(cancelled, "key", strings.NewReader("new")); !errors.Is(err, context.Canceled) {
		t.Errorf("Put = %v, want context.Canceled", err)
	}
	if got := read(t, store, "key", 0, -1); got != "old" {
		t.Errorf("the blob is now %q", got)
	}
}

func replacesAtomically(t *testing.T, store blob.Store) {
	const size = 100_000
	var writers sync.WaitGroup
	for _, letter := range "abcdefgh" {
		writers.Go(func() {
			for range 4 {
				put(t, store, "shared/key", strings.Repeat(string(letter), size))
				if got := read(t, store, "shared/key", 0, -1); len(got) != size || strings.Trim(got, got[:1]) != "" {
					t.Errorf("read a torn blob of %d bytes", len(got))
				}
			}
		})
	}
	writers.Wait()
}

func walksAFolder(t *testing.T, store blob.Store) {
	for _, key := range []string{"a/1", "a/b/2", "ab/3"} {
		put(t, store, key, "x")
	}
	for folder, want := range map[string][]string{"a": {"a/1", "a/b/2"}, "none": nil} {
		var got []string
		err := store.Walk(t.Context(), folder, func(key string) error { got = append(got, key); return nil })
		slices.Sort(got)
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("Walk(%s) = %v, %v", folder, got, err)
		}
	}
}
