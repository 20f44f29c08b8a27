package store

import (
	"testing"

	"github.com/google/uuid"
)

func TestAnIDSortsAfterOneFromAClockThatWasAhead(t *testing.T) {
	for _, previous := range []string{"", NewID(), "7fffffff-ffff-7fff-bfff-ffffffffffff"} {
		id := NewIDAfter(previous)
		if id <= previous || uuid.MustParse(id).Version() != 7 {
			t.Errorf("after %q comes %q", previous, id)
		}
	}
}
