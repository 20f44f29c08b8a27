package spend

import (
	"testing"
)

func FuzzDollarsAreWrittenAsTheyAreRead(f *testing.F) {
	for _, seed := range []string{"$12.50", ".000001", " 999999999.999999", "1e3"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		micros, ok := ParseDollars(text)
		if again, _ := ParseDollars(Dollars(micros)); ok && (micros < 0 || again != micros) {
			t.Errorf("%d is read again as %d", micros, again)
		}
	})
}
