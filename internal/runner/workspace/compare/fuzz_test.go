package compare

import (
	"strings"
	"testing"

	"github.com/belay/belay/internal/textfile"
)

func FuzzAListingGivesPathsThatCanBeShown(f *testing.F) {
	f.Add(":100644 100755 1 2 M\x00a\n\xff\x00:100644 100644 1 1 R100\x00old\x00new\x00:100644 000000 1 0 D\x00gone\x00")
	f.Add(":100644 100644 1 1 R100\x00cut short\x00")
	f.Fuzz(func(t *testing.T, listing string) {
		for i, file := range parseListing(listing) {
			if paths := file.Path + file.OldPath; file.Index != i || file.Path == "" || !textfile.IsText(paths) || strings.Contains(paths, "\n") {
				t.Errorf("got %+v", file)
			}
		}
	})
}
