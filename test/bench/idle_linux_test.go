//go:build integration

package bench

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/internal/testenv"
)

// Two servers idle side by side. Nothing that either has done is merged or deleted, so its runner still holds all of it.
func BenchmarkIdleAfterHistory(b *testing.B) {
	// A runner sweeps every 30 s, and takes two sweeps after its start to find that nothing changes.
	const settling, span = 70 * time.Second, 60 * time.Second
	for _, engine := range []string{"sqlite", "postgres"} {
		b.Run(engine, func(b *testing.B) {
			sites := map[string]*site{"short": newSite(b, engine, 100), "long": newSite(b, engine, 10_000)}
			sites["short"].work(b, 10)
			sites["long"].work(b, 1000)
			for _, s := range sites {
				s.restart(b)
			}
			time.Sleep(settling)
			before := map[string]time.Duration{}
			for name, s := range sites {
				before[name] = s.cpu() + s.childrenCPU()
			}
			time.Sleep(span)
			b.ReportMetric(0, "ns/op")
			for name, s := range sites {
				b.ReportMetric(100*float64(s.cpu()+s.childrenCPU()-before[name])/float64(span), name+"-%core")
				b.ReportMetric(s.mebibytes("smaps_rollup", "Pss_Anon"), name+"-own-MiB")
				check(b, s.keepProfile(b.Name()+"/"+name, "heap?debug=1"))
			}
		})
	}
}

// work has an agent finish so many issues, a tenth of them on branches of a repository.
func (s *site) work(b *testing.B, issues int) {
	repository := testenv.TempDir(b)
	const start = `cd "$0"; git init -q -b main; git -c user.name=T -c user.email=t@example.com commit -qm Start --allow-empty`
	mustRun(exec.Command("sh", "-ec", start, repository))
	project := s.post(b, s.acme+"/projects", M{"name": "Crag", "repository": repository})
	agent := s.post(b, s.acme+"/agents", M{"name": "Ada", "command": []string{"sh", "-c", "echo done | tee note"}})
	var ids []any
	for i := range issues {
		draft := M{"title": "Leave a note", "assigneeAgentId": agent["id"]}
		if i%10 == 0 {
			draft["projectId"] = project["id"]
		}
		ids = append(ids, s.post(b, s.acme+"/issues", draft)["id"])
	}
	for _, id := range ids {
		for ticks := time.Tick(100 * time.Millisecond); ; <-ticks {
			if issue := s.ask(b, http.MethodGet, fmt.Sprint("/api/issues/", id), nil).(M); issue["working"] == false {
				if issue["status"] != "done" {
					b.Fatalf("the issue is not done: %v", issue)
				}
				break
			}
		}
	}
}

// childrenCPU is the CPU time of the processes that it has waited for, such as git.
func (p *process) childrenCPU() time.Duration {
	const tick = 10 * time.Millisecond
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.pid))
	check(p.b, err)
	_, afterName, _ := strings.Cut(string(stat), ") ")
	var user, system int64
	_, err = fmt.Sscan(strings.Join(strings.Fields(afterName)[13:15], " "), &user, &system)
	check(p.b, err)
	return time.Duration(user+system) * tick
}
