//go:build integration && linux

package faults

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"github.com/belay/belay/internal/testenv/scripted"
)

// codexTurn is what the model has Codex do in each turn. A call that gets an error is left, except the last.
var codexTurn = []struct {
	leaves          effect
	tool, arguments string
}{
	{aComment, "report_progress", `{"body": "MARK"}`},
	{anOrder, "shop__placeOrder", `{"id": "MARK"}`},
	{aComment, "finish_task", `{"disposition": "done", "summary": "MARK"}`},
}

// codex is what the campaign knows of the real Codex, which it sees only through the model.
type codex struct {
	// calls are those that the model has asked for, by their marks.
	calls          map[string]*call
	toKill, killed int
}

var markPattern = regexp.MustCompile(`mark-\d+`)

// steerCodex chooses the model's next step from the conversation alone, since a retry may resume a thread or start a new one.
func (c *campaign) steerCodex(request *scripted.Request) scripted.Step {
	if strings.Contains(string(request.Body), modelKey) {
		c.violated("the key", "Codex has seen the model's key")
	}
	made, lastMark := c.callsOfTurn(request)
	output := request.LastOutput()
	succeeded := made > 1 && c.recordCodexAnswer(lastMark, output)
	switch {
	case made == 0 && c.killsCodexNow():
		return scripted.Shell("kill -KILL $PPID")
	case made == 0:
		return scripted.Shell(fmt.Sprintf(`echo %s >>%s; env | grep -i _KEY`, c.newCall("", noEffect).mark, trailFile("$BELAY_ISSUE")))
	case made > len(codexTurn) && succeeded:
		return scripted.Say("All finished.")
	}
	step := codexTurn[min(made, len(codexTurn))-1]
	next := c.newCall("", step.leaves)
	c.update(func() { next.byCodex, next.sends, c.codex.calls[next.mark] = true, 1, next })
	return scripted.CallTool(step.tool, strings.ReplaceAll(step.arguments, "MARK", next.mark))
}

// callsOfTurn counts the calls since the newest prompt, and returns the mark of the last.
func (c *campaign) callsOfTurn(request *scripted.Request) (count int, lastMark string) {
	var body struct {
		Input []struct {
			Type, Role string
			Arguments  json.RawMessage
		}
	}
	if err := json.Unmarshal(request.Body, &body); err != nil {
		c.violated("clear answers", "Codex sent %v", err)
	}
	for _, item := range body.Input {
		if item.Role == "user" {
			count = 0
		} else if item.Type == "function_call" {
			count, lastMark = count+1, string(markPattern.Find(item.Arguments))
		}
	}
	return count, lastMark
}

// recordCodexAnswer reports whether a tool's output, as the model sees it, acknowledges the call.
func (c *campaign) recordCodexAnswer(mark, output string) (succeeded bool) {
	var shown struct{ Result struct{ OK bool } }
	if succeeded = json.Unmarshal([]byte(output), &shown) == nil && shown.Result.OK; !succeeded {
		c.note("Codex's %s got %.200q", mark, output)
	}
	c.update(func() {
		if made := c.codex.calls[mark]; made != nil && succeeded {
			made.fate = acknowledged
		}
	})
	return succeeded
}

func (c *campaign) killsCodexNow() (kills bool) {
	c.update(func() {
		if kills = c.codex.killed < c.codex.toKill; kills {
			c.codex.killed++
		}
	})
	return kills
}

// killCodex gives Codex an issue, and has it run a command that kills it.
func killCodex(c *campaign, _ victim) func() {
	c.update(func() { c.codex.toKill++ })
	return func() {
		c.fileForCodex()
		c.await("Codex to be killed", func() bool { return c.codex.killed == c.codex.toKill })
	}
}

func (c *campaign) fileForCodex() {
	identifier := c.create(c.company.projectID)
	c.assign(identifier, c.company.codexID)
	c.follow(func() { c.mergeWhenDone(identifier, true) })
}
