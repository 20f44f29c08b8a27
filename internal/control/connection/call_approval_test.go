package connection

import (
	"encoding/json"
	"testing"
)

func TestAnApprovalCoversExactlyOneCall(t *testing.T) {
	const approved = `{"id": 9007199254740992, "to": "ann"}`
	digest := func(change func(*Permit), arguments string) string {
		p := &Permit{Session: &Session{}}
		change(p)
		sum, err := p.callDigest(json.RawMessage(arguments), nil)
		if err != nil {
			t.Fatal(err)
		}
		return sum
	}
	unchanged := func(*Permit) {}
	for name, c := range map[string]struct {
		change    func(*Permit)
		arguments string
		covered   bool
	}{
		"other spacing and order":    {unchanged, `{"to":"ann","id":9007199254740992}`, true},
		"another last digit":         {unchanged, `{"id": 9007199254740993, "to": "ann"}`, false},
		"another connection":         {func(p *Permit) { p.row.ID = "other" }, approved, false},
		"another address":            {func(p *Permit) { p.config.URL = "https://example.org" }, approved, false},
		"another tool definition":    {func(p *Permit) { p.seenDigest = "other" }, approved, false},
		"another owner's credential": {func(p *Permit) { p.owner = "bob" }, approved, false},
	} {
		if got := digest(c.change, c.arguments) == digest(unchanged, approved); got != c.covered {
			t.Errorf("%s: covered = %t, want %t", name, got, c.covered)
		}
	}
}
