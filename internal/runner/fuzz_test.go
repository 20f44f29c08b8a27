package runner

import (
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/belay/belay/internal/proc"
)

func FuzzAdviceNamesOnlyAPathOrAPortThatCanBeOpened(f *testing.F) {
	for _, seed := range []string{
		"mkdir: cannot create directory ‘ROOT/cache/a’: Read-only file system",
		"/bin/sh: 1: ROOT: Permission denied",
		"Error: EACCES: permission denied, open 'ROOT/home/../home/belay.db'",
		"touch: cannot touch 'ROOT/work/a': Permission denied",
		"touch: cannot touch 'ROOT/R&D/$a/b': Read-only file system",
		"curl: (7) Failed to connect to localhost port 5432: Connection refused",
		"connect ECONNREFUSED 127.0.0.1:0",
	} {
		f.Add(seed)
	}
	root := proc.RealPaths(f.TempDir())[0]
	sandbox := proc.Sandbox{Write: []string{filepath.Join(root, "work")}}
	r := &run{hub: &hubSession{Runner: &Runner{config: Config{Home: filepath.Join(root, "home")}}}}
	r.start.Agent.Name = "coder"
	// A path is one word for a shell, with a backslash before each character that the shell would act on.
	command := regexp.MustCompile(`\(\x60belay agent edit coder --(?:read|write) (/(?:[^\s$&|<>(){*?!\[\\]|\\.)*)\x60\)\.$`)
	allowed := regexp.MustCompile(`--allow localhost:(\d+)`)
	f.Fuzz(func(t *testing.T, output string) {
		output = strings.ReplaceAll(output, "ROOT", root)
		if match := allowed.FindStringSubmatch(r.routeAdvice(output)); match != nil {
			if port, err := strconv.ParseUint(match[1], 10, 16); err != nil || port == 0 || !strings.Contains(output, match[1]) {
				t.Errorf("the advice is to open the port %s", match[1])
			}
		}
		advice := r.pathAdvice(sandbox, output)
		if advice == "" || strings.HasSuffix(advice, "no setting opens BELAY_HOME.") {
			return
		}
		match := command.FindStringSubmatch(advice)
		if match == nil {
			t.Fatalf("a shell would change the command in %q", advice)
		}
		if path := match[1]; proc.Within(path, r.hub.config.Home) || proc.Within(path, sandbox.Write[0]) {
			t.Errorf("got %q", advice)
		}
	})
}
