//go:build integration

package e2e

import (
	"testing"

	"github.com/belay/belay/internal/control/asset"
)

func TestAFileIsAttachedListedDownloadedAndDeleted(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	u.belay("company", "add", "Acme").want(0)
	u.belay("issue", "add", "Report").want(0)
	report := u.write(u.path("report.md"), "# Findings\n")
	attached := decode[asset.Attachment](u.belay("issue", "attach", "ACME-1", report, "--title", "The report", "--json").want(0))
	listed := attached.AssetID[len(attached.AssetID)-8:]
	u.belay("issue", "attachments", "acme-1").want(0, "report.md", "The report", listed)
	u.belay("asset", "show", "report.md").want(0, "text/markdown", attached.SHA256)
	equal(t, "the download", u.belay("asset", "get", listed, "-o", "-").want(0).stdout, "# Findings\n")
	u.belay("asset", "get", "report.md").want(0, "Saved report.md (11 bytes).")
	u.belay("asset", "get", "report.md").wantOneLine(1, "--output")
	u.belay("asset", "rm", "report.md").want(0, "Deleted the asset report.md.")
	u.belay("issue", "attachments", "ACME-1").want(0, "No attachments")

	u.belay("asset", "add", report).want(0, "Uploaded report.md")
	u.belay("asset", "list").want(0, "report.md", "upload")
	u.belay("asset", "add", u.path("missing")).wantOneLine(1, "cannot read")
	u.belay("asset", "add", ".").wantOneLine(1, "is a folder")
}
