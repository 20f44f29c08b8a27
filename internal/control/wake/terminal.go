package wake

import (
	"github.com/belay/belay/internal/store/db"
	"github.com/belay/belay/internal/wire"
)

// The reasons of the runs that a person opens at a terminal. No wake has them.
const (
	OpenedShell Reason = "opened_shell"
	OpenedAgent Reason = "opened_agent"
)

// TerminalOf returns the program that a run starts for a person at a terminal, or "" for an ordinary run.
func TerminalOf(run db.Run) wire.TerminalProgram {
	return map[Reason]wire.TerminalProgram{OpenedShell: wire.TerminalShell, OpenedAgent: wire.TerminalAgent}[Reason(run.WakeReason)]
}
