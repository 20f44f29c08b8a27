package frontmatter

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

const byteOrderMark = "\uFEFF"

var lineEndings = strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n")

// decode returns the file as UTF-8 with LF line endings.
func (r *reader) decode(data []byte) (string, error) {
	wide := wideEncoding(data)
	if wide != nil {
		data, _ = wide.NewDecoder().Bytes(data) // what cannot be decoded becomes U+FFFD
	}
	// Some DOS and Windows tools end a file with Ctrl-Z.
	text := lineEndings.Replace(strings.TrimRight(strings.TrimLeft(string(data), byteOrderMark), "\x1a\x00"))
	if at := strings.IndexByte(text, 0); at >= 0 {
		return "", problem(lineAt(text, at), "the file holds a NUL byte, so it is not text; save it as UTF-8")
	}
	if at := strings.Index(text, "\uFFFD"); at >= 0 && wide != nil {
		r.warn(lineAt(text, at), "a character is damaged; type it again and save the file as UTF-8")
	}
	if utf8.ValidString(text) {
		return text, nil
	}
	return r.decodeWestern(text)
}

// wideEncoding goes by the byte order mark or, without one, by the zero half of a first ASCII character.
func wideEncoding(data []byte) encoding.Encoding {
	switch {
	case len(data) < 4:
		return nil
	case bytes.HasPrefix(data, []byte("\xff\xfe\x00\x00")):
		return utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM)
	case bytes.HasPrefix(data, []byte("\x00\x00\xfe\xff")):
		return utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM)
	case bytes.HasPrefix(data, []byte("\xff\xfe")), data[0] != 0 && data[1] == 0:
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case bytes.HasPrefix(data, []byte("\xfe\xff")), data[0] == 0 && data[1] != 0:
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	}
	return nil
}

// longestAccentRun is the most bytes past ASCII that Western text has in a row, as in “¿É. Other scripts have more.
const longestAccentRun = 3

// decodeWestern reads text as Windows-1252, unless it shows signs of being something else.
func (r *reader) decodeWestern(text string) (string, error) {
	first, run, doubtful := -1, 0, false
	for i := 0; i < len(text); {
		char, size := utf8.DecodeRuneInString(text[i:])
		if char == utf8.RuneError && size == 1 {
			if first < 0 {
				first = i
			}
			run++
			doubtful = doubtful || run > longestAccentRun || charmap.Windows1252.DecodeByte(text[i]) == utf8.RuneError
		} else {
			run, doubtful = 0, doubtful || size > 1
		}
		i += size
	}
	if doubtful {
		return "", problem(lineAt(text, first), "the byte %#x is not UTF-8, and the file is not Windows-1252 either; save it as UTF-8", text[first])
	}
	r.warn(lineAt(text, first), "the file is not UTF-8, so it was read as Windows-1252; save it as UTF-8")
	return charmap.Windows1252.NewDecoder().String(text)
}

func lineAt(text string, offset int) int { return 1 + strings.Count(text[:offset], "\n") }
