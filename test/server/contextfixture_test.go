package server_test

import (
	"testing"

	"github.com/belay/belay/internal/testenv/servertest"
)

func (c climb) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func (c climb) instructionsPath() string { return "/api/agents/" + c.ada.ID + "/instructions" }

// instruct replaces Ada's instruction files.
func (c climb) instruct(files M) servertest.JSON {
	c.t.Helper()
	return c.Put(c.instructionsPath(), M{"files": files}).OK().JSON
}

// teach imports a skill's folder and makes it Ada's only skill.
func (c climb) teach(folder string) {
	c.t.Helper()
	imported := c.Post(c.acme.Path+"/skills/import", M{"source": folder}).Created()
	c.Put("/api/agents/"+c.ada.ID+"/skills", []M{{"key": imported.Text("skills.0.key")}}).OK()
}

func (c climb) contextOf(p *servertest.Puppet) servertest.JSON {
	c.t.Helper()
	return c.Get("/api/runs/" + p.RunID + "/context").OK().JSON
}

// finish ends a run successfully, and returns its status lines.
func (c climb) finish(p *servertest.Puppet) (told string) {
	c.t.Helper()
	p.Exit(0)
	c.AwaitRun(p.RunID).Has(M{"status": "succeeded"})
	for _, event := range c.Get("/api/runs/" + p.RunID + "/events").OK().Items() {
		if event.Text("kind") == "status" {
			told += event.Text("text") + "\n"
		}
	}
	return told
}

// turn has Ada run a script on a new issue, and returns what it printed and the run's status lines.
func (c climb) turn(script string) (output, told string) {
	c.t.Helper()
	_, p := c.ada.Start("Climb", nil)
	output = p.Must(script)
	return output, c.finish(p)
}

// wantTurn is turn with a check of the output.
func (c climb) wantTurn(script, want string) {
	c.t.Helper()
	if got, _ := c.turn(script); got != want {
		c.t.Errorf("%s printed %q, want %q", script, got, want)
	}
}

func (c climb) tamper(statement string, args ...any) { c.t.Helper(); c.Tamper(statement, args...) }

// eachWorkingCopy is eachClimb for an Ada with each of the given kinds of working copy.
func eachWorkingCopy(t *testing.T, test func(*testing.T, climb), kinds ...string) {
	t.Parallel()
	for _, kind := range kinds {
		t.Run(kind, func(t *testing.T) {
			eachClimb(t, func(t *testing.T, c climb) {
				c.Patch("/api/agents/"+c.ada.ID, M{"workingCopy": kind}).OK()
				test(t, c)
			})
		})
	}
}
