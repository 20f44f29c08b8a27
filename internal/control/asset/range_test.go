package asset_test

import (
	"fmt"
	"testing"

	"github.com/belay/belay/internal/control/asset"
	"github.com/belay/belay/internal/fault"
)

func FuzzParseRange(f *testing.F) {
	for _, header := range []string{
		"bytes=0-9", "bytes=5-", "bytes=-5", "bytes=-0", "bytes=9-1", "bytes=0-1,4-5", "bytes=0-99999999999999999999", "=-",
	} {
		f.Add(header, int64(10))
		f.Add(header, int64(0))
	}
	f.Fuzz(func(t *testing.T, header string, size int64) {
		size &= 1<<63 - 1
		part, err := asset.ParseRange(header, size)
		if err != nil {
			if !fault.Is(err, fault.RangeNotSatisfiable) {
				t.Fatalf("an uncoded error: %v", err)
			}
			return
		}
		if part.Offset < 0 || part.Length < 1 || part.Length > size-part.Offset {
			t.Fatalf("%+v is not within %d bytes", part, size)
		}
		if again, _ := asset.ParseRange(fmt.Sprintf("bytes=%d-%d", part.Offset, part.Offset+part.Length-1), size); again != part {
			t.Fatalf("%+v reads back as %+v", part, again)
		}
	})
}
