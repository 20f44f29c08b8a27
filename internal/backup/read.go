package backup

import (
	"bufio"
	"compress/gzip"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"hash"
	"io"

	"github.com/belay/belay/internal/fault"
)

// Reader is a backup whose header has been read.
type Reader struct {
	Header
	lines  *bufio.Scanner
	number int64
	// digest covers the lines before the current one.
	digest hash.Hash
}

// NewReader reads a backup's header.
func NewReader(from io.Reader) (*Reader, error) {
	notOne := fault.New(fault.Invalid, "this is not a backup that this Belay can read; give a file that `belay backup` wrote")
	buffered := bufio.NewReader(from)
	if magic, _ := buffered.Peek(2); string(magic) == "\x1f\x8b" { // a shorter file is refused below
		unpacked, err := gzip.NewReader(buffered)
		if err != nil {
			return nil, notOne
		}
		from = unpacked
	} else {
		from = buffered
	}
	r := &Reader{lines: bufio.NewScanner(from), digest: sha256.New()}
	r.lines.Buffer(nil, maxLineBytes)
	first, _, err := r.next()
	if err != nil || first.Header == nil || first.Header.Format != formatName {
		return nil, notOne
	}
	r.Header = *first.Header
	return r, nil
}

// next returns a row's values, or else another line.
func (r *Reader) next() (l line, row []json.RawMessage, err error) {
	if r.number > 0 {
		r.digest.Write(r.lines.Bytes())
		r.digest.Write([]byte{'\n'})
	}
	r.number++
	if !r.lines.Scan() {
		return l, nil, r.damaged("it is cut short or cannot be read")
	}
	if text := r.lines.Bytes(); len(text) > 0 && text[0] == '[' {
		err = json.Unmarshal(text, &row)
	} else {
		err = json.Unmarshal(text, &l)
	}
	if err != nil {
		return l, nil, r.damaged("the line is not whole")
	}
	return l, row, nil
}

func (r *Reader) damaged(how string) error {
	return fault.New(fault.Invalid, "the backup is damaged at line %d: %s; nothing was restored, so use another copy", r.number, how)
}

// blobData reads the data lines that follow a blob's key.
type blobData struct {
	*Reader
	sum   hash.Hash
	left  []byte
	ended bool
}

func (b *blobData) Read(p []byte) (int, error) {
	if len(b.left) == 0 && !b.ended {
		l, _, err := b.next()
		if err != nil {
			return 0, err
		}
		if len(l.Data) == 0 && l.End != hex.EncodeToString(b.sum.Sum(nil)) {
			return 0, b.damaged("a blob does not match its digest")
		}
		b.sum.Write(l.Data)
		b.left, b.ended = l.Data, len(l.Data) == 0
	}
	if b.ended {
		return 0, io.EOF
	}
	n := copy(p, b.left)
	b.left = b.left[n:]
	return n, nil
}
