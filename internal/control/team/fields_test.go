package team

import (
	"reflect"
	"slices"
	"testing"

	"github.com/belay/belay/internal/control/org"
)

type sampleEntry struct {
	Model    *string                  `json:"model,omitempty"`
	Enabled  *bool                    `json:"enabled,omitempty"`
	URL      *string                  `json:"baseUrl,omitempty"`
	Args     []string                 `json:"args,omitempty"`
	Command  *[]string                `json:"command,omitempty"`
	Setup    *string                  `json:"setup,omitempty"`
	Unlisted map[string]any           `json:"unlisted,omitempty"`
	Env      *map[string]org.EnvValue `json:"env,omitempty"`
}

func TestDefaultsAreFilledInAndLeftOutAgain(t *testing.T) {
	defaults := sampleEntry{Model: new("small"), Enabled: new(true)}
	for name, c := range map[string]struct{ written, full sampleEntry }{
		"nothing given":    {sampleEntry{}, sampleEntry{Model: new("small"), Enabled: new(true)}},
		"false is a value": {sampleEntry{Enabled: new(false)}, sampleEntry{Model: new("small"), Enabled: new(false)}},
		"empty is a value": {sampleEntry{Model: new("")}, sampleEntry{Model: new(""), Enabled: new(true)}},
	} {
		if !reflect.DeepEqual(withDefaults(c.written, defaults), c.full) {
			t.Errorf("%s: withDefaults does not give the full entry", name)
		}
		if !reflect.DeepEqual(withoutDefaults(c.full, defaults), c.written) {
			t.Errorf("%s: withoutDefaults does not give the written entry", name)
		}
	}
}

func TestAPlanShowsWhatDiffersAndHidesWhatMayBeAKey(t *testing.T) {
	type env = map[string]org.EnvValue
	for name, c := range map[string]struct {
		have, want sampleEntry
		shown      differences
	}{
		"equal":                    {sampleEntry{Model: new("a")}, sampleEntry{Model: new("a")}, nil},
		"no list and an empty one": {sampleEntry{}, sampleEntry{Args: []string{}}, nil},
		"a plain field":            {sampleEntry{Model: new("a")}, sampleEntry{Model: new("b")}, differences{{"model", `"a"`, `"b"`}}},
		"arguments":                {sampleEntry{}, sampleEntry{Args: []string{"hunter2"}}, differences{{"args", "[]", "[hidden]"}}},
		"the query of a URL": {
			sampleEntry{URL: new("https://example.com")},
			sampleEntry{URL: new("https://example.com?key=hunter2")},
			differences{{"baseUrl", `"https://example.com"`, `"https://example.com?[hidden]"`}},
		},
		"a command": {sampleEntry{}, sampleEntry{Command: &[]string{"run", "hunter2"}}, differences{{"command", "null", "[hidden]"}}},
		"a changed setup": {
			sampleEntry{Setup: new("login hunter1")}, sampleEntry{Setup: new("login hunter2")}, differences{{"setup", "[hidden]", "[hidden]"}},
		},
		"a field that nobody has listed": {
			sampleEntry{},
			sampleEntry{Unlisted: map[string]any{
				"effect": "deny", "note": "hunter2", "count": 9007199254740993, "tokenUrl": "https://a.example/hunter2",
			}},
			differences{{
				"unlisted", "null", `{"count":9007199254740993,"effect":"deny","note":"[hidden]","tokenUrl":"https://a.example/[hidden]"}`,
			}},
		},
		"a token where a name belongs": {
			sampleEntry{}, sampleEntry{Model: new("sk-invented-for-this-test")}, differences{{"model", "null", "[hidden]"}},
		},
		"variables": {
			sampleEntry{Env: &env{"SAME": {Text: "x"}, "A": {Text: "hunter1"}}},
			sampleEntry{Env: &env{"SAME": {Text: "x"}, "A": {Text: "hunter2"}, "B": {Secret: "KEY"}}},
			differences{{"env", "{A: [hidden]}", "{A: [hidden], B: secret KEY}"}},
		},
	} {
		if _, got := diffFields(c.have, c.want); !slices.Equal(got, c.shown) {
			t.Errorf("%s: got %q, want %q", name, got, c.shown)
		}
	}
}

func TestAPatchHoldsOnlyWhatDiffersAndIsNotSkipped(t *testing.T) {
	have := sampleEntry{Model: new("a"), Enabled: new(true)}
	want := sampleEntry{Model: new("a"), Enabled: new(false), Args: []string{"x"}}
	if patch, _ := diffFields(have, want, "args"); !reflect.DeepEqual(patch, sampleEntry{Enabled: new(false)}) {
		t.Errorf("got %+v, want only enabled: false", patch)
	}
}
