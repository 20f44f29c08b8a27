package servertest

import (
	_ "embed" // for the puppet's script
	"path/filepath"
	"syscall"

	"github.com/belay/belay/internal/testenv"
)

//go:embed puppet.sh
var puppetScript string

// PuppetAgent is a command agent whose every turn is a Puppet.
type PuppetAgent struct {
	ID string

	company  Company
	dir      string
	arrivals *fifo
}

// PuppetAgent creates an agent that the test controls. The fields, which may be nil, must not set command or sandbox.
func (c Company) PuppetAgent(name string, fields M) *PuppetAgent {
	t := c.s.t
	t.Helper()
	dir := testenv.TempDir(t)
	arrivals := filepath.Join(dir, "arrivals")
	must(t, syscall.Mkfifo(arrivals, 0o600))
	agent := c.Agent(name,
		merge(M{"command": []string{"sh", "-c", puppetScript, "puppet", dir}, "sandbox": M{"write": []string{dir}}}, fields))
	a := &PuppetAgent{ID: agent.ID(), company: c, dir: dir, arrivals: openFIFO(t, arrivals)}
	// Stop the server before the folder is removed, or a turn could start in it meanwhile.
	t.Cleanup(c.s.Stop)
	return a
}

// Reach lets the agent's later runs see and change these projects besides their issue's. It returns the agent.
func (a *PuppetAgent) Reach(projectIDs ...string) *PuppetAgent {
	a.company.s.t.Helper()
	a.company.s.Patch("/api/agents/"+a.ID, M{"sandbox": M{"write": []string{a.dir}, "projects": append([]string{}, projectIDs...)}}).OK()
	return a
}

// Assign creates an issue for the agent.
func (a *PuppetAgent) Assign(title string, fields M) JSON {
	a.company.s.t.Helper()
	return a.company.Issue(title, merge(M{"assigneeAgentId": a.ID}, fields))
}

// Next waits for the agent's next process.
func (a *PuppetAgent) Next() *Puppet {
	a.company.s.t.Helper()
	return newPuppet(a.company.s, a.arrivals.receive("the agent to start"))
}

// Start creates an issue for the agent and waits for its process.
func (a *PuppetAgent) Start(title string, fields M) (issue JSON, p *Puppet) {
	a.company.s.t.Helper()
	issue = a.Assign(title, fields)
	return issue, a.Next()
}
