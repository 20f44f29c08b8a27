package jsonx

import (
	"fmt"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/stringx"
)

// Problem is one field's failure to validate.
type Problem struct {
	Field   string `json:"field"`
	Message string `json:"message"`
}

// maxProblems is the maximum number of problems in one error, so that a large invalid body gets a small response.
const maxProblems = 10

// Invalid combines a schema validator's findings into one error. The error names each field but never quotes a value, which
// may be a secret.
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
	problem := Problem{Field: stringx.Clip(detail.Location, 200), Message: detail.Message}
	if _, isText := detail.Value.(string); isText {
		if shape, found := strings.CutPrefix(detail.Message, "expected "); found && (shape == "object" || shape == "array") {
			problem.Message = fmt.Sprintf("expected an %s but got a JSON string; send the %[1]s itself, not its text in quotes", shape)
		}
	}
	return problem
}
