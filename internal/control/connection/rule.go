package connection

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/belay/belay/internal/fault"
)

const effectDeny = "deny"

// Rule makes matching calls need approval, or denies them.
type Rule struct {
	Effect   string `json:"effect" enum:"approval,deny"`
	Tool     string `json:"tool,omitempty" maxLength:"1000" doc:"A tool's name, with or without the prefix, in which * is any text; by default every tool"`
	Argument string `json:"argument,omitempty" maxLength:"1000" doc:"A dotted path, which goes into each item of an array; by default every value"`
	Matches  string `json:"matches,omitempty" maxLength:"2000" doc:"The rule applies if a value holds a match of this regular expression"`
	Unless   string `json:"unless,omitempty" maxLength:"2000" doc:"The rule applies unless each value holds a match of this one, and one is at the exact path"`
}

// trimmedRules removes the spaces around each rule's tool and argument, with which it would match nothing.
func trimmedRules(rules []Rule) []Rule {
	trimmed := make([]Rule, len(rules))
	for i, rule := range rules {
		rule.Tool, rule.Argument = strings.TrimSpace(rule.Tool), strings.TrimSpace(rule.Argument)
		trimmed[i] = rule
	}
	return trimmed
}

func validateRules(rules []Rule) error {
	for i, rule := range rules {
		for _, pattern := range []string{rule.Matches, rule.Unless} {
			if _, err := regexp.Compile(pattern); err != nil {
				return fault.New(fault.Invalid, "rules[%d]: %w", i, err)
			}
		}
	}
	return nil
}

// denialIn returns the first rule that denies, or nil. It wins over those that ask for an approval.
func denialIn(rules []Rule) *Rule {
	if at := slices.IndexFunc(rules, func(r Rule) bool { return r.Effect == effectDeny }); at >= 0 {
		return &rules[at]
	}
	return nil
}

// applyingRules returns the rules that apply to a call.
func applyingRules(rules []Rule, tool, exposedName string, arguments json.RawMessage) (found []Rule, err error) {
	if len(rules) == 0 {
		return nil, nil
	}
	parsed, err := parseExactly(arguments)
	for i := 0; i < len(rules) && err == nil; i++ {
		if MatchesTool(rules[i].Tool, tool, exposedName) && rules[i].applies(parsed) {
			found = append(found, rules[i])
		}
	}
	return found, err
}

// applies reads the arguments in every way that a service might. Only the exact path exempts a call, since a service may ignore
// any other spelling.
func (r Rule) applies(arguments any) bool {
	path := strings.FieldsFunc(r.Argument, func(c rune) bool { return c == '.' })
	values := valuesAt(arguments, path, looseSteps)
	if r.Matches != "" && !slices.ContainsFunc(values, regexp.MustCompile(r.Matches).MatchString) {
		return false
	}
	if r.Unless != "" {
		unless := regexp.MustCompile(r.Unless)
		return len(valuesAt(arguments, path, exactSteps)) == 0 ||
			slices.ContainsFunc(values, func(value string) bool { return !unless.MatchString(value) })
	}
	return r.Argument == "" || len(values) > 0
}

// exactSteps takes one step of the path for a key that is that step, and none for any other.
func exactSteps(key string, path []string) int {
	if key == path[0] {
		return 1
	}
	return 0
}

// looseSteps ignores case, and takes a step for each part of a key with dots, such as filter.name.
func looseSteps(key string, path []string) int {
	parts := strings.Split(key, ".")
	if steps := min(len(parts), len(path)); slices.EqualFunc(parts[:steps], path[:steps], strings.EqualFold) {
		return steps
	}
	return 0
}

// valuesAt returns every scalar at or below a path in the arguments. stepsOf says how much of the path a key takes.
func valuesAt(node any, path []string, stepsOf func(key string, path []string) int) (values []string) {
	switch node := node.(type) {
	case map[string]any:
		for key, child := range node {
			if len(path) == 0 {
				values = append(values, valuesAt(child, nil, stepsOf)...)
			} else if steps := stepsOf(key, path); steps > 0 {
				values = append(values, valuesAt(child, path[steps:], stepsOf)...)
			}
		}
	case []any:
		for _, child := range node {
			values = append(values, valuesAt(child, path, stepsOf)...)
		}
	case nil:
	default:
		if len(path) == 0 {
			values = []string{fmt.Sprint(node)}
		}
	}
	return values
}

// parseExactly parses JSON and keeps numbers as they are written, where a float64 would round them.
func parseExactly(arguments json.RawMessage) (parsed any, err error) {
	decoder := json.NewDecoder(strings.NewReader(string(arguments)))
	decoder.UseNumber()
	err = decoder.Decode(&parsed)
	return parsed, err
}

// matchGlob matches a name against a pattern in which * is any text.
func matchGlob(pattern, name string) bool {
	first, rest, starred := strings.Cut(pattern, "*")
	if !starred {
		return pattern == name
	}
	name, matched := strings.CutPrefix(name, first)
	for matched {
		part, later, more := strings.Cut(rest, "*")
		if !more {
			return strings.HasSuffix(name, part)
		}
		_, name, matched = strings.Cut(name, part)
		rest = later
	}
	return false
}
