package joblog

import (
	"strings"
	"testing"

	"github.com/belay/belay/internal/forge"
	"github.com/belay/belay/internal/textfile"
)

func FuzzATailIsShortText(f *testing.F) {
	f.Add("\uFEFF2025-01-02T03:04:05.678Z \x1b[31mFAIL\x1b[0m\r\n##[error]exit 1\ncleaning up\n", uint16(1))
	f.Add("é\xff\x00 long ", uint16(9000))
	f.Fuzz(func(t *testing.T, piece string, times uint16) {
		const maxBytes = 256 << 10
		tail, err := Tail(strings.NewReader(strings.Repeat(piece, min(int(times), maxBytes/(len(piece)+1)))))
		if err != nil || len(tail) > forge.MaxLogBytes || !textfile.IsText(tail) {
			t.Errorf("got %d bytes, which start with %.40q, and %v", len(tail), tail, err)
		}
	})
}
