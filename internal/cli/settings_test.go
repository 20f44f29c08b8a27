package cli

import (
	"fmt"
	"go/scanner"
	"go/token"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/belay/belay/internal/control/capture"
	"github.com/belay/belay/internal/server"
)

type setting struct{ name, fallback, about string }

// settings is the source of docs/reference/settings.md. In a section marked as given, the variables are set by Belay and not
// by the user.
var settings = []struct {
	title    string
	given    bool
	settings []setting
}{
	{"Commands", false, []setting{
		{"BELAY_HOME", "~/.belay", "where [everything is kept](files.md#belay_home)"},
		{"BELAY_URL", "", "the server, if not the home's own"},
		{"BELAY_TOKEN", "", "the caller. Without it the home's `operator.token` is used, which is sent only to the home's own server"},
		{"BELAY_COMPANY", "", "the company, by name, prefix or id, if not the first (`--company`)"},
	}},
	{"The server", false, []setting{
		{"BELAY_ADDR", server.DefaultAddr, "where `belay serve` listens (`--addr`)"},
		{"BELAY_AUTH", "token", "or [`local-trusted`](../guides/tracker.md#without-tokens) (`--auth`)"},
		{"BELAY_PUBLIC_URL", "", "where browsers and phone calls reach the server, if not at its address; its host is allowed too"},
		{"BELAY_ALLOWED_HOSTS", "", "more names that requests may use as `Host`, separated by commas"},
		{"BELAY_DATABASE_URL", "", "`postgres://USER:PASSWORD@HOST/DATABASE`, in place of SQLite. Give it a password: agents can reach loopback"},
		{"BELAY_BLOB_URL", "", "an [S3 bucket](../operate/deploy.md#the-database-and-the-bucket), in place of `blobs/`"},
		{"BELAY_MASTER_KEY", "", "encrypts secrets, in place of `master.key`; at least 32 random characters"},
		{"BELAY_EVENT_RETENTION_DAYS", "", "how long an ended run's events are [kept](../operate/maintenance.md#retention), if not for ever"},
		{"BELAY_CAPTURE_RETENTION_DAYS", "", "the same for a large result, from when it was captured"},
		{"BELAY_METRICS_TOKEN", "", "a token that opens [`/metrics`](../operate/maintenance.md#monitoring) and nothing else"},
		{"BELAY_LOG_FORMAT", "text", "or `json`; also a runner's"},
		{"BELAY_LOG_LEVEL", "info", "or `debug`, `warn` or `error`"},
		{"BELAY_API_TOOLS_ENABLED", "true", "`false` takes the [API tools](tools.md#the-api-tools) from every run"},
		{"BELAY_API_TOOLS_COMPANY_IDS", "", "the only companies that have them, if not all"},
		{"BELAY_RUN_MAX_RECEIPTS", "10000", "how many mutations a run may make"},
		{"BELAY_CAPTURE_RESPONSE_MAX_BYTES", fmt.Sprint(capture.DefaultLimits.ResponseBytes), "the size of one [large result](large-results.md)"},
		{"BELAY_CAPTURE_RUN_MAX_BYTES", fmt.Sprint(capture.DefaultLimits.RunBytes), "the size of a run's large results together"},
		{"BELAY_CAPTURE_COMPANY_MAX_BYTES", fmt.Sprint(capture.DefaultLimits.CompanyBytes), "the size of a company's"},
		{"BELAY_LEASE_SECONDS", "60", "how long a silent runner keeps a run"},
		{"BELAY_IDLE_SECONDS", "60", "how long an idle background server stays"},
		{"BELAY_FORGE_POLL_SECONDS", "30", "how often a [forge](../guides/forges.md) is asked for news"},
		{"BELAY_CONNECTOR_IDLE_SECONDS", "300", "how long a connector's process stays without a call"},
	}},
	{"A runner, and the server's own", false, []setting{
		{"BELAY_RUNNER_TOKEN", "", "the token with which [`belay runner`](../operate/runners.md) dials"},
		{"BELAY_RUNNER_LABELS", "", "its labels, as `KEY=VALUE` separated by commas (`--label`)"},
		{"BELAY_MAX_RUNS", "8", "how many runs may be live at once (`--max-runs`)"},
		{
			"BELAY_REQUIRE_SANDBOX", "false",
			"`true` refuses to start unless all of the [sandbox](../operate/sandbox.md) is enforced (`--require-sandbox`)",
		},
		{"BELAY_NAMESPACES", "true", "false keeps the sandbox at the level `landlock`, as on a machine that refuses namespaces"},
		{"BELAY_MEMORY_LIMIT", "", "the memory of each sandboxed process tree, such as `8GiB`; by default 3/4 of the machine's"},
		{"BELAY_PROCESS_LIMIT", "8192", "the processes and threads of each sandboxed process tree"},
		{"BELAY_TEMP_LIMIT", "32GiB", "the size of a run's temp folder"},
		{"BELAY_LANDLOCK_ABI", "", "the newest Landlock version to use, if not the kernel's; 0 turns the sandbox off"},
	}},
	{"Given to a run", true, []setting{
		{"BELAY_URL", "", "the server"},
		{"BELAY_TOOLS_URL", "", "the run's [tool endpoint](tools.md)"},
		{"BELAY_RUN_TOKEN", "", "the run's token, for both"},
		{"BELAY_RUN_ID", "", "the run's id"},
		{"BELAY_ISSUE", "", "its issue's identifier"},
		{"BELAY_INSTRUCTIONS", "", "the entry file of the agent's instructions"},
		{"BELAY_SKILLS_DIR", "", "a folder with an entry for each skill"},
		{"BELAY_INPUTS", "", "a folder with the issue's [documents and attachments](runs.md#what-a-run-is-given), if it has any"},
		{"BELAY_AGENT_DIR", "", "the working copy of its [instructions](context.md#instructions), if the agent has one"},
	}},
	{"Given to a connector", true, []setting{
		{"BELAY_CONNECTOR_KEY", "", "its release's key"},
		{"BELAY_CONNECTOR_CONNECTION_ID", "", "the connection that it serves"},
		{"BELAY_CONNECTOR_LANGUAGE", "", "its runtime's kind"},
		{"BELAY_CONNECTOR_STATE_DIR", "", "a folder that it may write, and that is kept"},
	}},
	{"Belay's own tests", false, []setting{
		{"BELAY_TEST_DATABASE_URL", "", "a PostgreSQL server whose user may create databases"},
		{"BELAY_TEST_AGENTS", "", "an npm prefix with the agents, in place of `.tools/agents`"},
	}},
}

