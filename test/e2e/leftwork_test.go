//go:build integration

package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/belay/belay/internal/control/notice"
)

func TestAKilledRunnersWorkIsInTheInboxWhenTheRetryGoesElsewhere(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "", "BELAY_LEASE_SECONDS=6")
	killed := f.runner("killed")
	_, first := f.started()
	// The first event says that the workspace is prepared.
	f.start("run", "logs", "-f", "--json", first).await("{")
	kill(t, killed)
	f.runner("other")
	_, retry := f.started()
	f.finish("other")
	f.wantDone(retry, "other", "[interrupted succeeded]")

	notices := decode[[]notice.Notice](f.belay("inbox", "--kind", "undelivered_branch", "--json"))
	if len(notices) != 1 || notices[0].SubjectID != first {
		t.Fatalf("the inbox holds %+v", notices)
	}
	folder := filepath.Join("workspaces", *notices[0].IssueID)
	f.belay("inbox").want(0, "TASK-1 went on without work", folder, "TASK-1 is ready to merge", "check not run")
	_, err := os.Stat(f.path("killed", folder))
	must(t, err)
}
