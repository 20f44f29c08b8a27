package textfile_test

import (
	"fmt"
	"testing"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/textfile"
)

func TestAFileReadsTheSameInEachUnicodeFormThatSaysWhatItIs(t *testing.T) {
	for name, saved := range map[string]string{
		"UTF-8":             "é\r\n😀",
		"UTF-8 with a mark": "\xef\xbb\xbfé\r\n😀",
		"UTF-16LE":          "\xff\xfe\xe9\x00\r\x00\n\x00\x3d\xd8\x00\xde",
		"UTF-16BE":          "\xfe\xff\x00\xe9\x00\r\x00\n\xd8\x3d\xde\x00",
	} {
		if got, err := textfile.Decode("a.md", []byte(saved)); err != nil || got != "é\r\n😀" {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
	for _, short := range []string{"", "a", "é"} {
		if got, err := textfile.Decode("a.md", []byte(short)); err != nil || got != short {
			t.Errorf("%q: got %q, %v", short, got, err)
		}
	}
}

func TestAnythingElseIsRefusedWithItsFileAndLine(t *testing.T) {
	for name, test := range map[string]struct {
		saved string
		line  int
	}{
		"Windows-1252":           {"one\ntwo\ncaf\xe9\n", 3},
		"Windows-1250":           {"one\r\nSprawd\x9f b\xb3\xeady", 2},
		"bad UTF-8 after a mark": {"\xef\xbb\xbfone\n\xe9", 2},
		"UTF-16 with no mark":    {"a\x00\n\x00", 1},
		"UTF-32":                 {"\xff\xfe\x00\x00a\x00\x00\x00", 1},
		"binary":                 {"one\n\x00", 2},
	} {
		_, err := textfile.Decode("a.md", []byte(test.saved))
		want := fmt.Sprintf("a.md is not UTF-8 text, at line %d; save it as UTF-8", test.line)
		if !fault.Is(err, fault.Invalid) || err.Error() != want {
			t.Errorf("%s: got %v, want %q", name, err, want)
		}
	}
}

func TestOnlyUTF8KeepsItsMark(t *testing.T) {
	for saved, want := range map[string]string{"\uFEFFa": "\uFEFFa", "\xff\xfea\x00": "a"} {
		if got, err := textfile.DecodeKeepingMark("a.md", []byte(saved)); err != nil || got != want {
			t.Errorf("%q: got %q, %v", saved, got, err)
		}
	}
}
