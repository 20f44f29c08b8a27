package stdio

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/belay/belay/internal/proc"
)

const (
	// maxLineBytes bounds the memory that one message can take.
	maxLineBytes = 32 << 20
	bufferBytes  = 64 << 10
)

var errCutShort = errors.New("the output ends in the middle of a message")

// read handles the program's output until EOF. It fails early if a message that the run needs is too long to read.
func (c *Conn) read(output io.Reader) error {
	lines := bufio.NewReaderSize(output, bufferBytes)
	sawGarbage := false
	for {
		line, whole, err := ReadLine(lines)
		blank := whole && len(bytes.TrimSpace(line)) == 0
		switch {
		case err != nil && blank:
			return nil
		case err != nil:
			return errCutShort
		case blank:
		case !whole && c.protocol.Needed(line):
			return fmt.Errorf("a message from %s is over the limit of %d MiB", c.protocol.Name, maxLineBytes>>20)
		case !whole:
			c.run.Error(fmt.Sprintf("skipped a line from %s that is over the limit of %d MiB", c.protocol.Name, maxLineBytes>>20))
		case bytes.TrimSpace(line)[0] == '{' && c.protocol.Handle(line):
		case !sawGarbage:
			sawGarbage = true
			c.run.Error("skipping output from " + c.protocol.Name + " that is not its protocol, such as: " +
				proc.OneLine(string(line[:min(len(line), proc.QuoteBytes)])))
		}
	}
}

// ReadLine consumes a line of any length. If the line is over the limit, it returns only the start, with whole set to
// false. The slice is valid until the next read.
func ReadLine(r *bufio.Reader) (line []byte, whole bool, err error) {
	var pieces [][]byte
	for size := 0; ; {
		piece, err := r.ReadSlice('\n')
		more := errors.Is(err, bufio.ErrBufferFull)
		if size == 0 && !more {
			return piece, true, err
		}
		size += len(piece)
		if size <= maxLineBytes {
			pieces = append(pieces, slices.Clone(piece))
		}
		switch {
		case more:
		case size > maxLineBytes:
			return pieces[0], false, err
		default:
			return slices.Concat(pieces...), true, err
		}
	}
}
