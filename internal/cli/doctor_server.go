package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/control/secret"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/home"
	"github.com/belay/belay/internal/route"
	"github.com/belay/belay/internal/server"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/stringx"
)

// doctorTimeout is how long a program or a server may take to answer a check.
const doctorTimeout = 30 * time.Second

func checkDatabase(ctx context.Context, settings server.Config) (finding, store.Probed) {
	path, name := settings.Home.Path(home.DatabaseFile), "PostgreSQL"
	mend := "Check BELAY_DATABASE_URL, and that the database is running."
	if settings.DatabaseURL == "" {
		name, mend = path, "Check the file's owner and permissions, or restore it from a backup."
		if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
			return finding{"database", verdictOK, path + " will be made on first use", ""}, store.Probed{}
		}
	}
	probed, err := store.Probe(ctx, settings.DatabaseURL, path)
	if fault.Is(err, fault.Conflict) {
		mend = "Install the newer Belay, or restore a backup from before it."
	}
	if err != nil {
		return finding{"database", verdictProblem, oneLine(err.Error()), mend}, probed
	}
	return finding{"database", verdictOK, name + " answers", ""}, probed
}

// checkBucket checks the S3 bucket. It reports nothing if blobs are on disk, which checkDisk covers.
func checkBucket(ctx context.Context, settings server.Config) []finding {
	if settings.BlobURL == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, doctorTimeout)
	defer cancel()
	if _, err := settings.OpenBlobs(ctx); err != nil {
		return []finding{{"bucket", verdictProblem, oneLine(err.Error()), "Check BELAY_BLOB_URL and its key, and that the bucket exists."}}
	}
	return []finding{{"bucket", verdictOK, "it answers, and takes the key", ""}}
}

// checkSharedBlobs reports a blob store with which a server would refuse to start.
func checkSharedBlobs(ctx context.Context, settings server.Config, mark string) []finding {
	ctx, cancel := context.WithTimeout(ctx, doctorTimeout)
	defer cancel()
	switch err := settings.CheckBlobMark(ctx, mark); {
	case errors.Is(err, server.ErrOtherBlobs):
		return []finding{{"blobs", verdictProblem, err.Error(), "To share it, " + server.OtherBlobsAdvice + "."}}
	case err != nil:
		return []finding{{"blobs", verdictProblem, oneLine(err.Error()), "Check that the blob store can be read."}}
	}
	return nil
}

func checkMasterKey(settings server.Config, sealed store.Sealed) finding {
	const restore = "Restore the master.key or BELAY_MASTER_KEY that this database was used with. " +
		"A secret can also be set again with `belay secret edit`."
	key, source, held := settings.MasterKey, "BELAY_MASTER_KEY", len(sealed.Secrets)+len(sealed.SigningKeys)
	if key == "" {
		var err error
		source = settings.Home.Path(home.MasterKeyFile)
		switch key, err = settings.Home.Read(home.MasterKeyFile); {
		case err != nil && !errors.Is(err, fs.ErrNotExist):
			return finding{"keys", verdictProblem, err.Error(), "Check the file's owner and permissions."}
		case key == "" && held > 0:
			return finding{"keys", verdictProblem, source + " is missing, and the database holds what it encrypted", restore}
		case key == "":
			return finding{"keys", verdictOK, source + " will be made on first use", ""}
		}
	}
	switch unreadable, err := secret.Unreadable(key, sealed); {
	case err != nil:
		return finding{"keys", verdictProblem, err.Error(), "Replace " + source + "."}
	case len(unreadable) > 0:
		return finding{"keys", verdictProblem, source + " does not open " + stringx.Clip(strings.Join(unreadable, ", "), foldedBytes), restore}
	}
	return finding{"keys", verdictOK, fmt.Sprintf("%s opens every stored secret (%d)", source, len(sealed.Secrets)), ""}
}

// checkServer checks the server that other commands would use. It never starts a server.
func (a *app) checkServer(ctx context.Context) finding {
	ctx, cancel := context.WithTimeout(ctx, doctorTimeout)
	defer cancel()
	remote := os.Getenv("BELAY_URL") != ""
	a.readOnly = true
	s, err := a.connect(ctx)
	if errors.Is(err, errNoServer) {
		return finding{"server", verdictOK, "none is running; a command that needs one starts it", ""}
	}
	var health route.Health
	if err == nil {
		health, err = client.Call(ctx, s.Client, route.GetHealth.At())
	}
	if err == nil {
		_, err = client.List(ctx, s.Client, route.ListCompanies.At(), 1)
	}
	switch {
	case fault.Is(err, fault.Unauthorized):
		return finding{
			"server", verdictProblem, "it refuses the token",
			"Set BELAY_TOKEN to one from `belay token add`, or unset it for this machine's server.",
		}
	case err != nil && remote:
		return finding{
			"server", verdictProblem, oneLine(err.Error()), "Check BELAY_URL and BELAY_TOKEN, or unset them to use this machine's server.",
		}
	case err != nil:
		return finding{"server", verdictProblem, oneLine(err.Error()), "Read server.log in BELAY_HOME, then run `belay stop`."}
	case health.Version != version():
		return finding{"server", verdictWarning, fmt.Sprintf("it runs %s, and this command is %s",
			health.Version, version()), "Restart it with the same binary; on this machine, run `belay stop`."}
	}
	return finding{"server", verdictOK, "it answers, and takes the token", ""}
}
