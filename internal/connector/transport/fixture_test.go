package transport

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/belay/belay/internal/connector"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/proc"
)

func TestMain(m *testing.M) {
	if mode := os.Getenv("CONNECTOR_MODE"); mode != "" {
		actAsConnector(mode)
		syscall.Exit(0)
	}
	os.Exit(m.Run())
}

func actAsConnector(mode string) {
	switch mode {
	case "crash":
		fmt.Fprintln(os.Stderr, "no licence")
		syscall.Exit(3)
	case "mute":
		time.Sleep(time.Hour)
	case "cli":
		stdin, _ := io.ReadAll(os.Stdin)
		fmt.Printf("%q %s", os.Args[1:], stdin)
		switch os.Args[1] {
		case "fail":
			actAsConnector("crash")
		case "hang":
			actAsConnector("mute")
		}
	default:
		serveStdio(mode)
	}
}

const oddTools = `{"name":"echo","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true,"destructiveHint":true}},` +
	`{"name":"ü ber/1","inputSchema":{"maximum":9007199254740993},"annotations":{"destructiveHint":true}},` +
	`{"name":"any","inputSchema":true},{"name":"echo"},{"name":"bad","inputSchema":7},{"name":5},null`

// serveStdio is an MCP server whose tools misbehave as their names say.
func serveStdio(mode string) {
	reply := func(id any, result string) { fmt.Printf(`{"jsonrpc":"2.0","id":%s,"result":%s}`+"\n", id, result) }
	say := func(id, text any) {
		reply(id, fmt.Sprintf(`{"content":[{"type":"text","text":%q}]}`, fmt.Sprint(text)))
	}
	note := func(method, params string) {
		fmt.Printf(`{"jsonrpc":"2.0","method":%q,"params":%s}`+"\n", method, params)
	}
	var held, asker json.RawMessage
	var cancelled int64
	fmt.Println("Server listening on stdio\n{\"level\":\"info\",\"id\":1}\n[1,2]")
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		var m struct {
			ID     json.RawMessage
			Method string
			Params params
			Error  rpcError
		}
		_ = json.Unmarshal(lines.Bytes(), &m)
		switch m.Method + " " + m.Params.Name {
		case "initialize ":
			if mode == "stateless" {
				fmt.Printf(`{"jsonrpc":"2.0","id":%s,"error":{"code":-32601,"message":"no"}}`+"\n", m.ID)
			} else {
				reply(m.ID, `{"protocolVersion":"2025-03-26","capabilities":{"tools":{}}}`)
			}
		case "server/discover ":
			reply(m.ID, `{"supportedVersions":["2026-07-28"],"capabilities":{"tools":{}}}`)
		case "ping ":
			reply(m.ID, `{}`)
		case "tools/list ":
			if mode == "endless" {
				reply(m.ID, fmt.Sprintf(`{"tools":[],"nextCursor":"%s"}`, m.ID))
			} else {
				reply(m.ID, `{"tools":[`+oddTools+`]}`)
			}
		case "notifications/cancelled ":
			cancelled = m.Params.RequestID
		case " ":
			say(asker, m.Error.Code)
		case "tools/call echo":
			say(m.ID, string(m.Params.Arguments)+m.Params.Meta.ProtocolVersion)
		case "tools/call pid":
			say(m.ID, os.Getpid())
		case "tools/call hold":
			held = m.ID
			note(noteProgress, fmt.Sprintf(`{"progressToken":%s,"progress":%d}`, m.ID, os.Getpid()))
		case "tools/call cancelled":
			say(m.ID, cancelled == number(held))
		case "tools/call free":
			say(held, "freed")
			say(m.ID, "")
		case "tools/call talk":
			note(noteLog, `{"level":"info","data":"a"}`)
			note(noteProgress, fmt.Sprintf(`{"progressToken":%s,"progress":1}`, m.ID))
			say(m.ID, "")
		case "tools/call change":
			note(noteNewTools, `{}`)
			say(m.ID, "")
		case "tools/call ask":
			asker = m.ID
			fmt.Printf(`{"jsonrpc":"2.0","id":%s,"method":"sampling/createMessage"}`+"\n", m.ID)
		case "tools/call exit":
			actAsConnector("crash")
		case "tools/call freeze":
			actAsConnector("mute")
		case "tools/call lastly freeze":
			say(m.ID, os.Getpid())
			actAsConnector("mute")
		case "tools/call flood":
			for lines := strings.Repeat(strings.Repeat("x", 999)+"\n", 64); ; {
				fmt.Print(lines)
			}
		case "tools/call huge":
			for piece := strings.Repeat("x", 64<<10); ; {
				fmt.Print(piece)
			}
		case "tools/call denied":
			reply(m.ID, `{"isError":true,"content":[{"type":"text","text":"EACCES: permission denied, open '/x/memory.json'"}]}`)
		case "tools/call unknown":
			fmt.Printf(`{"jsonrpc":"2.0","id":%s,"error":{"code":-32602,"message":"no such tool"}}`+"\n", m.ID)
		}
	}
}

