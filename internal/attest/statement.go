package attest

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/gowebpki/jcs"
	intoto "github.com/in-toto/attestation/go/v1"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/types/known/structpb"
)

// StatementType is the payloadType of an attestation's envelope.
const StatementType = "application/vnd.in-toto+json"

const gitCommit = string(intoto.AlgorithmGitCommit)

// Attestation is the content of an in-toto statement: a commit on a branch, and the facts about the run that made it.
type Attestation struct {
	Branch    string    `json:"branch"`
	Commit    string    `json:"commit"`
	Predicate Predicate `json:"predicate"`
}

// SignAttestation makes an in-toto statement and signs it. Equal attestations give equal envelopes.
func (k Key) SignAttestation(ctx context.Context, a Attestation) (Envelope, error) {
	statement := &intoto.Statement{
		Type: intoto.StatementTypeUri, PredicateType: PredicateType, Predicate: &structpb.Struct{},
		Subject: []*intoto.ResourceDescriptor{{Name: a.Branch, Digest: map[string]string{gitCommit: a.Commit}}},
	}
	predicate, err := json.Marshal(a.Predicate)
	if err != nil {
		return Envelope{}, err
	}
	if err := errors.Join(protojson.Unmarshal(predicate, statement.Predicate), validate(statement)); err != nil {
		return Envelope{}, fmt.Errorf("make the statement: %w", err)
	}
	payload, err := protojson.Marshal(statement)
	if err != nil {
		return Envelope{}, err
	}
	// protojson's spacing is deliberately unstable, so make the JSON canonical.
	if payload, err = jcs.Transform(payload); err != nil {
		return Envelope{}, err
	}
	return k.seal(ctx, StatementType, payload)
}

// OpenAttestation verifies that this key signed the attestation, and returns its content.
func (k PublicKey) OpenAttestation(ctx context.Context, e Envelope) (a Attestation, err error) {
	payload, err := k.open(ctx, e, StatementType)
	if err != nil {
		return a, err
	}
	var statement intoto.Statement
	if err = protojson.Unmarshal(payload, &statement); err == nil {
		err = validate(&statement)
	}
	if err != nil {
		return a, fmt.Errorf("it holds no statement about a run: %w", err)
	}
	a.Branch, a.Commit = statement.Subject[0].Name, statement.Subject[0].Digest[gitCommit]
	predicate, err := protojson.Marshal(statement.Predicate)
	if err == nil {
		err = json.Unmarshal(predicate, &a.Predicate)
	}
	return a, err
}

func validate(s *intoto.Statement) error {
	if s.PredicateType != PredicateType || s.Predicate == nil {
		return fmt.Errorf("its predicate is not a %s", PredicateType)
	}
	if len(s.Subject) != 1 || len(s.Subject[0].GetDigest()) != 1 || s.Subject[0].GetDigest()[gitCommit] == "" {
		return errors.New("its subject is not one commit")
	}
	err := s.Validate()
	// The library knows only SHA-1 commits, and a repository may use SHA-256.
	if errors.Is(err, intoto.ErrIncorrectDigestLength) && len(s.Subject[0].Digest[gitCommit]) == 2*sha256.Size {
		return nil
	}
	return err
}
