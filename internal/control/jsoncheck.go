package control

import (
	"bytes"
	"encoding/json"
	"strconv"
	"unicode/utf8"

	"github.com/belay/belay/internal/fault"
)

// MaxNesting bounds the depth of any JSON that a caller sends.
const MaxNesting = 64

// CheckJSON refuses what encoding/json would let through: bad UTF-8, half a surrogate pair and NUL,
// which no database column can hold, and a repeated key, of which only the last value is validated.
// It also bounds the nesting. Syntax is left to the decoder.
func CheckJSON(what string, data []byte) error {
	if !utf8.Valid(data) {
		return fault.New(fault.Invalid, "%s is not valid UTF-8", what)
	}
	var open []keySet
	var start, end int // of the last string
	inString := false
	for i := 0; i < len(data); i++ {
		switch c := data[i]; {
		case c == '"' && !inString:
			inString, start = true, i
		case c == '"':
			inString, end = false, i+1
		case inString && c == '\\':
			length, problem := checkEscape(data[i:])
			if problem != "" {
				return fault.New(fault.Invalid, "%s holds %s at byte %d; remove it", what, problem, i)
			}
			i += length - 1
		case inString:
		case c == '{' || c == '[':
			if open = append(open, nil); len(open) > MaxNesting {
				return fault.New(fault.Invalid, "%s is nested deeper than %d levels", what, MaxNesting)
			}
		case len(open) == 0:
		case c == '}' || c == ']':
			open = open[:len(open)-1]
		case c == ':' && start < end:
			if !open[len(open)-1].add(data[start:end]) {
				return fault.New(fault.Invalid, "%s repeats a key at byte %d; give each key once", what, start)
			}
			start = end
		}
	}
	return nil
}

// keySet holds the keys of one object.
type keySet map[string]bool

// add takes a key with its quotes, and reports whether it is new.
func (s *keySet) add(quoted []byte) bool {
	key := string(quoted[1 : len(quoted)-1])
	if bytes.ContainsRune(quoted, '\\') {
		_ = json.Unmarshal(quoted, &key) // a bad escape is the decoder's to refuse
	}
	if *s == nil {
		*s = keySet{}
	}
	known := (*s)[key]
	(*s)[key] = true
	return !known
}

// checkEscape returns the length of the escape that data starts with, or what is wrong with it.
func checkEscape(data []byte) (length int, problem string) {
	first, ok := codeUnit(data)
	switch {
	case !ok:
		return 2, ""
	case first == 0:
		return 0, "a NUL character"
	case first < 0xD800 || first > 0xDFFF:
		return 6, ""
	}
	if second, ok := codeUnit(data[6:]); ok && first < 0xDC00 && second >= 0xDC00 && second <= 0xDFFF {
		return 12, ""
	}
	return 0, "half a surrogate pair"
}

func codeUnit(data []byte) (uint64, bool) {
	if len(data) < 6 || data[0] != '\\' || data[1] != 'u' {
		return 0, false
	}
	unit, err := strconv.ParseUint(string(data[2:6]), 16, 16)
	return unit, err == nil
}
