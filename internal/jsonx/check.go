package jsonx

import (
	"bytes"
	"errors"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/belay/belay/internal/fault"
)

// MaxNesting bounds the depth of any JSON that a caller sends.
const MaxNesting = 64

// Check refuses JSON that encoding/json would accept and Belay must not: text that no database column can hold
// (bad UTF-8, half a surrogate pair, NUL), a repeated key, and deep nesting. Its errors repeat no value.
// what names the data in them.
func Check(what string, data []byte) error {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(data))
	for {
		token, err := decoder.ReadToken()
		if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
			if errors.Is(err, jsontext.ErrDuplicateName) {
				return fault.New(fault.Invalid, "%s repeats a key at byte %d; give each key once", what, syntax.ByteOffset)
			}
			return fault.New(fault.Invalid, "%s is not valid JSON in UTF-8, at byte %d", what, syntax.ByteOffset)
		}
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return fault.New(fault.Invalid, "%s is not valid JSON", what)
		case decoder.StackDepth() > MaxNesting:
			return fault.New(fault.Invalid, "%s is nested deeper than %d levels", what, MaxNesting)
		case token.Kind() == '"' && strings.ContainsRune(token.String(), 0):
			return fault.New(fault.Invalid, "%s holds a NUL character before byte %d; remove it", what, decoder.InputOffset())
		}
	}
}
