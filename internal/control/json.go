package control

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/danielgtaylor/huma/v2"

	"github.com/belay/belay/internal/fault"
)

// MaxNesting bounds the depth of any JSON that a caller sends.
const MaxNesting = 64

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

// CheckJSON refuses what encoding/json would let through and no database column can hold:
// bad UTF-8, half a surrogate pair and NUL. It also bounds the nesting.
func CheckJSON(what string, data []byte) error {
	if !utf8.Valid(data) {
		return fault.New(fault.Invalid, "%s is not valid UTF-8", what)
	}
	depth, inString := 0, false
	for i := 0; i < len(data); i++ {
		switch c := data[i]; {
		case c == '"':
			inString = !inString
		case inString && c == '\\':
			length, problem := checkEscape(data[i:])
			if problem != "" {
				return fault.New(fault.Invalid, "%s holds %s at byte %d; remove it", what, problem, i)
			}
			i += length - 1
		case inString:
		case c == '{' || c == '[':
			if depth++; depth > MaxNesting {
				return fault.New(fault.Invalid, "%s is nested deeper than %d levels", what, MaxNesting)
			}
		case c == '}' || c == ']':
			depth--
		}
	}
	return nil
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
