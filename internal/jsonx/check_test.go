package jsonx_test

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
)

func FuzzCheckedJSONHoldsOnlyStorableText(f *testing.F) {
	for _, seed := range []string{`{"a":"\u0000"}`, `["\ud83d\ude00"]`, `"\ud83d"`, `"\\u0000"`, `{"a":1,"a":2}`, "\"\xff\"", `"\`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if err := jsonx.Check("it", data); err != nil {
			if !fault.Is(err, fault.Invalid) {
				t.Errorf("the refusal is %v", err)
			}
			return
		}
		if !json.Valid(data) {
			return
		}
		for tokens := json.NewDecoder(strings.NewReader(string(data))); ; {
			token, err := tokens.Token()
			if err != nil {
				return
			}
			if text, ok := token.(string); ok && (!utf8.ValidString(text) || strings.ContainsRune(text, 0)) {
				t.Fatalf("%q passed", text)
			}
		}
	})
}

func TestCheckNamesTheCauseAndRepeatsNoValue(t *testing.T) {
	nested := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	for data, want := range map[string]string{
		``: "",
		`{"a":{"a":1},"b":"\\u0000 \ud83d\ude00"}`: "",
		nested(jsonx.MaxNesting):                   "",
		nested(jsonx.MaxNesting + 1):               "nested deeper than 64 levels",
		`{"hunter2":1,"hunter\u0032":2}`:           "repeats a key at byte 13",
		`{"a":"hunter2\u0000"}`:                    "holds a NUL character",
		`{"hunter2\u0000":1}`:                      "holds a NUL character",
		`{"hunter2":"\ud83d"}`:                     "not valid JSON in UTF-8",
		"{\"a\":\"hunter2\xff\"}":                  "not valid JSON in UTF-8, at byte 13",
		`{"a":hunter2}`:                            "not valid JSON",
		`{"a":"hunter2"`:                           "not valid JSON",
	} {
		got := ""
		if err := jsonx.Check("it", []byte(data)); err != nil {
			got = err.Error()
		}
		if (got == "") != (want == "") || !strings.Contains(got, want) || strings.Contains(got, "hunter") {
			t.Errorf("%q: got %q, want %q", data, got, want)
		}
	}
}
