package codex

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
)

// maxLineBytes bounds the memory that one message can take.
const maxLineBytes = 32 << 20

var errCutShort = errors.New("the output ends in the middle of a message")

// read handles Codex's output until it ends, or until a message is lost that the run would wait for.
func (c *conn) read(output io.Reader) error {
	lines := bufio.NewReaderSize(output, 64<<10)
	sawGarbage := false
	for {
		line, whole, err := readLine(lines)
		blank := len(bytes.TrimSpace(line)) == 0
		var message incoming
		switch {
		case err != nil && blank:
			return nil
		case err != nil:
			return errCutShort
		case blank:
		case !whole && isNeeded(line):
			return fmt.Errorf("a message from Codex is over the limit of %d MiB", maxLineBytes>>20)
		case !whole:
			c.skipped(fmt.Sprintf("skipped a line from Codex that is over the limit of %d MiB", maxLineBytes>>20))
		case json.Unmarshal(line, &message) == nil:
			c.dispatch(message)
		case !sawGarbage:
			sawGarbage = true
			c.skipped("skipping output from Codex that is not its protocol, such as: " + oneLine(string(line)))
		}
	}
}

// readLine consumes a line of any length and returns at most maxLineBytes of it.
func readLine(r *bufio.Reader) (line []byte, whole bool, err error) {
	for whole = true; ; {
		piece, err := r.ReadSlice('\n')
		if whole = whole && len(line)+len(piece) <= maxLineBytes; whole {
			line = append(line, piece...)
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return line, whole, err
		}
	}
}

var notificationStart = regexp.MustCompile(`^\{"method":"([^"]+)","params":`)

// isNeeded judges by its start whether a line may be a reply, a request or the end of a turn.
func isNeeded(start []byte) bool {
	if match := notificationStart.FindSubmatch(start); match != nil {
		return string(match[1]) == methodTurnCompleted || string(match[1]) == methodToolCall
	}
	return bytes.HasPrefix(start, []byte("{"))
}
