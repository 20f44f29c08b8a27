package shipped

import (
	"regexp"
	"slices"
	"strings"
)

// Match is a rule for a model's names, in the source's own form. Exactly one field is set, and its text is in lower case.
type Match struct {
	Equals     string         `json:"equals,omitempty"`
	StartsWith string         `json:"starts_with,omitempty"`
	EndsWith   string         `json:"ends_with,omitempty"`
	Contains   string         `json:"contains,omitempty"`
	Regex      *regexp.Regexp `json:"regex,omitempty"`
	Or         []Match        `json:"or,omitempty"`
	And        []Match        `json:"and,omitempty"`
	// Not stands for the source's negative lookaheads, which Go's regular expressions lack.
	Not *Match `json:"not,omitempty"`
}

func (m Match) matches(name string) bool {
	switch {
	case m.Equals != "":
		return name == m.Equals
	case m.StartsWith != "":
		return strings.HasPrefix(name, m.StartsWith)
	case m.EndsWith != "":
		return strings.HasSuffix(name, m.EndsWith)
	case m.Contains != "":
		return strings.Contains(name, m.Contains)
	case m.Regex != nil:
		return m.Regex.MatchString(name)
	case m.Not != nil:
		return !m.Not.matches(name)
	case len(m.And) > 0:
		return !slices.ContainsFunc(m.And, func(part Match) bool { return !part.matches(name) })
	default:
		return slices.ContainsFunc(m.Or, func(part Match) bool { return part.matches(name) })
	}
}