// program is this test binary as a connector.
type program struct {
	mode     string
	commands []connector.Command
	launches atomic.Int32
	last     atomic.Pointer[proc.Process]
	// before, if set, runs first and may fail the launch.
	before func() error
}

func (p *program) Commands() []connector.Command { return p.commands }

func (p *program) Launch(ctx context.Context, l connector.Launch) (*proc.Process, error) {
	p.launches.Add(1)
	if p.before != nil {
		if err := p.before(); err != nil {
			return nil, err
		}
	}
	self, _ := os.Executable()
	process, err := proc.Start(ctx, proc.Spec{
		Argv: append([]string{self}, l.Args...), Env: []string{"CONNECTOR_MODE=" + p.mode},
		Dir: "/", Stdin: l.Stdin, Stdout: l.Stdout, Stderr: l.Stderr,
	})
	p.last.Store(process)
	return process, err
}

// line is a transport pool together with the one connection that a test calls.
type line struct {
	*testing.T
	*Pool
	route connector.Route
}

func newLine(t *testing.T, route connector.Route) line {
	pool := New(Config{})
	t.Cleanup(pool.Close)
	route.ConnectionID, route.Generation = "c", 1
	return line{t, pool, route}
}

func local(t *testing.T, mode string) (line, *program) {
	p := &program{mode: mode}
	return newLine(t, connector.Route{Transport: connector.LocalStdio, Program: p}), p
}

func (l line) try(tool, arguments string) (connector.Result, error) {
	return l.Call(l.Context(), l.route, connector.Call{Tool: tool, Arguments: []byte(arguments)})
}

// text is a result's body, or its first block's text.
func (l line) text(result connector.Result, err error) string {
	l.Helper()
	if err != nil {
		l.Errorf("the call failed: %v", err)
		return ""
	}
	if result.Body != nil {
		defer result.Body.Close()
		text, _ := io.ReadAll(result.Body)
		return string(text)
	}
	var blocks []struct{ Text string }
	if json.Unmarshal(result.Content, &blocks) != nil || len(blocks) == 0 {
		l.Errorf("the content is %s", result.Content)
		return ""
	}
	return blocks[0].Text
}

func (l line) say(tool, arguments string) string {
	l.Helper()
	return l.text(l.try(tool, arguments))
}

func (l line) catalog() *connector.Catalog {
	l.Helper()
	catalog, err := l.Catalog(l.Context(), l.route, false)
	if err != nil {
		l.Fatal(err)
	}
	return catalog
}

// hold starts a call that blocks in the connector's process, and returns once the call has arrived there.
func (l line) hold(ctx context.Context) (pid string, outcome func() (connector.Result, error)) {
	holding, done := make(chan string, 1), make(chan struct{})
	var result connector.Result
	var err error
	go func() {
		defer close(done)
		result, err = l.Call(ctx, l.route, connector.Call{Tool: "hold", Notify: func(method string, params json.RawMessage) {
			var p struct{ Progress int }
			_ = json.Unmarshal(params, &p)
			if method != noteProgress {
				l.Errorf("a waiting call was told %s", params)
			}
			holding <- strconv.Itoa(p.Progress)
		}})
	}()
	return <-holding, func() (connector.Result, error) { <-done; return result, err }
}

func (l line) equal(got, want any) {
	l.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		l.Errorf("got %v, want %v", got, want)
	}
}

type fate bool

const (
	neverSent fate = true
	maybeSent fate = false
)

func (l line) fails(code fault.Code, want fate, mention string) func(any, error) {
	return func(_ any, err error) {
		l.Helper()
		if !fault.Is(err, code) || fate(errors.Is(err, connector.ErrNotSent)) != want || !strings.Contains(err.Error(), mention) {
			l.Errorf("got %v (%s, not sent: %v), want %s, not sent: %v, mentioning %q",
				err, fault.From(err).Code, errors.Is(err, connector.ErrNotSent), code, want, mention)
		}
	}
}

func alive(pid string) bool {
	id, err := strconv.Atoi(pid)
	return err != nil || syscall.Kill(id, 0) == nil
}
