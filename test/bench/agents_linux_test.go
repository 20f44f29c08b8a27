//go:build integration

package bench

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"
)

// agent is a real sandboxed process that prints whatever is written to it, and ends when that is closed.
type agent struct {
	*os.File
	runID, toolsURL, token string
}

// startAgents gives each agent the grants, if there are any.
func (s *site) startAgents(b *testing.B, count int, grants ...M) []agent {
	dir, agents := b.TempDir(), make([]agent, count)
	for i := range agents {
		path := filepath.Join(dir, fmt.Sprint(i))
		check(b, syscall.Mkfifo(path+".env", 0o600))
		check(b, syscall.Mkfifo(path, 0o600))
		made := s.post(b, s.acme+"/agents", M{
			"name": fmt.Sprintf("a%d-%d", time.Now().Unix(), i), "sandbox": M{"write": []string{dir}},
			"command": []string{"sh", "-c", `echo "$BELAY_RUN_ID $BELAY_TOOLS_URL $BELAY_RUN_TOKEN" >"$0.env"; exec cat "$0"`, path},
		})
		if len(grants) > 0 {
			s.ask(b, http.MethodPut, fmt.Sprint("/api/agents/", made["id"], "/tools"), grants)
		}
		s.post(b, s.acme+"/issues", M{"title": "Talk", "assigneeAgentId": made["id"]})
		env, err := os.ReadFile(path + ".env")
		check(b, err)
		_, err = fmt.Sscan(string(env), &agents[i].runID, &agents[i].toolsURL, &agents[i].token)
		check(b, err)
		agents[i].File, err = os.OpenFile(path, os.O_WRONLY, 0)
		check(b, err)
		b.Cleanup(func() { _ = agents[i].Close() })
	}
	return agents
}
