package teamfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"go.yaml.in/yaml/v3"

	"github.com/belay/belay/internal/textfile"
)

const maxFileBytes = 16 << 20

var syntaxError = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)

// noBreakSpace matches a no-break space in a line's indentation, or after its dash or its key.
var noBreakSpace = regexp.MustCompile(`(?m)^[ -]*(\w+:)?[\x{A0}\x{202F}]`)

// decode validates YAML against a schema and decodes it into a struct. Invalid values are left out, and listed in the
// returned report.
func decode(name string, data []byte, schema *huma.Schema, into any) *Report {
	report := &Report{file: name, lines: map[Place]int{}}
	top := parse(report, data)
	if top == nil {
		return report
	}
	w := &walker{Report: report}
	value := w.value(top, schema, "", "the file")
	if w.expandedBytes > maxExpandedBytes {
		report.problems = nil
		report.addAtLine(w.lastLine, "the file's aliases repeat too much, or refer to themselves; write out what they stand for")
		return report
	}
	// The walker has produced maps, slices and scalars of the right types, so JSON can convert them to the struct.
	encoded, err := json.Marshal(value)
	if err == nil {
		err = json.Unmarshal(encoded, into)
	}
	if err != nil && len(report.problems) == 0 {
		report.addAtLine(1, "%v", err)
	}
	return report
}

// parse returns the one document of a file, or nil after reporting why not.
func parse(report *Report, data []byte) (top *yaml.Node) {
	if len(data) > maxFileBytes {
		report.addAtLine(1, "the file is over its limit of 16 MiB")
		return nil
	}
	text, err := textfile.Decode(report.file, data)
	if notText, ok := errors.AsType[*textfile.Error](err); ok {
		report.addAtLine(notText.Line, "this is not UTF-8 text; save it as UTF-8")
		return nil
	}
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF) && top == nil:
			report.addAtLine(1, "the file is empty; start it with version: %d", Version)
			return nil
		case errors.Is(err, io.EOF):
			return top
		case err != nil:
			reportSyntax(report, []byte(text), err)
			return nil
		case isNull(document.Content[0]):
		case top != nil:
			report.addAtLine(document.Line, "a second YAML document starts here; remove the --- and join them")
			return nil
		default:
			top = document.Content[0]
		}
	}
}

// reportSyntax reports a YAML syntax error with advice on fixing it. For common mistakes it finds the line itself, since the
// parser may give none.
func reportSyntax(report *Report, data []byte, err error) {
	message, line := err.Error(), 0
	if match := syntaxError.FindStringSubmatch(message); match != nil {
		message = message[len(match[0]):]
		line, _ = strconv.Atoi(match[1])
	}
	lines := strings.Split(string(data), "\n")
	first := func(has func(string) bool) {
		for i := len(lines); i > 0; i-- {
			if has(lines[i-1]) {
				line = i
			}
		}
	}
	switch quoted := strings.Split(message, "'"); {
	case strings.Contains(message, "control characters"):
		first(func(text string) bool {
			return strings.ContainsFunc(text, func(r rune) bool { return r < ' ' && r != '\t' && r != '\r' })
		})
		message += "; remove the control character"
	case strings.HasPrefix(message, "unknown anchor") && len(quoted) == 3:
		first(func(text string) bool { return strings.Contains(text, "*"+quoted[1]) })
		message += "; define it above with &" + quoted[1] + ", or put a text that starts with * in quotes"
	case bytes.HasPrefix(bytes.TrimSpace(data), []byte("```")):
		first(func(text string) bool { return strings.HasPrefix(text, "```") })
		message = "it starts with a Markdown fence; remove the lines of ```"
	case noBreakSpace.Match(data):
		first(noBreakSpace.MatchString)
		message = "a no-break space stands where YAML needs a plain one; type that space again"
	case strings.Contains(message, "tab character") ||
		line > 0 && line <= len(lines) && strings.HasPrefix(strings.TrimLeft(lines[line-1], " "), "\t"):
		message += "; indent with spaces, not tabs"
	default:
		message += "; check the indentation and the quotes, here and just below"
	}
	report.addAtLine(line, "this is not valid YAML: %s", message)
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null" }
