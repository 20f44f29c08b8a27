package runner

import (
	"encoding/json"
	"path/filepath"
	"regexp"
	"slices"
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

func FuzzALoginsTokenIsFoundHoweverItIsSpelled(f *testing.F) {
	f.Add("refresh_", "rt-invented", "")
	f.Add("x-api-", `in/vent<ed>&"\`, `"key":"`)
	f.Add("access.", "ünicode\n", `\`)
	f.Fuzz(func(t *testing.T, prefix, token, other string) {
		token = strings.ToValidUTF8(token, "") + "-0123456789abcdef"
		for _, suffix := range []string{"Token", "key"} {
			login, _ := json.Marshal(map[string]any{"account": other, "tokens": map[string]string{prefix + suffix: token}})
			spelled, _ := json.Marshal(token)
			if got := tokensIn(login); !slices.Contains(got, token) || !slices.Contains(got, string(spelled[1:len(spelled)-1])) {
				t.Errorf("%s gave %q", login, got)
			}
		}
	})
}
