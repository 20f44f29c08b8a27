package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/attest"
	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/control/proof"
	"github.com/belay/belay/internal/control/run"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/route"
)

func (a *app) runAttest() *cobra.Command {
	var output string
	command := &cobra.Command{
		Use: "attest RUN", Short: "Write a signed statement of how a run's commit came about", Args: exactly("RUN"),
		RunE: a.onRun(func(ctx context.Context, s *session, r run.Run) error {
			envelope, err := client.Call(ctx, s.Client, route.GetAttestation.At(r.ID))
			if err != nil {
				return err
			}
			return a.saveEnvelope(envelope, output, "the attestation of run "+r.ID)
		}),
	}
	command.Flags().StringVarP(&output, "output", "o", "-", "the file to make, or - for stdout")
	return command
}

func (a *app) publicKeyCommand() *cobra.Command {
	return &cobra.Command{
		Use: "public-key", Short: "Print the key that checks attestations and checkpoints, as PEM", Args: noArgs,
		RunE: a.connected(func(ctx context.Context, s *session, _ []string) error {
			key, err := client.Call(ctx, s.Client, route.GetSigningKey.At())
			if err != nil {
				return err
			}
			return a.report(key, "%s", strings.TrimSpace(key.PublicKey))
		}),
	}
}

func (a *app) verifyAttestation(ctx context.Context, path, keyPath string) error {
	text, err := readProofFile(keyPath)
	if err != nil {
		return err
	}
	key, err := attest.ParsePublicKey(text)
	if err != nil {
		return fault.New(fault.Usage, "cannot use %s: %w; save the output of `belay public-key`", keyPath, err)
	}
	if text, err = readProofFile(path); err != nil {
		return err
	}
	var said attest.Attestation
	envelope, err := attest.ParseEnvelope(text)
	if err == nil {
		said, err = key.OpenAttestation(ctx, envelope)
	}
	verdict := struct {
		OK      bool           `json:"ok"`
		Finding *proof.Finding `json:"finding,omitempty"`
		*attest.Attestation
	}{OK: true, Attestation: &said}
	if err != nil {
		err = fmt.Errorf("%s is not a valid attestation: %w", path, err)
		verdict.OK, verdict.Attestation, verdict.Finding = false, nil, &proof.Finding{Kind: "attestation", Subject: path, Message: err.Error()}
	}
	if a.json {
		return cmp.Or(a.out.json(verdict), err)
	}
	if err == nil {
		a.printAttestation(said)
	}
	return err
}

func (a *app) printAttestation(said attest.Attestation) {
	p, check, sandbox := said.Predicate, "none ran", "unknown"
	if p.Check != nil {
		check = passedOrFailed(p.Check.Passed)
	}
	if p.Sandbox != nil {
		sandbox = p.Sandbox.Summary()
	}
	a.out.styled(green, "The signature is valid. It says:")
	a.out.fields(append([]string{
		"Commit", said.Commit, "Branch", said.Branch, "Base", p.BaseCommit, "Run", fmt.Sprintf("%s on %s, %s",
			p.Run.ID, p.Run.Issue, p.Run.Status),
		"Context", p.Context.Digest, "Repository config", p.RepositoryConfig,
		"Provider", p.Provider.Name + " " + p.Provider.Version, "Model", p.Provider.Model,
		"Check", check, "Receipts", fmt.Sprintf("%d, with the digest %s", p.Receipts.Count, p.Receipts.Digest), "Sandbox", sandbox,
	}, p.Network.Fields()...)...)
}
