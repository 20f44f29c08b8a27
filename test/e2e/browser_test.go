//go:build integration

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/belay/belay/internal/testenv"
)

// browsingAgent serves a page that counts its visits in the browser's storage, opens it twice, and then tries the address in $0.
const browsingAgent = `pipe=$(mktemp -u); mkfifo $pipe
node -e 'const server = require("http").createServer((_, answer) => {
  answer.setHeader("Content-Type", "text/html")
  answer.end("<title>Crag</title><h1></h1>" +
    "<script>document.querySelector(\"h1\").append(\"Visit \", localStorage.n = +(localStorage.n || 0) + 1)</script>" +
    "<!--" + "x".repeat(1 << 20) + "-->")
}).listen(+process.env.PORT, "127.0.0.1", () => console.log(server.address().port))' >$pipe &
read port <$pipe
for visit in 1 2; do belay tool browser__browser_navigate "{\"url\":\"http://localhost:$port\"}"; done
belay tool browser__browser_snapshot
belay tool browser__browser_take_screenshot '{"type":"png","scale":"css"}'
belay tool browser__browser_navigate "{\"url\":\"$0\"}" || true
belay tool browser__browser_navigate '{"url":"http://docs.invalid"}' || true
belay tool browser__browser_snapshot`

// The commands are those of docs/guides/connectors.md.
func TestEachRunHasABrowserOfItsOwnInItsOwnNetwork(t *testing.T) {
	t.Parallel()
	testenv.Namespaces(t)
	for _, namespaces := range []bool{true, false} {
		t.Run(fmt.Sprint("namespaces=", namespaces), func(t *testing.T) {
			u := newNodeUser(t)
			u.env = append(u.env, fmt.Sprint("BELAY_NAMESPACES=", namespaces))
			var visits atomic.Int64
			onMachine := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { visits.Add(1) }))
			defer onMachine.Close()
			free := httptest.NewServer(nil)
			port := free.URL[strings.LastIndex(free.URL, ":")+1:]
			free.Close()

			u.belay("connector", "add", "npm:@playwright/mcp@0.0.86", "--name", "browser", "--allow", "run", "--env", "TMPDIR=.",
				"--", "--headless", "--isolated", "--no-sandbox", "--executable-path", testenv.Program(t, "chromium")).want(0, "healthy")
			u.belay("agent", "add", "dev", "--env", "PORT="+port,
				"--", "/bin/sh", "-ec", "PATH=$PATH:/usr/bin:/bin\n"+browsingAgent, onMachine.URL).want(0)
			u.belay("agent", "grant", "dev", "browser").want(0)
			for range 2 {
				u.belay("do", "Look", "--agent", "dev").want(0, "Page Title: Crag", "Visit 2", "image/png", "docs.invalid")
			}
			if visits.Load() > 0 {
				t.Error("the browser reached a server of the machine")
			}
			equal(t, "the notices of refused hosts", strings.Count(u.belay("inbox").want(0, "docs.invalid").stdout, "was refused"), 1)
			u.belay("stop").want(0)
			left, _ := filepath.Glob(u.home().Path("connectors/*/state/*/sessions/*"))
			equal(t, "the browsers' folders", len(left), 0)
		})
	}
}
