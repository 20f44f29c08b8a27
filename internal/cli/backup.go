package cli

import (
	"bufio"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/backup"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/home"
	"github.com/belay/belay/internal/server"
)

// storageSettings reads the server's configuration from the environment. Backup and restore need it because they open the
// database and the blob store directly.
func storageSettings() (server.Config, error) {
	if os.Getenv("BELAY_URL") != "" && os.Getenv("BELAY_TOKEN") != "" {
		return server.Config{}, fault.New(fault.Usage,
			"this command cannot work through BELAY_URL; run it with the server's own settings, and without BELAY_TOKEN")
	}
	config, err := server.ConfigFrom(os.Getenv)
	if err == nil {
		config.Version = version()
		config.Home, err = openHome()
	}
	return config, err
}

func (a *app) backupCommand() *cobra.Command {
	var withKey bool
	command := &cobra.Command{
		Use: "backup FILE", Short: "Save the database and the blobs, also while serving", Args: exactly("FILE"),
		Long: "Save the database and the blobs as they are at one moment. Run it with the server's settings. FILE may be - for standard output.",
		RunE: func(cmd *cobra.Command, args []string) error {
			config, err := storageSettings()
			if err != nil {
				return err
			}
			var summary backup.Summary
			if err := a.writeAtomically(args[0], func(to io.Writer) (err error) {
				summary, err = writeBackup(cmd.Context(), config, to, withKey)
				return err
			}); err != nil {
				return err
			}
			if !withKey {
				a.err.styled(yellow, "The master key is not in it, and a restore needs it. Keep a copy of %s, or of BELAY_MASTER_KEY, elsewhere.",
					config.Home.Path(home.MasterKeyFile))
			}
			return a.reportBackup("Saved", summary, args[0] == "-")
		},
	}
	command.Flags().BoolVar(&withKey, "with-key", false, "include the master key, so that the file alone opens every secret")
	return command
}

func writeBackup(ctx context.Context, config server.Config, to io.Writer, withKey bool) (backup.Summary, error) {
	buffered := bufio.NewWriter(to)
	packed, _ := gzip.NewWriterLevel(buffered, gzip.BestSpeed) // the level is valid
	summary, err := config.Backup(ctx, packed, withKey)
	if err != nil {
		return summary, err
	}
	if err := packed.Close(); err != nil {
		return summary, err
	}
	return summary, buffered.Flush()
}

// writeAtomically creates the file at path only if write succeeds. The file is synced, and only its owner can read it. The
// path - is stdout.
func (a *app) writeAtomically(path string, write func(io.Writer) error) error {
	if path == "-" {
		if a.out.terminal {
			return fault.New(fault.Usage, "a backup is not for a terminal; name a file, or use a pipe")
		}
		return write(a.out.verbatim())
	}
	if _, err := os.Lstat(path); err == nil {
		return fault.New(fault.Usage, "%s exists; choose another name, or remove it", path)
	}
	file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if err := errors.Join(write(file), file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}

func (a *app) reportBackup(verb string, summary backup.Summary, stdoutTaken bool) (err error) {
	to := a.out
	if stdoutTaken {
		to = a.err
	}
	if a.json {
		err = to.json(summary)
	} else {
		to.line("%s %d rows, and %d blobs of %.1f MiB.", verb, summary.Rows, summary.Blobs, float64(summary.BlobBytes)/(1<<20))
	}
	if summary.MissingBlobs > 0 {
		return fmt.Errorf("%d blobs had been lost or damaged before the backup, or BELAY_BLOB_URL was not the server's; "+
			"the rest is whole, and `belay verify` names them", summary.MissingBlobs)
	}
	return err
}

func (a *app) restoreCommand() *cobra.Command {
	var lostKey bool
	command := &cobra.Command{
		Use: "restore FILE", Short: "Fill an empty home or database from a backup", Args: exactly("FILE"),
		Long: "Fill an empty database and its blob store from a backup, whole or not at all. They may be of another kind than " +
			"the backup's, which is how to move from SQLite to PostgreSQL and S3. FILE may be - for standard input.",
		RunE: func(cmd *cobra.Command, args []string) error {
			config, err := storageSettings()
			from := os.Stdin
			if err == nil && args[0] != "-" {
				from, err = os.Open(args[0])
			}
			if err != nil {
				return err
			}
			defer from.Close()
			summary, err := config.Restore(cmd.Context(), from, lostKey)
			if err != nil {
				return err
			}
			a.err.styled(dim, "Check it with `belay verify`. Runs that were live will be retried once a server starts.")
			return a.reportBackup("Restored", summary, false)
		},
	}
	command.Flags().BoolVar(&lostKey, "lost-key", false,
		"go on without the backup's master key; its secrets and its signing key will not open")
	return command
}
