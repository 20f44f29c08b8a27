package joblog_test

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/belay/belay/internal/forge"
	"github.com/belay/belay/internal/forge/joblog"
)

func TestTail(t *testing.T) {
	const stamp, most = "2026-01-02T03:04:05.1234567Z ", forge.MaxLogBytes
	filler := func(bytes int) string { return strings.Repeat("1234567\n", bytes/8) }
	for name, row := range map[string]struct{ log, want string }{
		"empty":             {"", ""},
		"stamps and colour": {"\uFEFF" + stamp + "\x1b[31mred\x1b[0m\r\n" + stamp + "  at " + stamp, "red\n  at " + stamp},
		"not text":          {"a\x00\xff\n", "a\uFFFD\uFFFD\n"},
		"whole lines":       {filler(10*most) + "end\n", filler(most-8) + "end\n"},
		"one long line":     {strings.Repeat("x", 10*most) + strings.Repeat("€", most/2), strings.Repeat("€", most/3)},
		"the last error":    {"##[error]a\nb\n" + stamp + "##[error]c\n" + filler(10*most), "##[error]a\nb\n##[error]c\n"},
		"a late error":      {filler(10*most) + "##[error]failed\nclean-up\n", filler(most-16) + "##[error]failed\n"},
	} {
		if got, err := joblog.Tail(strings.NewReader(row.log)); got != row.want || err != nil {
			t.Errorf("%s: got %d bytes, %.80q, %v", name, len(got), got, err)
		}
	}
	if _, err := joblog.Tail(iotest.ErrReader(io.ErrUnexpectedEOF)); err == nil {
		t.Error("a log that was cut off gave no error")
	}
}
