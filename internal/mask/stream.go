package mask

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"slices"
	"unicode/utf8"
)

// Stream masks text that arrives in pieces, with the same result however it is split. It holds back only a tail that could
// be the start of a secret, or is an incomplete character.
type Stream struct {
	masker *Masker
	held   []byte
	// hidden is the number of bytes at the start of held that an earlier marker has already replaced.
	hidden int
	found  bool
}

// Stream starts a new stream.
func (m *Masker) Stream() *Stream { return &Stream{masker: m} }

// Next takes a piece and returns what is now safe to show.
func (s *Stream) Next(piece []byte) []byte {
	s.held = append(s.held, piece...)
	patterns := s.masker.currentPatterns()
	return s.release(patterns, wholeCharacters(s.held[:s.undecidedFrom(patterns)]))
}

// Flush returns what was held back, at the end of the text.
func (s *Stream) Flush() []byte { return s.release(s.masker.currentPatterns(), len(s.held)) }

// Found reports whether the stream has masked anything.
func (s *Stream) Found() bool { return s.found }

// release masks and returns the first n held bytes. Overlapping secrets share one marker.
func (s *Stream) release(patterns [][]byte, n int) []byte {
	var shown []byte
	position := s.hidden
	for _, match := range s.matches(patterns) {
		if match.start >= n {
			break
		}
		if match.start >= position {
			shown = append(append(shown, s.held[position:match.start]...), Marker...)
			s.found = true
		}
		position = max(position, match.end)
	}
	if position < n {
		shown = append(shown, s.held[position:n]...)
	}
	s.held, s.hidden = bytes.Clone(s.held[n:]), max(0, position-n)
	return shown
}

type span struct{ start, end int }

func (s *Stream) matches(patterns [][]byte) []span {
	var spans []span
	for _, pattern := range patterns {
		for start := 0; ; start++ {
			offset := bytes.Index(s.held[start:], pattern)
			if offset < 0 {
				break
			}
			start += offset
			spans = append(spans, span{start, start + len(pattern)})
		}
	}
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	return spans
}

// undecidedFrom returns where the longest tail of held starts that could still grow into a secret.
func (s *Stream) undecidedFrom(patterns [][]byte) int {
	from := len(s.held)
	for _, pattern := range patterns {
		for start := max(0, len(s.held)-len(pattern)+1); start < from; start++ {
			if bytes.HasPrefix(pattern, s.held[start:]) {
				from = start
			}
		}
	}
	return from
}

// wholeCharacters is the length of text without an unfinished character at its end.
func wholeCharacters(text []byte) int {
	for start := len(text) - 1; start >= 0 && start > len(text)-utf8.UTFMax; start-- {
		if utf8.RuneStart(text[start]) {
			if !utf8.FullRune(text[start:]) {
				return start
			}
			break
		}
	}
	return len(text)
}

// Finds reports whether content holds a secret. It stops reading at the first one.
func (m *Masker) Finds(content io.Reader) (bool, error) {
	stream, buffer := m.Stream(), make([]byte, 64<<10)
	for {
		n, err := content.Read(buffer)
		stream.Next(buffer[:n])
		if err == io.EOF {
			stream.Flush()
			return stream.Found(), nil
		} else if err != nil || stream.Found() {
			return stream.Found(), err
		}
	}
}

// Reader returns a reader that masks content as it is read.
func (m *Masker) Reader(content io.Reader) io.Reader {
	if len(m.currentPatterns()) == 0 {
		return content
	}
	return &reader{stream: m.Stream(), content: content}
}

type reader struct {
	stream  *Stream
	content io.Reader
	ready   []byte
	err     error
}

func (r *reader) Read(p []byte) (int, error) {
	for len(r.ready) == 0 && r.err == nil && len(p) > 0 {
		var n int
		n, r.err = r.content.Read(p)
		r.ready = r.stream.Next(p[:n])
		if errors.Is(r.err, io.EOF) {
			r.ready = append(r.ready, r.stream.Flush()...)
		}
	}
	if len(r.ready) == 0 {
		return 0, r.err
	}
	n := copy(p, r.ready)
	r.ready = r.ready[n:]
	return n, nil
}
