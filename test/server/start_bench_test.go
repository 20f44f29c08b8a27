package server_test

import (
	"bufio"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/route"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/testenv"
)

// Both sides are timed until the command's first instruction has written to a pipe.
func BenchmarkAssignmentToFirstInstruction(b *testing.B) {
	s, fifo := startBench(b, "sqlite"), filepath.Join(testenv.TempDir(b), "started")
	check(b, syscall.Mkfifo(fifo, 0o600))
	pipe, err := os.OpenFile(fifo, os.O_RDWR, 0)
	check(b, err)
	defer pipe.Close()
	lines, argv, company := bufio.NewReader(pipe), []string{"/bin/sh", "-c", `echo >"$0"`, fifo}, "/api/companies/"+s.companyID
	agent, err := client.Send(b.Context(), s.Client, route.Post[M, org.Agent](company+"/agents").At(), M{
		"name": "dev", "command": argv, "sandbox": M{"write": []string{fifo}},
	})
	check(b, err)
	ended, unsubscribe := s.Store().Subscribe(store.TopicRuns)
	defer unsubscribe()

	timed := func(start func() error) time.Duration {
		began, finished := time.Now(), make(chan error, 1)
		go func() { finished <- start() }()
		_, err := lines.ReadString('\n')
		took := time.Since(began)
		check(b, err)
		check(b, <-finished)
		return took
	}
	var bare, assigned []time.Duration
	for b.Loop() {
		bare = append(bare, timed(func() error { return proc.Run(b.Context(), proc.Spec{Argv: argv, Dir: "/"}) }))
		assigned = append(assigned, timed(func() error {
			_, err := client.Send(b.Context(), s.Client, route.Post[M, issue.Issue](company+"/issues").At(), M{
				"title": "Work", "assigneeAgentId": agent.ID,
			})
			return err
		}))
		for working := true; working; {
			<-ended
			working, err = s.Store().AnyWork(b.Context())
			check(b, err)
		}
	}
	slices.Sort(bare)
	slices.Sort(assigned)
	base, own := bare[len(bare)/2].Seconds()*1000, assigned[len(assigned)/2].Seconds()*1000
	b.ReportMetric(base, "supervisor-ms")
	b.ReportMetric(own, "assigned-ms")
	b.ReportMetric(own/base, "ratio")
}
