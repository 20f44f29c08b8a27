//go:build integration

package e2e

import (
	"database/sql"
	"os"
	"strings"
	"testing"

	"github.com/belay/belay/internal/control/proof"
	"github.com/belay/belay/internal/home"
)

func TestAnAttestationIsCheckedWithNoServer(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	u.belay("do", "edit", "--check", "true", "--", "sh", "-c", "echo agent >> README.md").want(0)
	file, key := u.path("run.json"), u.write(u.path("key.pem"), u.belay("public-key").want(0, "BEGIN PUBLIC KEY").stdout)
	u.belay("run", "attest", "TASK-1", "-o", file).want(0, "Saved")
	u.belay("run", "attest", "TASK-1", "-o", file).wantOneLine(1, "file exists")
	text := u.belay("run", "attest", "TASK-1").want(0).stdout
	saved, err := os.ReadFile(file)
	must(t, err)
	equal(t, "the saved attestation", string(saved), text)
	u.belay("stop").want(0)

	commit := u.git("rev-parse", "belay/TASK-1")
	u.belay("verify", "--attestation", file, "--key", key).want(0, commit, "passed")
	u.belay("verify", "--attestation", file, "--key", key, "--json").want(0, `"ok":true`, `"commit":"`+commit)
	changed := u.write(u.path("changed.json"), strings.Replace(text, `"payload":"e`, `"payload":"f`, 1))
	u.belay("verify", "--attestation", changed, "--key", key).wantOneLine(1, "changed after it was signed")
	u.belay("verify", "--attestation", changed, "--key", key, "--json").want(1, `"ok":false`)
	u.belay("verify", "--attestation", file).wantOneLine(2, "--key")
	u.belay("verify", "--attestation", "").wantOneLine(2, "--key")
	u.belay("verify", "--attestation", file, "--key", file).wantOneLine(2, "not an Ed25519 public key")
	u.belay("verify", "--attestation", u.path("none"), "--key", key).wantOneLine(2, "cannot read")
	u.wantNoServer()
}

func TestASavedCheckpointFindsATailThatWasCutWithItsCheckpoints(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	u.belay("checkpoint", "add").want(0, "entry 1")
	u.belay("project", "add", "Site").want(0)
	file := u.path("checkpoint.json")
	u.belay("checkpoint", "save", file).want(0, "entry 2")
	equal(t, "checkpoints", len(decode[[]proof.Checkpoint](u.belay("checkpoint", "list", "--json"))), 2)
	u.belay("verify", "--checkpoint", file, "--company", "TASK").want(0, "Nothing is wrong")
	u.belay("stop").want(0)

	database, err := sql.Open("sqlite", "file:"+u.home().Path(home.DatabaseFile)+"?_pragma=busy_timeout(60000)")
	must(t, err)
	_, err = database.ExecContext(t.Context(), "DELETE FROM activity WHERE seq > 1; DELETE FROM checkpoints")
	must(t, err)
	must(t, database.Close())
	u.belay("verify").want(0)
	u.belay("verify", "--checkpoint", file).wantOneLine(1, "activity entry 2 is missing")
	equal(t, "the finding", decode[proof.Report](u.belay("verify", "--checkpoint", file, "--json").want(1)).Finding.Subject, "2")
	u.belay("verify", "--checkpoint", u.write(u.path("other"), "{}")).wantOneLine(1, "is not a checkpoint")
}
