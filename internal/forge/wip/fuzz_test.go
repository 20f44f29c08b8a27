package wip

import (
	"testing"
)

func FuzzATitleHasTheMarkOnlyOfADraft(f *testing.F) {
	f.Add("wip: [WIP]  Tie the knot")
	f.Fuzz(func(t *testing.T, title string) {
		if !Has(Title(title, true)) || Has(Title(title, false)) {
			t.Errorf("got %q and %q", Title(title, true), Title(title, false))
		}
	})
}
