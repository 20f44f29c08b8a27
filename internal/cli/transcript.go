package cli

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/belay/belay/internal/control/run"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/runner/provider"
	"github.com/belay/belay/internal/stringx"
	"github.com/belay/belay/internal/wire"
)

const (
	foldedLines = 6
	foldedBytes = 200
)

// transcript prints a run's events for a person.
type transcript struct {
	out *printer
	// whole prints results in full, not just their last lines.
	whole bool
	// midLine is true if the last output did not end with a newline.
	midLine bool
}

func (t *transcript) show(event run.Event) {
	if event.Kind != wire.EventOutput {
		t.endLine()
	}
	event.Text = stringx.Uncoloured(event.Text)
	if event.Name == provider.SubAgent {
		event.Text = "(sub-agent) " + strings.TrimSpace(event.Text)
	}
	switch event.Kind {
	case wire.EventOutput:
		t.showOutput(event)
	case wire.EventUsage:
		// The totals are shown when the run ends.
	case wire.EventStatus, wire.EventReasoning:
		t.out.styled(dim, "%s", strings.TrimSpace(event.Text))
	case wire.EventPrepared:
		if !event.Prepared.Sandbox.Files {
			t.out.styled(yellow, "Belay cannot confine files on this system; only the provider's own sandbox applies.")
		} else if sandbox := event.Prepared.Sandbox; sandbox.Gaps() != "" {
			t.out.styled(dim, "Sandbox: %s. `belay doctor` says how to mend that.", sandbox.Summary())
		}
	case wire.EventHost:
		if event.Failed && event.Contact.Mode == enum.NetworkAllowlist {
			t.out.styled(yellow, "%s; `belay inbox` shows how to allow it", event.Text)
		} else if event.Failed || t.whole {
			t.out.styled(dim, "%s", event.Text)
		}
	case wire.EventSteered:
		t.out.styled(dim, "A comment has reached the agent.")
	case wire.EventMessage:
		t.out.line("%s", strings.TrimSpace(event.Text))
	case wire.EventCommand:
		t.out.styled(cyan, "$ %s", event.Text)
	case wire.EventCommandResult:
		t.showResult(event)
	case wire.EventFileChange:
		t.out.styled(cyan, "%s %s", event.Name, event.Text)
	case wire.EventToolCall:
		t.out.styled(cyan, "→ %s %s", event.Name, t.gist(event.Text))
	case wire.EventToolResult:
		if event.Failed || t.whole {
			t.showResult(event)
		}
	case wire.EventError:
		t.out.styled(red, "%s", event.Text)
	case wire.EventEnd:
		if event.Result.Reason != "" {
			t.out.styled(red, "Run %s: %s", strings.ReplaceAll(string(event.Result.Ending), "_", " "), event.Result.Reason)
		} else if check := event.Result.Check; check != nil && !check.Passed {
			t.out.styled(red, "The check failed.")
		}
	}
}

func (t *transcript) showOutput(event run.Event) {
	s := dim
	if event.Name == "stdout" {
		s = plain
	}
	t.out.write(s, event.Text)
	t.midLine = !strings.HasSuffix(event.Text, "\n")
}

func (t *transcript) endLine() {
	if t.midLine {
		t.out.line("")
	}
	t.midLine = false
}

// showResult prints the end of a command's output, where its verdict usually is.
func (t *transcript) showResult(event run.Event) {
	s, text := dim, strings.TrimRight(event.Text, "\n")
	if event.Failed {
		s = red
	}
	if text == "" {
		return
	}
	lines := strings.Split(text, "\n")
	if hidden := len(lines) - foldedLines; hidden > 1 && !t.whole {
		lines = append([]string{fmt.Sprintf("… %d more lines", hidden)}, lines[hidden:]...)
	}
	for _, line := range lines {
		if !t.whole {
			line = stringx.Clip(line, 2*foldedBytes)
		}
		t.out.styled(s, "  %s", line)
	}
}

// gist summarizes a tool call's arguments. For a tool that reports progress or an outcome, it returns the message. For any
// other tool, it returns the start of the arguments.
func (t *transcript) gist(arguments string) string {
	if t.whole {
		return arguments
	}
	var report struct{ Body, Summary, Reason string }
	if json.Unmarshal([]byte(arguments), &report) == nil && report.Body+report.Summary+report.Reason != "" {
		return report.Body + report.Summary + report.Reason
	}
	return stringx.Clip(oneLine(strings.TrimPrefix(arguments, "{}")), foldedBytes)
}
