package workspace

import (
	"strings"
	"testing"

	"github.com/belay/belay/internal/wire"
)

func TestACommitsMessageComesFromTheSummary(t *testing.T) {
	long, url := strings.Repeat("very ", 20)+"long", "https://example.com/"+strings.Repeat("x", 80)
	for summary, want := range map[string]string{
		"":                               "ACME-1: Fix it",
		"Fix the parser.":                "Fix the parser",
		"## Fix v1.2\r\n\r\n- a\r\n":     "Fix v1.2\n\n- a",
		"Fix the parser. It was " + long: "Fix the parser\n\nIt was" + strings.Repeat(" very", 13) + "\n" + strings.Repeat("very ", 7) + "long",
		"A " + url + "\n- See " + url + " now\n```\n" + long + "\n```": "ACME-1: Fix it\n\nA\n" +
			url + "\n- See\n  " + url + "\n  now\n```\n" + long + "\n```",
	} {
		if got := commitMessage(wire.Issue{Identifier: "ACME-1", Title: "Fix\nit"}, summary); got != want {
			t.Errorf("%q: got %q, want %q", summary, got, want)
		}
	}
}

func TestAChecksScriptsAreTheFilesThatItRuns(t *testing.T) {
	changed := []string{"test.sh", "Makefile", "ci/run", "answer.txt", "web/check.js"}
	for command, want := range map[string]string{
		"./test.sh":                  "test.sh",
		"CI=1 bash -e 'ci/run' fast": "ci/run",
		"timeout 9 ./test.sh":        "test.sh",
		"go vet ./... && make test":  "Makefile",
		"cd web && node check.js":    "web/check.js",
		"grep 42 answer.txt":         "",
	} {
		if got := strings.Join(scriptsNamedIn(command, changed), " "); got != want {
			t.Errorf("%q: got %q, want %q", command, got, want)
		}
	}
}

func TestASubmodulesRelativeURLFollowsItsSuperproject(t *testing.T) {
	for base, want := range map[string]string{
		"https://example.com/team/app.git": "https://example.com/team/lib.git",
		"git@example.com:team/app.git":     "git@example.com:team/lib.git",
		"file:///srv/app":                  "file:///srv/lib.git",
		"/srv/app/":                        "/srv/lib.git",
	} {
		if got := resolveURL(base, "../lib.git"); got != want {
			t.Errorf("%s: got %s", base, got)
		}
	}
}
