package wire

// TerminalProgram is what a run starts for a person at a terminal, in place of the agent's turns.
type TerminalProgram string

// The values of TerminalProgram.
const (
	// TerminalShell is a shell in the workspace.
	TerminalShell TerminalProgram = "shell"
	// TerminalAgent is the agent program's own interface, on the thread of the last run.
	TerminalAgent TerminalProgram = "agent"
)

// TerminalLost is the reason of a run whose person went away without leaving its program.
const TerminalLost = "the terminal was lost"

// TerminalFrame is what a person's terminal sends: keys, or its size. The first frame has the size and Term.
type TerminalFrame struct {
	Data    []byte `json:"data,omitempty"`
	Rows    uint16 `json:"rows,omitempty"`
	Columns uint16 `json:"columns,omitempty"`
	// Term is the value of TERM.
	Term string `json:"term,omitempty"`
}

// ReadTerminal waits for a frame from the person's terminal. Seq counts from 1, and the last one may be asked for again.
type ReadTerminal struct {
	Lease
	Seq int64 `json:"seq"`
}

// WriteTerminal shows output on the person's terminal. Seq counts from 1, and a repeated one is not shown again.
type WriteTerminal struct {
	Lease
	Seq  int64  `json:"seq"`
	Data []byte `json:"data,omitempty"`
	// End says that the program has ended, and gives the terminal back to the person.
	End bool `json:"end,omitempty"`
}

// TerminalWritten is the reply to WriteTerminal.
type TerminalWritten struct{}
