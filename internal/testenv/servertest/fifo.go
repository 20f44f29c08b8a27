package servertest

import (
	"bufio"
	"os"
	"strings"
	"testing"
	"time"
)

// fifo is a named pipe that carries lines. It is opened for both reading and writing, so that opening or closing the other
// end never blocks.
type fifo struct {
	t     *testing.T
	file  *os.File
	lines *bufio.Reader
}

func openFIFO(t *testing.T, path string) *fifo {
	t.Helper()
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	must(t, err)
	t.Cleanup(func() { _ = file.Close() })
	return &fifo{t: t, file: file, lines: bufio.NewReader(file)}
}

func (f *fifo) send(line string) {
	f.t.Helper()
	_, err := f.file.WriteString(line + "\n")
	must(f.t, err)
}

func (f *fifo) receive(what string) string {
	f.t.Helper()
	_ = f.file.SetReadDeadline(time.Now().Add(patience)) // macOS has no deadlines on these
	line, err := f.lines.ReadString('\n')
	if err != nil {
		f.t.Fatalf("gave up waiting for %s: %v", what, err)
	}
	return strings.TrimSuffix(line, "\n")
}
