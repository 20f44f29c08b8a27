package backup

import (
	"bytes"
	"encoding/hex"
	"io"
	"strings"
	"testing"

	"github.com/belay/belay/internal/fault"
)

func FuzzABlobIsReadOnlyIfItMatchesItsDigest(f *testing.F) {
	sum := blobSum("a")
	sum.Write([]byte("rope"))
	f.Add(`{"header":{"format":"` + formatName + `"}}
{"blob":"a"}
{"data":"cm9wZQ=="}
{"end":"` + hex.EncodeToString(sum.Sum(nil)) + `"}
{"table":{"name":"t","columns":["c"],"types":["text"]}}
["x"]
`)
	f.Fuzz(func(t *testing.T, text string) {
		r, err := NewReader(strings.NewReader(text))
		for err == nil {
			var l line
			if l, _, err = r.next(); err != nil || l.Blob == "" {
				continue
			}
			var content []byte
			if content, err = io.ReadAll(&blobData{Reader: r, sum: blobSum(l.Blob)}); err == nil {
				want := blobSum(l.Blob)
				want.Write(content)
				if !bytes.Contains(r.lines.Bytes(), hex.AppendEncode(nil, want.Sum(nil))) && !bytes.Contains(r.lines.Bytes(), []byte(`\u`)) {
					t.Errorf("%q was accepted by %s", content, r.lines.Bytes())
				}
			}
		}
		if fault.From(err).Code != fault.Invalid {
			t.Errorf("a bad backup is reported as %v", err)
		}
	})
}
