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
