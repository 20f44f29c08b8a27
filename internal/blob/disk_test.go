package blob_test

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/belay/belay/internal/blob"
	"github.com/belay/belay/internal/blob/blobtest"
)

func newDisk(t *testing.T, dir string) *blob.Disk {
	t.Helper()
	disk, err := blob.NewDisk(dir)
	if err != nil {
		t.Fatal(err)
	}
	return disk
}

func TestDisk(t *testing.T) {
	blobtest.Run(t, func(t *testing.T) blob.Store { return newDisk(t, filepath.Join(t.TempDir(), "new", "blobs")) })
}

func TestOpeningClearsACrashedWriteAndSparesALiveOne(t *testing.T) {
	dir := t.TempDir()
	disk := newDisk(t, dir)
	source, feed := io.Pipe()
	stored := make(chan error)
	go func() {
		_, err := disk.Put(t.Context(), "slow", source)
		source.CloseWithError(err)
		stored <- err
	}()
	if _, err := io.WriteString(feed, "under way"); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(dir, ".pending", "crashed"), []byte("half"), 0o600); err != nil {
		t.Fatal(err)
	}

	newDisk(t, dir)

	_ = feed.Close()
	if err := <-stored; err != nil {
		t.Errorf("the live write failed: %v", err)
	}
	if left, err := os.ReadDir(filepath.Join(dir, ".pending")); err != nil || len(left) > 0 {
		t.Errorf("left pending: %v (%v)", left, err)
	}
}

func TestADiskThatTakesNoWriteIsUnavailableAndABrokenSourceIsNot(t *testing.T) {
	dir := t.TempDir()
	disk := newDisk(t, dir)
	if _, err := disk.Put(t.Context(), "key", iotest.ErrReader(io.ErrUnexpectedEOF)); !errors.Is(err, io.ErrUnexpectedEOF) ||
		errors.Is(err, blob.ErrUnavailable) {
		t.Errorf("a broken source: %v", err)
	}
	if err := os.Remove(filepath.Join(dir, ".pending")); err != nil {
		t.Fatal(err)
	}
	if _, err := disk.Put(t.Context(), "key", strings.NewReader("text")); !errors.Is(err, blob.ErrUnavailable) {
		t.Errorf("a broken disk: %v", err)
	}
}
