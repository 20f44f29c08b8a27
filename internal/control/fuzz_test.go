package control_test

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/store"
)

func FuzzCursor(f *testing.F) {
	for _, seed := range []string{"", "!", control.Cursor("51"), control.Cursor("-1"), control.Cursor("\x00"), control.Cursor(store.NewID())} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, cursor string) {
		page := control.PageRequest{Cursor: cursor}
		if id, err := page.ID(""); err != nil && !fault.Is(err, fault.Invalid) || strings.Trim(id, "0123456789abcdef-") != "" {
			t.Errorf("ID gave %q, %v", id, err)
		}
		if number, err := page.Number(0); err != nil && !fault.Is(err, fault.Invalid) || number < 0 {
			t.Errorf("Number gave %d, %v", number, err)
		}
	})
}

func FuzzCheckedJSONHoldsOnlyStorableText(f *testing.F) {
	for _, seed := range []string{`{"a":"\u0000"}`, `["\ud83d\ude00"]`, `"\ud83d"`, `"\\u0000"`, `{"a":1,"a":2}`, "\"\xff\"", `"\`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if err := control.CheckJSON("it", data); err != nil {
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
