package manifest

import (
	"bytes"
	"encoding/json"
	"testing"
)

func FuzzAContextKeepsItsDigestWhenItIsStoredAndRead(f *testing.F) {
	f.Add([]byte(`{"prompt":{"revision":1,"text":"a\r\n<é>\u2028"},"instructions":{"entryPath":"AGENTS.md","bundle":{"digest":"ab"}},` +
		`"skills":[{"key":"b","repository":{"digest":"c"}},{"key":"a","runtimeName":"\ud83d\ude00"}],"connectionInstructions":{"text":"x"},` +
		`"tools":{"connections":["b","a"],"tools":[{"name":"z"},{"name":"y","definitionDigest":"d"}],"omitted":[{"connection":"c"}]}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		var sealed, read Context
		if json.Unmarshal(data, &sealed) != nil {
			return
		}
		if err := sealed.Seal(); err != nil {
			t.Fatal(err)
		}
		stored, err := json.Marshal(sealed)
		if err != nil || json.Unmarshal(stored, &read) != nil || read.Seal() != nil {
			t.Fatalf("%s cannot be read and sealed: %v", stored, err)
		}
		if again, _ := json.Marshal(read); !bytes.Equal(again, stored) {
			t.Errorf("%s became %s", stored, again)
		}
		// An attestation has only the parts, from which a verifier computes the digest.
		var parts any
		encoded, _ := json.Marshal(sealed.Aggregate())
		_ = json.Unmarshal(encoded, &parts)
		if digest, err := DigestOf(parts); err != nil || digest != sealed.AggregateDigest {
			t.Errorf("the parts %s have the digest %s, not %s: %v", encoded, digest, sealed.AggregateDigest, err)
		}
		read.Prompt.Text += " "
		if err := read.Seal(); err != nil || read.AggregateDigest == sealed.AggregateDigest {
			t.Errorf("another prompt has the same digest: %v", err)
		}
	})
}
