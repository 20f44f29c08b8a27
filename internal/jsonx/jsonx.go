// Package jsonx holds Belay's conventions for JSON: how it is encoded, what a caller may send, and how schemas are shown.
package jsonx

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// NewEncoder returns an encoder that does not escape <, > and &. Language models read unescaped text better, and escaping
// could grow a truncated tool result past its size limit.
func NewEncoder(w io.Writer) *json.Encoder {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder
}

// Marshal is json.Marshal with the escaping of NewEncoder.
func Marshal(v any) ([]byte, error) {
	var out bytes.Buffer
	if err := NewEncoder(&out).Encode(v); err != nil {
		return nil, err
	}
	return bytes.TrimSuffix(out.Bytes(), []byte("\n")), nil
}

// Bytes is like Marshal, but panics on error. It is for values that always encode: plain types, and raw JSON that has
// already been parsed.
func Bytes(v any) []byte {
	encoded, err := Marshal(v)
	if err != nil {
		panic(fmt.Sprintf("encode %T: %v", v, err))
	}
	return encoded
}

// Line is Bytes with a newline at the end.
func Line(v any) []byte { return append(Bytes(v), '\n') }

// Encode is Bytes as a string, which is how JSON is stored in the database.
func Encode(v any) string { return string(Bytes(v)) }

// Decode parses JSON that was stored in the database with Encode.
func Decode[T any](stored string) (T, error) {
	var v T
	if err := json.Unmarshal([]byte(stored), &v); err != nil {
		return v, fmt.Errorf("the database holds a damaged %T: %w", v, err)
	}
	return v, nil
}

// Unmarshal decodes JSON from an API caller. Its errors never quote a value, whereas those of encoding/json quote numbers.
func Unmarshal(data []byte, into any) error {
	err := json.Unmarshal(data, into)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("the value that ends at byte %d is out of range or of the wrong type", mismatch.Offset)
	}
	return err
}

// Convert copies a value into another type, field by field, by their JSON names.
// It panics if two fields of one name have types that do not fit.
func Convert[T any](from any) (to T) {
	if err := json.Unmarshal(Bytes(from), &to); err != nil {
		panic(fmt.Sprintf("convert %T to %T: %v", from, to, err))
	}
	return to
}
