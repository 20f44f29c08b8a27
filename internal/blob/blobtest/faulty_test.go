package blobtest_test

import (
	"testing"

	"github.com/belay/belay/internal/blob"
	"github.com/belay/belay/internal/blob/blobtest"
)

func TestFaultyIsAStoreWhileItInjectsNothing(t *testing.T) {
	blobtest.Run(t, func(t *testing.T) blob.Store {
		disk, err := blob.NewDisk(t.TempDir())
		if err != nil {
			t.Fatal(err)
		}
		return new(blobtest.Faulty).Wrap(disk)
	})
}
