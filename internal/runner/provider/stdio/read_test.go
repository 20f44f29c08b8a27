package stdio

import (
	"bufio"
	"fmt"
	"io"
	"strings"
	"testing"
)

type letters struct{}

func (letters) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = 'x'
	}
	return len(p), nil
}

func lineOf(size int64) *bufio.Reader {
	return bufio.NewReaderSize(io.MultiReader(io.LimitReader(letters{}, size-1), strings.NewReader("\nnext\n")), bufferBytes)
}

func TestALineIsWholeUpToTheLimitAndTheNextOneIsNeverLost(t *testing.T) {
	for _, size := range []int64{1, bufferBytes, bufferBytes + 1, maxLineBytes, maxLineBytes + 1} {
		lines := lineOf(size)
		line, whole, err := ReadLine(lines)
		if err != nil || whole != (size <= maxLineBytes) || whole && int64(len(line)) != size {
			t.Errorf("of %d bytes, got %d (whole: %v, error: %v)", size, len(line), whole, err)
		}
		if next, _, _ := ReadLine(lines); string(next) != "next\n" {
			t.Errorf("after %d bytes came %.20q", size, next)
		}
	}
}

// BenchmarkOverlongLine shows, with -benchmem, that memory does not grow with a line's length.
func BenchmarkOverlongLine(b *testing.B) {
	for _, mib := range []int64{50, 500} {
		b.Run(fmt.Sprint(mib, "MiB"), func(b *testing.B) {
			for b.Loop() {
				_, _, _ = ReadLine(lineOf(mib << 20))
			}
		})
	}
}
