package cli

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/connector/release"
	"github.com/belay/belay/internal/control/install"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/route"
	"github.com/belay/belay/internal/textfile"
)

var trustNoun = noun[install.Key]{
	singular: "key", plural: "connector keys", command: "connector trust", header: []string{"NAME", "KEY"},
	listRoute: route.ListSigners, getRoute: route.GetSigner,
	names: func(k install.Key) []string { return []string{k.ID, k.Name} },
	row:   func(k install.Key) []string { return []string{k.Name, k.PublicKey} },
}

func (a *app) connectorTrust() *cobra.Command {
	add := &cobra.Command{
		Use: "add NAME KEY", Short: "Trust the releases that a public key signs", Args: exactly("NAME", "KEY"),
		RunE: a.connected(func(ctx context.Context, s *session, args []string) error {
			create, err := inCompany(ctx, s, route.CreateSigner)
			if err != nil {
				return err
			}
			return sendChange(ctx, s, trustNoun, "Trusted", create, install.KeyDraft{Name: args[0], PublicKey: args[1]})
		}),
	}
	return group("trust", "Choose whose signatures on connectors count",
		trustNoun.list(a), trustNoun.show(a), add, trustNoun.rm(a, route.DeleteSigner))
}

func (a *app) connectorKeygen() *cobra.Command {
	return &cobra.Command{
		Use: "keygen FILE", Short: "Write a new signing key to a file, and print its public key", Args: exactly("FILE"),
		RunE: func(_ *cobra.Command, args []string) error {
			public, private, err := release.NewKey()
			if err != nil {
				return err
			}
			file, err := os.OpenFile(args[0], os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
			if errors.Is(err, fs.ErrExist) {
				return fault.New(fault.Conflict, "%s exists, and may be a key; name a new file", args[0])
			} else if err != nil {
				return err
			}
			_, err = file.Write(private)
			if err := errors.Join(err, file.Close()); err != nil {
				return err
			}
			return a.report(map[string]string{"publicKey": public}, "%s", public)
		},
	}
}

func (a *app) connectorSign() *cobra.Command {
	var keyFile string
	command := &cobra.Command{
		Use: "sign RELEASE --key FILE", Short: "Sign a folder, an archive or a release's digest", Args: exactly("RELEASE"),
		Long: "A folder's signature is written into it, and an archive's beside it as ARCHIVE.sig. " +
			"That of a digest, as for an npm package, is printed for --signature.",
		RunE: func(cmd *cobra.Command, args []string) error {
			private, err := textfile.Read(keyFile)
			if err != nil {
				return err
			}
			signed := struct {
				Digest    string `json:"digest"`
				Signature string `json:"signature"`
				File      string `json:"file,omitempty"`
			}{Digest: args[0]}
			if !regexp.MustCompile(`^[0-9a-f]{64}$`).MatchString(args[0]) {
				if signed.File, err = signatureFile(args[0], keyFile); err != nil {
					return err
				}
				if signed.Digest, err = release.DigestOf(cmd.Context(), args[0]); err != nil {
					return err
				}
			}
			if signed.Signature, err = release.Sign([]byte(private), signed.Digest); err != nil {
				return err
			}
			if signed.File == "" {
				return a.report(signed, "%s", signed.Signature)
			}
			if err := os.WriteFile(signed.File, []byte(signed.Signature+"\n"), 0o644); err != nil {
				return err
			}
			return a.report(signed, "Signed the release %s in %s.", signed.Digest, signed.File)
		},
	}
	command.Flags().StringVar(&keyFile, "key", "", "the file that keygen wrote")
	_ = command.MarkFlagRequired("key") // fails only for an unknown flag
	return command
}

func signatureFile(source, keyFile string) (string, error) {
	if info, err := os.Stat(source); err != nil || !info.IsDir() {
		return source + ".sig", err
	}
	folder, err := filepath.Abs(source)
	key, _ := filepath.Abs(keyFile) // fails only if the previous Abs call failed too
	if err == nil && strings.HasPrefix(key, folder+"/") {
		err = fault.New(fault.Invalid, "the private key is inside the release, and would ship with it; move it out")
	}
	return filepath.Join(source, release.SignatureFile), err
}
