package cli

import (
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestOutputLeavesOnlyThroughAPrinter(t *testing.T) {
	bypass := regexp.MustCompile(`os\.Std(out|err)\b|fmt\.Print|\b(out|err|show|p|to)\.w\b|\b(cmd|command)\.(Print|OutOr|ErrOr)`)
	allowed := map[string][]string{
		"cli.go":      {"os.Stdout", "os.Stderr"}, // makes the printers
		"printer.go":  {"p.w"},
		"progress.go": {"to.w"},                   // carriage returns of its own
		"help.go":     {"os.Stdout"},              // asks for the width
		"host.go":     {"os.Stderr"},              // slog, which quotes control characters
		"login.go":    {"os.Stdout", "os.Stderr"}, // the vendor's login needs the terminal
		"terminal.go": {"os.Stdout"},              // the program that a person opened draws the screen
	}
	files, _ := filepath.Glob("*.go")
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, found := range bypass.FindAllString(string(text), -1) {
			if !strings.HasSuffix(file, "_test.go") && !slices.Contains(allowed[file], found) {
				t.Errorf("%s uses %s", file, found)
			}
		}
	}
}

func TestExactBytesGoToAPipeAndNeverToATerminal(t *testing.T) {
	const text = "a\x1b[2Jb\u009b\u202e\r\n"
	for terminal, want := range map[bool]string{false: text, true: "a\ufffd[2Jb\ufffd\ufffd\n"} {
		var got strings.Builder
		_, _ = io.WriteString((&printer{w: &got, terminal: terminal}).verbatim(), text)
		if got.String() != want {
			t.Errorf("terminal %t: got %q, want %q", terminal, &got, want)
		}
	}
}

func TestProgressShowsOnlyLongWorkOnATerminalAndThenGoes(t *testing.T) {
	t.Setenv("TERM", "xterm")
	for _, c := range []struct {
		terminal bool
		takes    time.Duration
		want     string
	}{
		{true, progressTick / 2, ""},
		{false, time.Minute, ""},
		{true, 5 * progressTick / 2, "\rWork  0s\rWork  1s\r        \r"},
	} {
		synctest.Test(t, func(t *testing.T) {
			var got strings.Builder
			progress := (&app{err: &printer{w: &got, terminal: c.terminal}}).showProgress("Work")
			time.Sleep(c.takes)
			progress.end()
			if got.String() != c.want {
				t.Errorf("%+v: got %q", c, &got)
			}
		})
	}
}
