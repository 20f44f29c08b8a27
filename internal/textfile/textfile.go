// Package textfile decodes the bytes of a user's text file to a string. All of Belay reads such files through it.
package textfile

import (
	"bytes"
	"fmt"
	"os"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/belay/belay/internal/fault"
)

// Error reports the first line of a file that is not valid text.
type Error struct {
	Name string
	Line int
}

func (e *Error) Error() string {
	return fmt.Sprintf("%s is not UTF-8 text, at line %d; save it as UTF-8", e.Name, e.Line)
}

// Decode decodes data as UTF-8, or as UTF-16 if it starts with a UTF-16 byte order mark, and removes any byte order mark.
// For invalid text, or text that contains NUL, it returns a fault that wraps an *Error with the given name.
func Decode(name string, data []byte) (string, error) {
	decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return "", err
	}
	number := 1
	for line := range bytes.Lines(decoded) {
		if !IsText(line) {
			return "", fault.New(fault.Invalid, "%w", &Error{Name: name, Line: number})
		}
		number++
	}
	return string(decoded), nil
}

// DecodeKeepingMark is like Decode, but returns valid UTF-8 unchanged, including any byte order mark, so that the file's
// digest stays the same.
func DecodeKeepingMark(name string, data []byte) (string, error) {
	if IsText(data) {
		return string(data), nil
	}
	return Decode(name, data)
}

// Read is Decode for the file at a path.
func Read(path string) (string, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	return Decode(path, data)
}

// IsText reports whether data is UTF-8 with no NUL, which is what JSON and both databases can hold unchanged.
func IsText[T string | []byte](data T) bool {
	return utf8.Valid([]byte(data)) && bytes.IndexByte([]byte(data), 0) < 0
}