// variablesInCode maps each BELAY_ name in a string of the module's code to a file that has it.
func variablesInCode(t *testing.T) map[string]string {
	variable, found := regexp.MustCompile(`\bBELAY_[A-Z0-9_]*[A-Z0-9]\b`), map[string]string{}
	read := func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		code, err := os.ReadFile(path)
		var tokens scanner.Scanner
		tokens.Init(token.NewFileSet().AddFile(path, -1, len(code)), code, nil, 0)
		for _, kind, text := tokens.Scan(); kind != token.EOF; _, kind, text = tokens.Scan() {
			if kind == token.STRING {
				for _, name := range variable.FindAllString(text, -1) {
					found[name] = path
				}
			}
		}
		return err
	}
	for _, dir := range []string{"../../cmd", "../../internal"} {
		if err := filepath.WalkDir(dir, read); err != nil {
			t.Fatal(err)
		}
	}
	return found
}

func TestTheSettingsAreTheVariablesOfTheCode(t *testing.T) {
	inCode, listed := variablesInCode(t), map[string]bool{}
	for _, section := range settings {
		for _, s := range section.settings {
			listed[s.name] = true
			if inCode[s.name] == "" {
				t.Errorf("no code uses %s", s.name)
			}
		}
	}
	for name, path := range inCode {
		if !listed[name] {
			t.Errorf("%s uses %s; add it to the settings here, and run: make generate", path, name)
		}
	}
}

func TestEachListedDefaultIsTheServers(t *testing.T) {
	defaults := map[string]string{}
	for _, section := range settings {
		for _, s := range section.settings {
			defaults[s.name] = s.fallback
		}
	}
	unset, _ := server.ConfigFrom(func(string) string { return "" })
	listed, err := server.ConfigFrom(func(name string) string { return defaults[name] })
	if difference := cmp.Diff(unset, listed, cmp.Comparer(func(a, b *slog.Logger) bool { return reflect.DeepEqual(a, b) })); err != nil ||
		difference != "" {
		t.Errorf("%v\n%s", err, difference)
	}
}
