package connection

import (
	"cmp"
	"encoding/json"
	"testing"
)

func TestAStarFitsAnyText(t *testing.T) {
	for _, c := range []struct {
		pattern, name string
		want          bool
	}{
		{"send", "send", true},
		{"send", "send_mail", false},
		{"send", "Send", false},
		{"*", "anything", true},
		{"send_*", "send_", true},
		{"send_*", "resend_mail", false},
		{"*_file", "read_file", true},
		{"*_file", "read_files", false},
		{"a*b*c", "a-b-b-c", true},
		{"a*b*c", "a-c", false},
		{"a**c", "ac", true},
		{"ab*bc", "abc", false},
		{"a.c", "abc", false},
	} {
		if got := matchGlob(c.pattern, c.name); got != c.want {
			t.Errorf("fits(%q, %q) = %t, want %t", c.pattern, c.name, got, c.want)
		}
	}
}

func TestWhichCallsARuleAppliesTo(t *testing.T) {
	envFiles := Rule{Argument: "path", Matches: `\.env$`}
	outsiders := Rule{Argument: "to", Unless: `@example\.com$`}
	for name, c := range map[string]struct {
		rule      Rule
		arguments string
		want      bool
	}{
		"no condition":                 {Rule{}, `{}`, true},
		"the tool, with its prefix":    {Rule{Tool: "mail__s*"}, `{}`, true},
		"the tool, without its prefix": {Rule{Tool: "send"}, `{}`, true},
		"another tool":                 {Rule{Tool: "read"}, `{}`, false},
		"an argument that is given":    {Rule{Argument: "force"}, `{"force": false}`, true},
		"an argument that is missing":  {Rule{Argument: "force"}, `{}`, false},
		"a match":                      {envFiles, `{"path": "app/.env"}`, true},
		"no match":                     {envFiles, `{"path": ".env.sample"}`, false},
		"a match in another argument":  {envFiles, `{"path": "a", "text": ".env"}`, false},
		"a key in capitals":            {envFiles, `{"PATH": ".env"}`, true},
		"a value with a JSON escape":   {envFiles, `{"path": "\u002eenv"}`, true},
		"one match in a list":          {envFiles, `{"path": ["a", ".env"]}`, true},
		"a path through a list":        {Rule{Argument: "files.path", Matches: "b"}, `{"files": [{"path": "a"}, {"path": "b"}]}`, true},
		"any value, at any depth":      {Rule{Matches: "x"}, `{"a": {"b": ["x"]}}`, true},
		"every digit of a long number": {Rule{Matches: "^9007199254740993$"}, `{"id": 9007199254740993}`, true},
		"unless: all match":            {outsiders, `{"to": ["a@example.com", "b@example.com"]}`, false},
		"unless: one does not match":   {outsiders, `{"to": ["a@example.com", "b@example.org"]}`, true},
		"unless: no argument":          {outsiders, `{}`, true},
		"unless: an empty list":        {outsiders, `{"to": []}`, true},
		"unless: only in another case": {outsiders, `{"TO": "a@example.com"}`, true},
		"unless: also in another case": {outsiders, `{"to": "a@example.com", "TO": "b@example.org"}`, true},
		"unless: only in a dotted key": {Rule{Argument: "options.dry_run", Unless: "^true$"}, `{"options.dry_run": true}`, true},
		"unless: null":                 {outsiders, `{"to": null}`, true},
	} {
		found, err := applyingRules([]Rule{c.rule}, "send", "mail__send", json.RawMessage(c.arguments))
		if got := found != nil; err != nil || got != c.want {
			t.Errorf("%s: applies = %t, %v; want %t", name, got, err, c.want)
		}
	}
}

func TestDenyingBeatsAskingForApproval(t *testing.T) {
	ask, deny, denyOther := Rule{Effect: "approval"}, Rule{Effect: "deny"}, Rule{Effect: "deny", Tool: "other"}
	for name, c := range map[string]struct {
		rules []Rule
		want  Rule
	}{
		"deny first":            {[]Rule{deny, ask}, deny},
		"deny last":             {[]Rule{ask, deny}, deny},
		"deny for another tool": {[]Rule{ask, denyOther}, ask},
	} {
		applying, err := applyingRules(c.rules, "send", "mail__send", json.RawMessage(`{}`))
		if got := cmp.Or(denialIn(applying), &applying[0]); err != nil || *got != c.want {
			t.Errorf("%s: got %+v, %v; want %+v", name, got, err, c.want)
		}
	}
}

func TestBrokenArgumentsDoNotSlipPastARule(t *testing.T) {
	if _, err := applyingRules([]Rule{{Effect: "deny", Matches: "x"}}, "send", "mail__send", json.RawMessage(`{"to":`)); err == nil {
		t.Error("arguments that are not JSON gave no error")
	}
}
