//go:build integration

package bench

import (
	"crypto/rand"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/belay/belay/internal/runner/workspace"
	"github.com/belay/belay/internal/testenv"
)

// The server has its default settings, and nobody runs belay gc. The baseline is what as many unmerged issues would hold.
func BenchmarkDiskAfterMergedIssues(b *testing.B) {
	const issues, files, fileBytes, limitMiB = 200, 256, 32 << 10, 100
	s, repository := newSite(b, "sqlite", 0), testenv.TempDir(b)
	home := string(s.home)
	run := func(program string, args ...string) string {
		command := exec.Command(program, args...)
		command.Dir, command.Env = repository, append([]string{"PATH=/usr/bin:/bin"}, s.env...)
		printed, err := command.CombinedOutput()
		if err != nil {
			b.Fatalf("%s %q: %v\n%s", program, args, err, printed)
		}
		return strings.TrimSpace(string(printed))
	}
	for i := range files {
		content := make([]byte, fileBytes)
		_, _ = rand.Read(content) // it never fails
		check(b, os.WriteFile(filepath.Join(repository, fmt.Sprint("file-", i)), content, 0o644))
	}
	run("sh", "-ec", "git init -q -b main; git config user.name Test; git config user.email test@example.com")
	run("sh", "-ec", "git add .; git commit -qm Start")

	var unmerged, peak float64
	began := time.Now()
	for i := 1; i <= issues; i++ {
		run(binary(), "do", "Add a note", "--check", "test -d notes", "--", "sh", "-c", `mkdir -p notes; echo done >"notes/$BELAY_ISSUE"`)
		if i == 1 {
			unmerged = diskMiB(filepath.Join(home, "workspaces")) + diskMiB(filepath.Join(home, "homes"))
		}
		run(binary(), "issue", "merge", fmt.Sprint("ACME-", i), "--squash")
		peak = max(peak, diskMiB(home))
	}
	merged := time.Now()
	// The clean-up sends no signal when it frees a workspace, so this polls.
	for ticks := time.Tick(time.Second); len(workspace.Holdings(home)) > 0; <-ticks {
		if time.Since(merged) > 5*time.Minute {
			b.Fatalf("the runner still holds %d issues:\n%s", len(workspace.Holdings(home)), run(binary(), "gc", "--dry-run"))
		}
	}
	freed, left := time.Since(merged), diskMiB(home)

	if notes := strings.Fields(run("git", "ls-tree", "--name-only", "main:notes")); len(notes) != issues {
		b.Errorf("main has the work of %d issues, want %d", len(notes), issues)
	}
	if branches := run("git", "branch", "--list", "belay/*"); branches != "" {
		b.Errorf("these branches are left:\n%s", branches)
	}
	if left >= limitMiB {
		b.Errorf("%.0f MiB are left, want under %d", left, limitMiB)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(left, "left-MiB")
	b.ReportMetric(peak, "peak-MiB")
	b.ReportMetric(unmerged*issues, "unmerged-MiB")
	b.ReportMetric(merged.Sub(began).Seconds()/issues, "s/issue")
	b.ReportMetric(freed.Seconds(), "s-to-free")
}

// diskMiB counts allocated blocks, as du does. It skips files that are removed while it walks.
func diskMiB(dir string) float64 {
	var blocks int64
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		var stat syscall.Stat_t
		if syscall.Lstat(path, &stat) == nil {
			blocks += stat.Blocks
		}
		return nil
	})
	return float64(blocks*512) / (1 << 20)
}
