package attest_test

import (
	"encoding/base64"
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/secure-systems-lab/go-securesystemslib/dsse"

	"github.com/belay/belay/internal/attest"
)

func FuzzAnEnvelopeOpensOnlyToWhatWasSigned(f *testing.F) {
	head := attest.LogHead{CompanyID: "acme", Seq: 7, Hash: "ab"}
	f.Add(must(json.Marshal(must(key.SignAttestation(f.Context(), sample)))))
	f.Add(must(json.MarshalIndent(must(key.SignCheckpoint(f.Context(), head)), "", " ")))
	f.Add([]byte(`{"payload":"e30=","payloadType":"\u0061","signatures":[{"keyid":"","sig":""}]}`))
	f.Add([]byte(key.PEM()))
	f.Fuzz(func(t *testing.T, file []byte) {
		if public, err := attest.ParsePublicKey(file); err == nil {
			if again, err := attest.ParsePublicKey([]byte(public.PEM())); err != nil || !reflect.DeepEqual(again, public) {
				t.Errorf("the key is written as %s: %v", public.PEM(), err)
			}
		}
		envelope, err := attest.ParseEnvelope(file)
		if err != nil {
			return
		}
		// A map keeps the fields that a struct drops or takes in another letter case, as another program would see them.
		var given, read map[string]any
		if json.Unmarshal(file, &given) != nil || json.Unmarshal(must(json.Marshal(envelope)), &read) != nil || !reflect.DeepEqual(given, read) {
			t.Errorf("the file has %v, and is read as %v", given, read)
		}
		if said, err := key.OpenAttestation(t.Context(), envelope); err == nil && !reflect.DeepEqual(said, sample) {
			t.Errorf("the attestation says %+v", said)
		}
		if said, err := key.OpenCheckpoint(t.Context(), envelope); err == nil && said != head {
			t.Errorf("the checkpoint says %+v", said)
		}
	})
}

// The fuzzer cannot make a signature, so the target signs each payload to reach the statement's parser.
func FuzzASignedStatementIsAboutOneCommitAndCanBeSignedAgain(f *testing.F) {
	f.Add(must(base64.StdEncoding.DecodeString(must(key.SignAttestation(f.Context(), sample)).Payload)))
	for _, commit := range []string{sample.Commit, strings.Repeat("cd", 32), strings.Repeat("z", 64) + `","sha1":"00`} {
		f.Add([]byte(`{"_type":"https://in-toto.io/Statement/v1","subject":[{"name":"a","digest":{"gitCommit":"` + commit + `"}}],` +
			`"predicateType":"` + attest.PredicateType + `","predicate":{"run":{"endedAt":"2030-01-01T00:00:00Z"},"receipts":{"count":1}}}`))
	}
	signer := must(dsse.NewEnvelopeSigner(key))
	f.Fuzz(func(t *testing.T, payload []byte) {
		said, err := key.OpenAttestation(t.Context(), *must(signer.SignPayload(t.Context(), attest.StatementType, payload)))
		if err != nil {
			return
		}
		if len(said.Commit) != 40 && len(said.Commit) != 64 || strings.Trim(said.Commit, "0123456789abcdefABCDEF") != "" ||
			!utf8.ValidString(said.Branch) {
			t.Errorf("it is about %q on %q", said.Commit, said.Branch)
		}
		envelope, err := key.SignAttestation(t.Context(), said)
		if err != nil {
			t.Fatalf("%+v cannot be signed: %v", said, err)
		}
		again, err := key.OpenAttestation(t.Context(), envelope)
		if before, after := must(json.Marshal(said)), must(json.Marshal(again)); err != nil || string(before) != string(after) {
			t.Errorf("%s became %s: %v", before, after, err)
		}
	})
}
