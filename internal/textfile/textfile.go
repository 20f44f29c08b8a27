// Package textfile is the one way from the bytes of a file that a person wrote to its text.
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

// Error says where a file stops being text.
type Error struct {
	Name string
	Line int
}

func (e *Error) Error() string {
	return fmt.Sprintf("%s is not UTF-8 text, at line %d; save it as UTF-8", e.Name, e.Line)
}

// Decode reads data as UTF-8, or as the UTF-16 that a byte order mark announces, and drops the mark.
// Anything else, NUL included, is a fault that wraps an *Error with the given name.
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

// DecodeKeepingMark is Decode, but returns UTF-8 byte for byte, so that a file keeps its digest.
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
