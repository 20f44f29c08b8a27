// Package joblog cuts a CI job's log down to the plain text that shows why it failed.
package joblog

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/belay/belay/internal/forge"
	"github.com/belay/belay/internal/stringx"
)

const (
	errorMark    = "##[error]"
	maxLineBytes = 64 << 10
)

var timestamp = regexp.MustCompile(`^\x{FEFF}?\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?Z ?`)

// Tail returns at most forge.MaxLogBytes of a log, without timestamps and terminal codes. It ends at the last line that the runner
// has marked as an error, since clean-up steps follow that, or else at the log's end. Its memory does not grow with the log.
func Tail(log io.Reader) (string, error) {
	var tail, untilError []byte
	for lines := bufio.NewReaderSize(log, maxLineBytes); ; {
		raw, err := lines.ReadSlice('\n')
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) && !errors.Is(err, io.EOF) {
			return "", err
		}
		line := plain(raw)
		tail = append(tail, line...)
		if len(tail) > 4*forge.MaxLogBytes {
			tail = bytes.Clone(tail[len(tail)-2*forge.MaxLogBytes:])
		}
		if strings.HasPrefix(line, errorMark) {
			untilError = tail // later lines are only appended, so these bytes stay as they are
		}
		if errors.Is(err, io.EOF) {
			break
		}
	}
	if untilError != nil {
		tail = untilError
	}
	return lastBytes(tail), nil
}

func plain(raw []byte) string {
	line := string(raw[len(timestamp.Find(raw)):])
	if strings.Contains(line, "\x1b") {
		line = stringx.Uncoloured(line)
	}
	return stringx.Storable(strings.Replace(line, "\r\n", "\n", 1))
}

// lastBytes starts at a line if one starts soon, and else at a character.
func lastBytes(text []byte) string {
	start := len(text) - forge.MaxLogBytes
	if start <= 0 {
		return string(text)
	}
	if skip := bytes.IndexByte(text[start-1:], '\n'); skip >= 0 && skip < forge.MaxLogBytes/4 {
		start += skip
	}
	for !utf8.RuneStart(text[start]) {
		start++
	}
	return string(text[start:])
}
