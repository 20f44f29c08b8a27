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

// Check refuses JSON that encoding/json would accept but Belay must not: text that a database column cannot store (invalid
// UTF-8, an unpaired surrogate, NUL), a duplicate key, or deep nesting. Its errors never quote a value. The parameter what
// is the name that they use for the data.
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
