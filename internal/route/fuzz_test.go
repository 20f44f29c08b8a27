package route

import (
	"maps"
	"testing"
)

func FuzzAVersionIsWrittenAsItIsRead(f *testing.F) {
	for _, seed := range []string{NoVersion, "title:abc, status:d-_", "*:a"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		version, ok := ParseVersion(text)
		if again, _ := ParseVersion(version.String()); ok && !maps.Equal(again, version) {
			t.Errorf("%q is read again as %q", version, again)
		}
	})
}
