package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/attest"
	"github.com/belay/belay/internal/control/proof"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/route"
	"github.com/belay/belay/internal/textfile"
)

func (a *app) verifyCommand() *cobra.Command {
	var checkpoints []string
	var attestation, key string
	command := &cobra.Command{
		Use: "verify", Short: "Check the activity log, blobs and bundles, or an attestation", Args: noArgs,
		Long: "Check the activity log, its checkpoints, the blobs and the cached bundles, and name the first thing that is wrong. " +
			"With --attestation, check that file instead, with no server.",
		RunE: func(cmd *cobra.Command, args []string) error {
			// An empty value, as from an unset shell variable, must not silently switch to verifying the server.
			if cmd.Flags().Changed("attestation") || cmd.Flags().Changed("key") {
				if attestation == "" || key == "" || len(checkpoints) > 0 {
					return fault.New(fault.Usage, "give --attestation FILE and --key PUB together, and no --checkpoint; `belay public-key` prints the key")
				}
				return a.verifyAttestation(cmd.Context(), attestation, key)
			}
			var request proof.VerifyRequest
			for _, path := range checkpoints {
				text, err := readProofFile(path)
				if err != nil {
					return err
				}
				envelope, err := attest.ParseEnvelope(text)
				if err != nil {
					return a.reportFinding(proof.Report{Finding: &proof.Finding{
						Kind: "checkpoint", Subject: path, Message: fmt.Sprintf("%s is not a checkpoint as `belay checkpoint save` writes it: %v", path, err),
					}})
				}
				request.Checkpoints = append(request.Checkpoints, envelope)
			}
			return a.connected(func(ctx context.Context, s *session, _ []string) error { return s.verify(ctx, request) })(cmd, args)
		},
	}
	command.Flags().StringArrayVar(&checkpoints, "checkpoint", nil, "a saved checkpoint that the log must still hold; repeatable")
	command.Flags().StringVar(&attestation, "attestation", "", "an attestation's file")
	command.Flags().StringVar(&key, "key", "", "the file of the public key that must have signed the attestation")
	return command
}

func (s *session) verify(ctx context.Context, request proof.VerifyRequest) error {
	at := route.VerifyAll
	if s.app.wantedCompany() != "" {
		at = route.VerifyCompany
	}
	to, err := inCompany(ctx, s, at)
	if err != nil {
		return err
	}
	report, err := sendWithProgress(ctx, s, "Verifying", to, &request)
	switch {
	case err != nil:
		return err
	case !report.OK:
		return s.app.reportFinding(report)
	case s.app.json:
		return s.app.out.json(report)
	}
	n := report.Checked
	s.app.out.styled(green, "Nothing is wrong.")
	s.app.out.fields(
		"Companies", fmt.Sprint(n.Companies), "Activity entries", fmt.Sprintf("%d, of which %d are newer than any checkpoint",
			n.Entries, n.Unsigned),
		"Checkpoints", fmt.Sprint(n.Checkpoints), "Blobs", fmt.Sprint(n.Blobs), "Cached bundles", fmt.Sprint(n.Bundles),
	)
	return nil
}

func (a *app) reportFinding(report proof.Report) error {
	if report.Finding == nil {
		return errors.New("the server's report names no finding, but is not ok")
	}
	if a.json {
		return cmp.Or[error](a.out.json(report), report.Finding)
	}
	return report.Finding
}

// maxProofFile is the size limit for a key, checkpoint or attestation file. Real files are far smaller; the limit keeps a
// mistaken path from filling memory.
const maxProofFile = 16 << 20

func readProofFile(path string) (text []byte, err error) {
	file, err := os.Open(path)
	if err == nil {
		defer file.Close()
		text, err = io.ReadAll(io.LimitReader(file, maxProofFile+1))
	}
	switch {
	case err != nil:
		return nil, fault.New(fault.Usage, "cannot read %q: %w; check the path", path, errors.Unwrap(err))
	case len(text) > maxProofFile:
		return nil, fault.New(fault.Usage, "%s is larger than 16 MiB, so it is nothing that Belay signed; check the path", path)
	}
	decoded, err := textfile.Decode(path, text)
	return []byte(decoded), err
}
