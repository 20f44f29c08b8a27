package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/charmbracelet/x/term"
	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"github.com/belay/belay/internal/wire"
)

// resetModes undoes what a full-screen program that was killed may have left on: a hidden cursor, colours, mouse and
// focus reports, bracketed paste and the extended keyboard.
const resetModes = "\x1b[?25h\x1b[0m\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1006l\x1b[?1004l\x1b[?2004l\x1b[<u"

func atTerminal() bool { return term.IsTerminal(os.Stdin.Fd()) && term.IsTerminal(os.Stdout.Fd()) }

// relayTerminal joins this process's terminal to a run's program until the connection ends. It calls started before the
// program's first output. Until then the terminal stays as it is, so that Ctrl-C stops a long setup. A broken connection
// is no error here, since the run's reason tells of it.
func relayTerminal(ctx context.Context, conn *websocket.Conn, started func()) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer func() { _ = conn.CloseNow() }()
	go sendSizes(ctx, conn)
	_, output, broken := conn.Read(ctx)
	if broken != nil {
		return nil //nolint:nilerr // see above
	}
	started()
	before, err := term.MakeRaw(os.Stdin.Fd())
	if err != nil {
		return fmt.Errorf("take over the terminal: %w", err)
	}
	defer func() {
		// These fail only if the terminal is gone.
		_, _ = os.Stdout.WriteString(resetModes)
		_ = term.Restore(os.Stdin.Fd(), before)
	}()
	go func() { defer cancel(); sendKeys(ctx, conn) }()
	for broken == nil {
		if _, broken = os.Stdout.Write(output); broken == nil {
			_, output, broken = conn.Read(ctx)
		}
	}
	return nil
}

// sendSizes sends the terminal's size, and sends it again whenever it changes.
func sendSizes(ctx context.Context, conn *websocket.Conn) {
	resized := make(chan os.Signal, 1)
	signal.Notify(resized, syscall.SIGWINCH)
	defer signal.Stop(resized)
	for {
		columns, rows, _ := term.GetSize(os.Stdout.Fd()) // the runner has a default
		if wsjson.Write(ctx, conn, wire.TerminalFrame{Rows: uint16(rows), Columns: uint16(columns), Term: os.Getenv("TERM")}) != nil {
			return
		}
		select {
		case <-resized:
		case <-ctx.Done():
			return
		}
	}
}

// sendKeys returns once the terminal or the connection is gone.
func sendKeys(ctx context.Context, conn *websocket.Conn) {
	keys := make([]byte, 8<<10)
	for {
		n, err := os.Stdin.Read(keys)
		if err != nil || wsjson.Write(ctx, conn, wire.TerminalFrame{Data: keys[:n]}) != nil {
			return
		}
	}
}
