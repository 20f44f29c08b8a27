//go:build integration

package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/control/run"
	"github.com/belay/belay/internal/route"
	"github.com/belay/belay/internal/testenv"
)

// The server is killed after a seeded number of responses, whatever its eight concurrent callers are doing at that moment.
func TestAKilledServerKeepsEachEffectWithItsReceiptOrNeither(t *testing.T) {
	t.Parallel()
	testenv.EachDatabase(t, func(t *testing.T, databaseURL string) {
		u := newUser(t, databaseURL)
		fifo := u.path("tmp", "env")
		must(t, syscall.Mkfifo(fifo, 0o600))
		u.belay("agent", "add", "dev", "--write", fifo, "--", "sh", "-c",
			`echo "$BELAY_TOOLS_URL $BELAY_RUN_TOKEN" > "$0"; exec sleep 600`, fifo).want(0)
		u.belay("issue", "add", "Work", "--agent", "dev").want(0)
		var acknowledged sync.Map
		random := rand.New(rand.NewPCG(7, 7))
		for round := range 4 {
			env, err := os.ReadFile(fifo)
			must(t, err)
			endpoint, token, _ := strings.Cut(strings.TrimSpace(string(env)), " ")
			server, err := u.home().Running()
			must(t, err)
			var sent, answered atomic.Int64
			var callers sync.WaitGroup
			killAt := 1 + random.Int64N(60)
			for range 8 {
				callers.Go(func() {
					for tools := client.New(endpoint, token); ; {
						name := fmt.Sprint(round, "-", sent.Add(1))
						if _, err := client.Send(t.Context(), tools, route.Post[map[string]any, any]("/tools/call_api").At(),
							map[string]any{"callId": name, "arguments": map[string]any{
								"operationId": "POST /api/companies/{companyId}/projects", "body": map[string]any{"name": name},
							}}); err != nil {
							return
						}
						acknowledged.Store(name, true)
						if answered.Add(1) == killAt {
							_ = syscall.Kill(server.PID, syscall.SIGKILL)
						}
					}
				})
			}
			callers.Wait()
			if answered.Load() < killAt {
				t.Fatalf("the calls failed after %d answers, before the kill", answered.Load())
			}
			must(t, u.home().AwaitNoServer())
			u.belay("issue", "list").want(0)
		}

		api, company := u.api(), decode[[]org.Company](u.belay("company", "list", "--json"))[0].ID
		traces := map[string]string{}
		for _, project := range decode[[]issue.Project](u.belay("project", "list", "--json")) {
			traces[project.Name] += "effect "
		}
		for _, r := range decode[[]run.Run](u.belay("run", "list", "--json")) {
			for _, receipt := range decode[shownRun](u.belay("run", "show", r.ID, "--json")).Receipts {
				traces[receipt.CallID] += "receipt "
			}
		}
		entries, err := client.List(t.Context(), api,
			route.ListActivity.Where(route.ActivityQuery{Filter: audit.Filter{Action: "runner.api_called"}}).At(company), client.All)
		must(t, err)
		for _, entry := range entries {
			traces[decode[struct{ CallID string }](outcome{t: t, stdout: string(entry.Details)}).CallID] += "audit"
		}
		acknowledged.Range(func(name, _ any) bool {
			traces[name.(string)] += ""
			return true
		})
		for name, trace := range traces {
			equal(t, "what call "+name+" left", trace, "effect receipt audit")
		}
	})
}
