package capture_test

import (
	"testing"
	"unicode/utf8"

	"github.com/belay/belay/internal/control/capture"
	"github.com/belay/belay/internal/fault"
)

func FuzzPage(f *testing.F) {
	for _, text := range []string{"", "plain", "é€😀é€😀", "a\xf0\x9f\x98", "\x80\x80\x80\x80\x80", "\uFFFD\uFFFD"} {
		f.Add([]byte(text), uint8(0), uint8(1))
	}
	f.Fuzz(func(t *testing.T, text []byte, extra, start uint8) {
		total := int64(len(text))
		page := func(offset int64) (string, capture.Position, error) {
			return capture.Window{OffsetBytes: offset, LimitBytes: 4 + int64(extra)}.Page("text/plain", text[min(offset, total):], total)
		}
		if _, _, err := page(int64(start)); utf8.Valid(text) && (err == nil) != (int64(start) <= total && utf8.Valid(text[:start])) {
			t.Fatalf("offset %d gives %v", start, err)
		}
		var joined []byte
		for next := new(int64); next != nil; {
			got, position, err := page(*next)
			if err != nil {
				if utf8.Valid(text) || !fault.Is(err, fault.Invalid) {
					t.Fatalf("offset %d gives %v", *next, err)
				}
				return
			}
			if next = position.NextOffsetBytes; !utf8.ValidString(got) || len(got) > 4+int(extra) || got == "" && next != nil {
				t.Fatalf("a bad page: %q", got)
			}
			joined = append(joined, got...)
		}
		if string(joined) != string(text) {
			t.Fatalf("the pages join to %q", joined)
		}
	})
}
