package wire

import (
	"math"
	"testing"
)

func TestAnAbsurdCountNeverWrapsAround(t *testing.T) {
	few, lowest, highest := Usage{InputTokens: 5}, Usage{InputTokens: math.MinInt64}, Usage{InputTokens: math.MaxInt64}
	for name, test := range map[string]struct {
		got  Usage
		want int64
	}{
		"the lowest minus a few": {lowest.Minus(few), 0},
		"a few minus the lowest": {few.Minus(lowest), 5},
		"a few plus the lowest":  {few.Plus(lowest), 5},
		"the highest plus a few": {highest.Plus(few), maxCount},
	} {
		if test.got.InputTokens != test.want {
			t.Errorf("%s is %d, want %d", name, test.got.InputTokens, test.want)
		}
	}
}
