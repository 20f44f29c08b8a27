package servertest

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// Puppet is a real, sandboxed agent process that the test controls: for the length of one turn, it runs the commands that
// the test sends.
type Puppet struct {
	RunID  string
	Prompt string
	Env    map[string]string
	// API is the server's REST API, and Tools the run's own endpoint, both with the run's token.
	API, Tools Caller

	t               *testing.T
	dir             string
	orders, replies *fifo
}

func newPuppet(s *Server, dir string) *Puppet {
	s.t.Helper()
	p := &Puppet{t: s.t, dir: dir, Env: map[string]string{}}
	p.orders, p.replies = openFIFO(s.t, filepath.Join(dir, "orders")), openFIFO(s.t, filepath.Join(dir, "replies"))
	p.Prompt = p.read("prompt")
	for entry := range strings.SplitSeq(p.read("env"), "\x00") {
		if name, value, ok := strings.Cut(entry, "="); ok {
			p.Env[name] = value
		}
	}
	p.RunID, p.API = p.Env["BELAY_RUN_ID"], s.As(p.Env["BELAY_RUN_TOKEN"])
	p.API.URL, p.Tools = p.Env["BELAY_URL"], NewCaller(s.t, p.Env["BELAY_TOOLS_URL"], p.API.Token)
	return p
}

func (p *Puppet) read(name string) string {
	p.t.Helper()
	text, err := os.ReadFile(filepath.Join(p.dir, name))
	must(p.t, err)
	return string(text)
}

// Call calls a tool with a new call id. Arguments may be nil.
func (p *Puppet) Call(tool string, arguments M) Reply {
	p.t.Helper()
	return p.CallWithID(rand.Text(), tool, arguments)
}

// CallWithID calls a tool with the given call id.
func (p *Puppet) CallWithID(callID, tool string, arguments M) Reply {
	p.t.Helper()
	return p.Tools.Post("/tools/"+tool, M{"callId": callID, "arguments": arguments})
}

// Shell runs a script as the agent, in its workspace, and returns what it printed and its exit status.
func (p *Puppet) Shell(script string) (output string, status int) {
	p.t.Helper()
	WriteFile(p.t, filepath.Join(p.dir, "script"), script)
	status = p.order(`sh "$dir/script" >"$dir/output" 2>&1 3>&- 4>&-`)
	return p.read("output"), status
}

// Must is like Shell, but fails the test if the script fails. It trims the output.
func (p *Puppet) Must(script string) string {
	p.t.Helper()
	output, status := p.Shell(script)
	if status != 0 {
		p.t.Fatalf("the agent's %q ended with status %d: %s", script, status, output)
	}
	return strings.TrimSpace(output)
}

// Print writes to the agent's standard output, and so to the run's events.
func (p *Puppet) Print(text string) {
	p.t.Helper()
	WriteFile(p.t, filepath.Join(p.dir, "text"), text)
	p.order(`cat "$dir/text"`)
}

// IgnoreSIGTERM makes the agent live on when it is asked to stop.
func (p *Puppet) IgnoreSIGTERM() { p.t.Helper(); p.order(`trap '' TERM`) }

// Exit ends the process. It does not wait for the run's end.
func (p *Puppet) Exit(status int) { p.t.Helper(); p.orders.send(fmt.Sprintf("exit %d", status)) }

func (p *Puppet) order(line string) int {
	p.t.Helper()
	p.orders.send(line)
	status, err := strconv.Atoi(p.replies.receive("the agent to run " + line))
	must(p.t, err)
	return status
}
