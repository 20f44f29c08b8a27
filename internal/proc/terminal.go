package proc

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/creack/pty"
)

// Terminal gives a tree a pseudo-terminal of its own. The Spec's Stdin is then what is typed, and its Stdout the screen.
type Terminal struct {
	Size TerminalSize
	// Resized carries each later size.
	Resized <-chan TerminalSize
}

// TerminalSize is in characters. Zero stands for 24 rows or 80 columns.
type TerminalSize struct{ Rows, Columns uint16 }

func (s TerminalSize) orDefault() *TerminalSize {
	return &TerminalSize{Rows: cmp.Or(s.Rows, 24), Columns: cmp.Or(s.Columns, 80)}
}

// pseudoTerminal is the supervisor's end of a tree's terminal. A nil one does nothing.
type pseudoTerminal struct {
	master  *os.File
	drained chan struct{}
}

// openTerminal runs in the supervisor, after the namespaces are set up, so that the terminal is in the tree's own
// /dev/pts. It relays the supervisor's standard streams, and returns the end for the program.
func openTerminal(size *TerminalSize) (*pseudoTerminal, *os.File, error) {
	master, slave, err := pty.Open()
	if err != nil {
		return nil, nil, fmt.Errorf("open a terminal: %w", err)
	}
	t := &pseudoTerminal{master: master, drained: make(chan struct{})}
	t.resize(size)
	// Each copy ends with an error once the tree or the parent is gone.
	go func() { _, _ = io.Copy(struct{ io.Writer }{master}, struct{ io.Reader }{os.Stdin}) }()
	go func() {
		defer close(t.drained)
		_, _ = io.Copy(struct{ io.Writer }{os.Stdout}, struct{ io.Reader }{master})
	}()
	return t, slave, nil
}

func (t *pseudoTerminal) resize(size *TerminalSize) {
	if t != nil && size != nil {
		_ = pty.Setsize(t.master, &pty.Winsize{Rows: size.Rows, Cols: size.Columns}) // the program keeps its old size
	}
}

// drain waits for the tree's last output to be passed on.
func (t *pseudoTerminal) drain(limit time.Duration) {
	if t == nil {
		return
	}
	select {
	case <-t.drained:
	case <-time.After(limit):
	}
}
