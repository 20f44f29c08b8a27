//go:build integration

// Package mcp_test calls a real run's MCP endpoint as a client would, with a connector behind it.
package mcp_test

import (
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/home"
	"github.com/belay/belay/internal/route"
	"github.com/belay/belay/internal/server"
	"github.com/belay/belay/internal/testenv"
)

type M = map[string]any

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// endpoint is the MCP endpoint of a live run.
type endpoint struct{ url, token string }

// startRun builds a Go program, installs it as a connector, and starts a run that has its tools under their own names.
func startRun(t testing.TB, program string) endpoint {
	folder := testenv.TempDir(t)
	if out, err := exec.Command(testenv.Program(t, "go"), "build", "-o", filepath.Join(folder, "server"), program).
		CombinedOutput(); err != nil {
		t.Fatalf("build %s: %v\n%s", program, err, out)
	}
	const manifest = "key: behind\nversion: 1.0.0\nruntime: {kind: binary}\nmcp: {entry: server}\n"
	check(t, os.WriteFile(filepath.Join(folder, "belay-connector.yaml"), []byte(manifest), 0o644))

	config, err := server.ConfigFrom(func(string) string { return "" })
	check(t, err)
	config.Home, err = home.Open(testenv.TempDir(t))
	check(t, err)
	config.Addr, config.Log = "127.0.0.1:0", slog.New(slog.DiscardHandler)
	s, err := server.Open(t.Context(), config)
	check(t, err)
	stopped := make(chan error)
	go func() { stopped <- s.Run(t.Context()) }()
	t.Cleanup(func() { check(t, <-stopped) })
	token, err := config.Home.Read(home.OperatorTokenFile)
	check(t, err)
	operator := client.New(s.URL(), token)
	create := func(path string, fields M) string {
		t.Helper()
		made, err := client.Send(t.Context(), operator, route.Post[M, struct{ ID string }](path).At(), fields)
		check(t, err)
		return made.ID
	}

	fifo := filepath.Join(testenv.TempDir(t), "endpoint")
	check(t, syscall.Mkfifo(fifo, 0o600))
	told, err := os.OpenFile(fifo, os.O_RDWR, 0)
	check(t, err)
	defer told.Close()
	company := "/api/companies/" + create("/api/companies", M{"name": "Acme"})
	connector := create(company+"/connectors", M{"source": folder})
	behind := create(company+"/connections", M{"name": "behind", "transport": "local_stdio", "connectorId": connector, "toolPrefix": ""})
	// A tool with no hints is destructive, and nobody is there to approve its calls.
	tools, err := client.List(t.Context(), operator, route.List[struct{ Name, Risk string }]("/api/connections/{id}/tools").At(behind), 0)
	check(t, err)
	risks := M{}
	for _, tool := range tools {
		if tool.Risk == "destructive" {
			risks[tool.Name] = "write"
		}
	}
	_, err = client.Send(t.Context(), operator, route.Patch[M, any]("/api/connections/{id}").At(behind), M{"risks": risks})
	check(t, err)
	agent := create(company+"/agents", M{
		"name": "dev", "sandbox": M{"write": []string{fifo}},
		"command": []string{"/bin/sh", "-c", `echo "$BELAY_TOOLS_URL" "$BELAY_RUN_TOKEN" >"$0"; exec sleep 3600`, fifo},
	})
	_, err = client.Send(t.Context(), operator, route.Put[[]M, any]("/api/agents/{id}/tools").At(agent), []M{
		{"effect": "include", "connection": "behind"},
	})
	check(t, err)
	create(company+"/issues", M{"title": "Work", "assigneeAgentId": agent})
	var e endpoint
	_, err = fmt.Fscan(told, &e.url, &e.token)
	check(t, err)
	return e
}
