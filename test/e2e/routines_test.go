//go:build integration

package e2e

import (
	"strings"
	"testing"

	"github.com/belay/belay/internal/control/routine"
)

func TestARoutineIsSetUpFiredAndPausedByItsTitle(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	u.belay("company", "add", "Acme").want(0)
	u.belay("routine", "add", "Triage", "--description", "Label them.", "--concurrency", "skip_if_active").
		want(0, "Created the routine Triage.")
	u.belay("routine", "trigger", "add", "triage").wantOneLine(2, "--cron", "--webhook")
	u.belay("routine", "trigger", "add", "triage", "--cron", "soon").wantOneLine(1, "cronExpression")
	u.belay("routine", "trigger", "add", "triage", "--cron", "0 9 29 2 *", "--timezone", "Asia/Tokyo").want(0, "Next")
	hook := decode[routine.Trigger](u.belay("routine", "trigger", "add", "triage", "--webhook", "--json"))
	u.belay("routine", "trigger", "rotate", hook.ID).want(0, hook.WebhookPath, "belay_hook_")
	u.belay("routine", "trigger", "edit", hook.ID, "--enabled=false").want(0)
	u.belay("routine", "trigger", "list", "triage").want(0, "Asia/Tokyo", "false")
	u.belay("routine", "trigger", "rm", hook.ID).want(0, "Deleted")

	u.belay("routine", "run", "triage").want(0, "Created ACME-1.")
	u.belay("routine", "run", "triage").want(0, "ACME-1 is still open")
	u.belay("routine", "runs", "triage").want(0, "issue_created", "skipped")
	u.belay("routine", "pause", "triage").want(0, "Paused")
	u.belay("routine", "list").want(0, "paused")
	u.belay("routine", "resume", "triage").want(0)
	u.belay("routine", "edit", "triage", "--priority", "high").want(0)
	u.belay("routine", "show", "triage").want(0, "active", "high", "Label them.")
	u.belay("routine", "annotations", "triage").want(0, "No annotations")
	u.belay("routine", "rm", "triage").want(0, "Deleted the routine Triage.")
}

func TestADocumentIsWrittenAndReadBackInTheTerminal(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	u.belay("company", "add", "Acme").want(0)
	u.belay("issue", "add", "Climb").want(0)
	u.belayWithInput("# Plan\r\nGo up.", "document", "set", "ACME-1", "plan", "-", "--title", "The plan").want(0, "revision 1")
	u.belayWithInput("Go down.\n", "document", "set", "ACME-1", "plan", "-", "--summary", "weather").want(0, "revision 2")
	u.belayWithInput("Late.", "document", "set", "ACME-1", "plan", "-", "--base", "1").wantOneLine(1, "not the latest")
	u.belayWithInput(strings.Repeat("x", 512<<10+1), "document", "set", "ACME-1", "plan", "-").wantOneLine(1, "512 KiB")
	equal(t, "the latest", u.belay("document", "show", "ACME-1", "plan").want(0).stdout, "Go down.\n")
	equal(t, "the first", u.belay("document", "show", "ACME-1", "plan", "--revision", "1").want(0).stdout, "# Plan\r\nGo up.")
	u.belay("document", "list", "ACME-1").want(0, "The plan")
	u.belay("document", "history", "ACME-1", "plan").want(0, "weather", "operator")
	u.belay("document", "annotations", "ACME-1", "plan").want(0, "No annotations")
	u.belay("document", "rm", "ACME-1", "plan").want(0, "Deleted")
	u.belay("document", "show", "ACME-1", "plan").wantOneLine(1, "not found")
}

func TestDeletingAnAgentNamesItsRoutineWhichThenSaysThatItCannotFire(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	u.belay("company", "add", "Acme").want(0)
	u.belay("agent", "add", "dev", "--", "true").want(0)
	u.belay("routine", "add", "Triage", "--agent", "dev").want(0)
	u.belay("agent", "rm", "dev").want(0, "The routine Triage cannot fire without it.", "Deleted")
	u.belay("routine", "list").want(0, "active, but its agent was deleted")
}
