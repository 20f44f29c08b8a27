package attest

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/gowebpki/jcs"
	"github.com/secure-systems-lab/go-securesystemslib/dsse"

	"github.com/belay/belay/internal/manifest"
)

// Envelope is a payload with its signature.
type Envelope = dsse.Envelope

// ParseEnvelope reads an envelope in any JSON layout. It refuses the fields that encoding/json
// would let through: unknown, missing, repeated, or in another letter case.
func ParseEnvelope(text []byte) (e Envelope, err error) {
	if err := json.Unmarshal(text, &e); err != nil {
		return e, fmt.Errorf("it is not a DSSE envelope: %w", err)
	}
	given, givenErr := jcs.Transform(text)
	if read, err := manifest.Canonical(e); givenErr != nil || err != nil || !bytes.Equal(given, read) {
		return e, errors.New("it is not a DSSE envelope with just payloadType, payload, and signatures of keyid and sig")
	}
	return e, nil
}

func (k Key) seal(ctx context.Context, payloadType string, payload []byte) (Envelope, error) {
	signer, err := dsse.NewEnvelopeSigner(k)
	if err != nil {
		return Envelope{}, err
	}
	e, err := signer.SignPayload(ctx, payloadType, payload)
	if err != nil {
		return Envelope{}, err
	}
	return *e, nil
}

// open returns the payload if this key signed it as one of that type.
func (k PublicKey) open(ctx context.Context, e Envelope, payloadType string) ([]byte, error) {
	if e.PayloadType != payloadType {
		return nil, fmt.Errorf("its payloadType is %.100q, not %s", e.PayloadType, payloadType)
	}
	if !isPlainBase64(e.Payload) || slices.ContainsFunc(e.Signatures, func(s dsse.Signature) bool { return !isPlainBase64(s.Sig) }) {
		return nil, errors.New("it was changed: its payload or its signature is not plain base64")
	}
	id, err := k.KeyID()
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(e.Signatures, func(s dsse.Signature) bool { return s.KeyID == id }) {
		return nil, fmt.Errorf("it has no signature of the key %s", id)
	}
	verifier, err := dsse.NewEnvelopeVerifier(k)
	if err != nil {
		return nil, err
	}
	_, payload, err := verifier.VerifyAndDecode(ctx, &e)
	if err != nil {
		return nil, errors.New("it was changed after it was signed")
	}
	return payload, nil
}

// isPlainBase64 reports whether text is canonical base64. Decoders ignore the spare bits of the last character, so a changed
// text could otherwise still verify.
func isPlainBase64(text string) bool {
	decoded, err := base64.StdEncoding.DecodeString(text)
	return err == nil && base64.StdEncoding.EncodeToString(decoded) == text
}
