package attest_test

import (
	"bytes"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/belay/belay/internal/attest"
)

var (
	key      = attest.NewKey(bytes.Repeat([]byte{1}, ed25519.SeedSize))
	stranger = attest.NewKey(bytes.Repeat([]byte{2}, ed25519.SeedSize))
	sample   = attest.Attestation{Branch: "belay/ACME-1", Commit: strings.Repeat("ab", 20), Predicate: attest.Predicate{
		Run: attest.Run{Issue: "ACME-1"}, Provider: attest.Provider{Model: "<é>?~~~"},
		Check: &attest.Check{Passed: true}, Receipts: attest.Receipts{Count: 3},
	}}
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func open(t *testing.T, by attest.Key, file []byte) (attest.Attestation, error) {
	envelope, err := attest.ParseEnvelope(file)
	if err != nil {
		return attest.Attestation{}, err
	}
	return by.OpenAttestation(t.Context(), envelope)
}

func TestAnAttestationWithOneChangedByteFails(t *testing.T) {
	envelope := must(key.SignAttestation(t.Context(), sample))
	file := must(json.Marshal(envelope))
	if said, err := open(t, key, file); err != nil || !reflect.DeepEqual(said, sample) {
		t.Fatalf("the untouched file says %+v, %v", said, err)
	}
	// Base64 has more than one spelling for its last character, and for + and /.
	ambiguous := func(at int) bool { return file[at] == '+' || file[at] == '/' || at+1 < len(file) && file[at+1] == '=' }
	for at, was := range file {
		others := []byte{was ^ 1, was ^ 0x20}
		if ambiguous(at) {
			others = []byte("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/-_= \n")
		}
		for _, other := range others {
			changed := bytes.Clone(file)
			changed[at] = other
			if other == was {
				continue
			}
			if _, err := open(t, key, changed); err == nil {
				t.Errorf("byte %d passed as %q in place of %q", at, other, was)
			}
		}
	}
	for _, field := range []*string{&envelope.Payload, &envelope.Signatures[0].Sig} {
		original := *field
		for at := range must(base64.StdEncoding.DecodeString(original)) {
			changed := must(base64.StdEncoding.DecodeString(original))
			changed[at]++
			*field = base64.StdEncoding.EncodeToString(changed)
			if _, err := key.OpenAttestation(t.Context(), envelope); err == nil {
				t.Errorf("decoded byte %d of %.10s passed", at, original)
			}
		}
		*field = original
	}
}

func TestAnEnvelopeIsReadInAnyLayoutButWithNoOtherFields(t *testing.T) {
	file := string(must(json.MarshalIndent(must(key.SignAttestation(t.Context(), sample)), "", "\t")))
	if _, err := open(t, key, []byte(strings.ReplaceAll(file, "\n", "\r\n")+"\r\n")); err != nil {
		t.Errorf("with CRLF: %v", err)
	}
	for _, bad := range []string{"", "null", "{}", "[]", file + file, `{"payload":"e30=",` + file[1:], `{"note":1,` + file[1:]} {
		if _, err := open(t, key, []byte(bad)); err == nil {
			t.Errorf("%.30q passed", bad)
		}
	}
}

func TestASignatureHoldsForOneKeyAndOneKindOfPayload(t *testing.T) {
	forged := must(stranger.SignAttestation(t.Context(), sample))
	if _, err := key.OpenAttestation(t.Context(), forged); err == nil || !strings.Contains(err.Error(), "no signature of the key SHA256:") {
		t.Errorf("another key's attestation: %v", err)
	}
	forged.Signatures[0].KeyID = must(key.KeyID())
	if _, err := key.OpenAttestation(t.Context(), forged); err == nil {
		t.Error("another key's signature passed under this key's id")
	}
	relabelled := must(key.SignAttestation(t.Context(), sample))
	for _, relabelled.PayloadType = range []string{attest.StatementType, attest.CheckpointType} {
		if _, err := key.OpenCheckpoint(t.Context(), relabelled); err == nil {
			t.Errorf("an attestation passed for a checkpoint as %s", relabelled.PayloadType)
		}
	}
}

func TestTheDocumentedStepsVerifyAnAttestationWithoutTheLibraries(t *testing.T) {
	for _, commit := range []string{sample.Commit, strings.Repeat("cd", 32)} {
		attestation := sample
		attestation.Commit = commit
		envelope := must(key.SignAttestation(t.Context(), attestation))
		block, _ := pem.Decode([]byte(key.PEM()))
		payload := must(base64.StdEncoding.DecodeString(envelope.Payload))
		signed := fmt.Appendf(nil, "DSSEv1 28 application/vnd.in-toto+json %d %s", len(payload), payload)
		if !ed25519.Verify(must(x509.ParsePKIXPublicKey(block.Bytes)).(ed25519.PublicKey),
			signed, must(base64.StdEncoding.DecodeString(envelope.Signatures[0].Sig))) {
			t.Error("the signature does not verify")
		}
		end := `"predicateType":"` + attest.PredicateType + `","subject":[{"digest":{"gitCommit":"` + commit + `"},"name":"belay/ACME-1"}]}`
		if !bytes.HasPrefix(payload, []byte(`{"_type":"https://in-toto.io/Statement/v1","predicate":{`)) ||
			!bytes.HasSuffix(payload, []byte(end)) {
			t.Errorf("the statement is %s", payload)
		}
		if said, err := must(attest.ParsePublicKey([]byte(key.PEM()))).OpenAttestation(t.Context(), envelope); err != nil ||
			said.Commit != commit {
			t.Errorf("got %+v, %v", said, err)
		}
	}
}
