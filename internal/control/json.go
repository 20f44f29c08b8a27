package control

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/belay/belay/internal/fault"
)

// Marshal encodes a response. It leaves <, > and & as they are, which models read better.
func Marshal(v any) ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v); err != nil {
		return nil, err
	}
	return bytes.TrimSuffix(out.Bytes(), []byte("\n")), nil
}

// Encode is the stored form of a plain struct.
func Encode(v any) string {
	encoded, err := Marshal(v)
	if err != nil {
		panic(fmt.Sprintf("encode %T: %v", v, err)) // only a type can cause this, never a value
	}
	return string(encoded)
}

// Decode reads what Encode stored.
func Decode[T any](stored string) (T, error) {
	var v T
	if err := json.Unmarshal([]byte(stored), &v); err != nil {
		return v, fmt.Errorf("the database holds a damaged %T: %w", v, err)
	}
	return v, nil
}

// Unmarshal decodes a caller's JSON. Its errors repeat no value, as those of encoding/json do with numbers.
func Unmarshal(data []byte, into any) error {
	err := json.Unmarshal(data, into)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("the value that ends at byte %d is out of range or of the wrong type", mismatch.Offset)
	}
	return err
}

// Problem is one field's failure to validate.
type Problem struct {
	Field   string `json:"field"`
	Message string `json:"message"`
}

// maxProblems keeps the answer to a large bad body small.
const maxProblems = 10

// Invalid words a validator's findings. It names each field and repeats no value, which may be a secret.
func Invalid(findings []error) *fault.Error {
	var problems []Problem
	var lines []string
	for _, finding := range findings[:min(len(findings), maxProblems)] {
		problem := Problem{Message: finding.Error()}
		if detailer, ok := finding.(huma.ErrorDetailer); ok {
			problem = describe(detailer.ErrorDetail())
		}
		problems = append(problems, problem)
		lines = append(lines, strings.TrimPrefix(problem.Field+": "+problem.Message, ": "))
	}
	return fault.New(fault.Invalid, "%s", strings.Join(lines, "; ")).With(struct {
		Problems []Problem `json:"problems"`
	}{problems})
}

func describe(detail *huma.ErrorDetail) Problem {
	problem := Problem{Field: Clip(detail.Location, 200), Message: detail.Message}
	if _, isText := detail.Value.(string); isText {
		if shape, found := strings.CutPrefix(detail.Message, "expected "); found && (shape == "object" || shape == "array") {
			problem.Message = fmt.Sprintf("expected an %s but got a JSON string; send the %[1]s itself, not its text in quotes", shape)
		}
	}
	return problem
}
