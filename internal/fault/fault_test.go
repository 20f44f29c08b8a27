package fault

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
)

func TestExitStatus(t *testing.T) {
	for name, c := range map[string]struct {
		err  error
		want int
	}{
		"success":               {nil, 0},
		"an error with no code": {errors.New("disk full"), 1},
		"a refused request":     {New(Invalid, "no title"), 1},
		"bad usage":             {New(Usage, "no such flag"), 2},
		"bad usage, wrapped":    {fmt.Errorf("serve: %w", New(Usage, "no such flag")), 2},
		"waiting for a person":  {New(Waiting, "in review"), 3},
		"the outer code counts": {New(Conflict, "stopped: %w", New(Waiting, "in review")), 1},
	} {
		if got := ExitStatus(c.err); got != c.want {
			t.Errorf("%s: exit status %d, want %d", name, got, c.want)
		}
	}
}

func TestAnErrorWithNoCodeIsInternalAndItsTextIsWithheld(t *testing.T) {
	cause := errors.New("password hunter2 was refused")
	got := From(cause)
	if got.Code != Internal || strings.Contains(got.Error(), "hunter2") || !errors.Is(got, cause) {
		t.Errorf("got %#v, want an internal error that wraps the cause without showing it", got)
	}
	if Is(nil, Internal) {
		t.Error("nil counts as an internal error")
	}
}

func TestDetailsAreAddedToACopy(t *testing.T) {
	plain := New(Conflict, "check of %s failed", "EX-1")
	detailed := plain.With(map[string]int{"line": 3})
	for want, failure := range map[string]*Error{
		`{"error":"check of EX-1 failed","code":"conflict"}`:                      plain,
		`{"error":"check of EX-1 failed","code":"conflict","details":{"line":3}}`: detailed,
	} {
		if got, err := json.Marshal(failure); err != nil || string(got) != want {
			t.Errorf("got %s, %v; want %s", got, err, want)
		}
	}
}
