package openapi

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// template is a declared path, in segments.
type template []string

// hole is a parameter's place in a template, with its braces.
type hole string

// neighbour is one of an API's paths, with the methods that it has.
type neighbour struct {
	template
	methods []string
}

var (
	placeholder = regexp.MustCompile(`\{[^{}/]*\}`)
	// optionalPart is how documents that are generated from Rails' routes show segments that may be left out.
	optionalPart = regexp.MustCompile(`\(([^()]*/[^()]*)\)`)
)

// withoutFragment drops what documents append to a path in order to declare it twice.
func withoutFragment(path string) string {
	path, _, _ = strings.Cut(path, "#")
	return path
}

func templateOf(path string) template {
	path, _, _ = strings.Cut(withoutFragment(path), "?")
	return strings.Split(optionalPart.ReplaceAllString(path, "$1"), "/")
}

func (t template) String() string { return strings.Join(t, "/") }

func (t template) holes() (holes []hole) {
	for _, found := range placeholder.FindAllString(t.String(), -1) {
		holes = append(holes, hole(found))
	}
	return holes
}

func (h hole) name() string { return strings.Trim(string(h), "{}+*") }

func (h hole) is(parameter string) bool { return h.name() == strings.Trim(parameter, "+*") }

// greedy reports whether the hole is marked as taking several segments, as in {+name} or {name+}.
func (h hole) greedy() bool { return strings.ContainsAny(string(h), "+*") }

// pathValue is a path parameter, as a server reads it and as it is sent.
type pathValue struct {
	hole           string
	plain, escaped string
}

func (op *Operation) pathValue(in *input, value any) (pathValue, error) {
	// A read of no path at all lists the top folder.
	if isLast := hole(op.template[len(op.template)-1]).is(in.name); isLast && in.segments && op.method == http.MethodGet &&
		(value == "" || value == "/" || value == ".") {
		return pathValue{hole: in.name}, nil
	}
	if text, ok := value.(string); ok && in.preEscaped && !strings.Contains(text, "/") {
		if plain, err := url.PathUnescape(text); err == nil {
			value = plain
		}
	}
	filled := pathValue{hole: in.name, plain: in.joined(value, unescaped), escaped: in.joined(value, escapeAll)}
	if in.segments {
		filled.escaped = strings.ReplaceAll(filled.escaped, "%2F", "/")
	}
	if strings.Trim(filled.plain, "/") == "" || strings.Contains(filled.plain, `\`) || strings.ContainsFunc(filled.plain, unicode.IsControl) {
		return filled, fmt.Errorf("the argument %q must not be empty, nor hold a backslash or a control character", in.argument)
	}
	return filled, nil
}

// fill returns the escaped path. It refuses values with which a server could route the request to another operation, whether it
// decodes the path before routing or after.
func (op *Operation) fill(values []pathValue) (string, error) {
	plain, escaped := slices.Clone(op.template), make([]string, len(op.template))
	for i, segment := range op.template {
		literals := placeholder.Split(segment, -1)
		plain[i], escaped[i] = literals[0], escapeLiteral(literals[0])
		for n, found := range placeholder.FindAllString(segment, -1) {
			value := values[slices.IndexFunc(values, func(v pathValue) bool { return hole(found).is(v.hole) })]
			plain[i] += value.plain + literals[n+1]
			escaped[i] += value.escaped + escapeLiteral(literals[n+1])
		}
	}
	decoded := strings.Split(strings.Join(plain, "/"), "/")
	for _, segment := range decoded {
		if name, _, _ := strings.Cut(segment, ";"); name != "" && strings.Trim(name, ".") == "" {
			return "", fmt.Errorf("a path parameter must not have the segment %q", segment)
		}
	}
	isReshaped := slices.ContainsFunc(values, func(v pathValue) bool { return v.plain == "" || strings.Contains(v.plain, "/") })
	merged := append([]string{""}, slices.DeleteFunc(decoded, func(segment string) bool { return segment == "" })...)
	for _, other := range op.neighbours {
		if slices.Contains(other.methods, op.method) && other.outranks(op.template, plain) ||
			isReshaped && other.shape() != op.template.shape() && other.matches(merged) {
			return "", fmt.Errorf("these path parameters lead to %s, which is another operation; use its tool", other.template)
		}
	}
	return strings.Join(escaped, "/"), nil
}

func escapeLiteral(text string) string { return reserved.Replace((&url.URL{Path: text}).EscapedPath()) }

// shape is the template without its parameters' names.
func (t template) shape() string { return placeholder.ReplaceAllString(t.String(), "{}") }

func (t template) matches(path []string) bool {
	return slices.EqualFunc(t, path, func(declared, segment string) bool {
		if !strings.Contains(declared, "{") {
			return declared == segment
		}
		literals := placeholder.Split(declared, -1)
		return strings.HasPrefix(segment, literals[0]) && strings.HasSuffix(segment, literals[len(literals)-1])
	})
}

// outranks reports whether a server could route a path that was built from own to t instead. That is so if t also matches the
// path, and has more literal text at the first segment where the two templates differ in that respect.
func (t template) outranks(own template, path []string) bool {
	if !t.matches(path) {
		return false
	}
	rank := 0
	for i := range t {
		rank = cmp.Or(rank, cmp.Compare(literalLength(t[i]), literalLength(own[i])))
	}
	return rank > 0
}

// literalLength counts the text around a segment's parameters. What stands between two, as in {base}...{head}, only splits a value.
func literalLength(segment string) int {
	literals := placeholder.Split(segment, -1)
	if len(literals) == 1 {
		return len(segment)
	}
	return len(literals[0]) + len(literals[len(literals)-1])
}
