package control_test

import (
	"strings"
	"testing"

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
