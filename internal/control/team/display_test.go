package team

import (
	"strings"
	"testing"

	"github.com/belay/belay/internal/control/team/teamfile"
)

func TestOnlyTheHostOfALocationIsShown(t *testing.T) {
	for location, want := range map[string]string{
		"":                                  "",
		"https://example.com":               "https://example.com",
		"https://example.com/":              "https://example.com/",
		"https://example.com:8443/s/a b/x":  "https://example.com:8443/[hidden]",
		"http://[::1]:80/hunter2":           "http://[::1]:80/[hidden]",
		"https://example.com#hunter2":       "https://example.com#[hidden]",
		"https://me:hunter2@example.com/@x": "https://example.com/[hidden]",
		"hunter2@example.com:team/x.git":    "example.com:[hidden]",
		"/srv/a:b":                          "/srv/a:b",
		"file:///srv/x":                     "file:///srv/x",
		"npm:@scope/tool@1.0.0":             "npm:@scope/tool@1.0.0",
	} {
		if got := hideLocation(location); got != want {
			t.Errorf("%q is shown as %q, want %q", location, got, want)
		}
	}
}

func TestAMessageKeepsItsWordsAndLosesItsURLsPaths(t *testing.T) {
	for message, want := range map[string]string{
		`fetch https://example.com/hunter2/x.git: refused`:     `fetch https://example.com/[hidden]: refused`,
		`unable to access 'https://example.com/hunter2/': no`:  `unable to access 'https://example.com/[hidden]': no`,
		`the source is git@example.com:hunter2, and not that`:  `the source is example.com:[hidden], and not that`,
		`{"m":"Post \"http://a.example?b=1\u0026c=hunter2\""}`: `{"m":"Post \"http://a.example?[hidden]\""}`,
	} {
		if got := hideInMessage(message); got != want {
			t.Errorf("%s is shown as %s, want %s", message, got, want)
		}
	}
}

func TestADryRunsLockHidesItsSourcesAndLeavesTheRealLockAlone(t *testing.T) {
	const source = "https://example.com/hunter2/skills.git"
	lock := teamfile.Lock{Skills: []teamfile.Locked{{Name: "knots", Source: source}}}
	text, err := displayLock(lock)
	if err != nil || strings.Contains(text, "hunter2") || !strings.Contains(text, "https://example.com/") || lock.Skills[0].Source != source {
		t.Errorf("got %q and %v, and the lock is now %+v", text, err, lock)
	}
}
