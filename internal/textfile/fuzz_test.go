package textfile

import (
	"testing"
)

func FuzzDecodedTextCanBeStored(f *testing.F) {
	for _, seed := range []string{"rope\n", "\xef\xbb\xbfé", "\xff\xfea\x00\x3d\xd8", "\xfe\xff\x00a", "a\n\xe9"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if text, err := Decode("file", data); err == nil && !IsText(text) {
			t.Errorf("got %q", text)
		}
		if text, err := DecodeKeepingMark("file", data); IsText(data) && (err != nil || text != string(data)) {
			t.Errorf("text became %q, %v", text, err)
		}
	})
}
