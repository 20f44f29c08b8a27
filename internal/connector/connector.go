// Package connector holds the types shared by its subpackages and their callers. Package release installs connectors, and
// verifies them at each launch. Package transport calls the tools of local and remote connections.
package connector

import (
	"context"
	"io"

	"github.com/belay/belay/internal/proc"
)

// Program is one release of an installed connector.
type Program interface {
	// Commands returns the tools of the connector's CLI entry point, if it has one.
	Commands() []Command
	// Launch verifies the installed files and starts the process, which is stopped when ctx ends. It fails with
	// fault.InstallationDrift if files have changed since the install, and otherwise with fault.ConnectorRuntime.
	Launch(ctx context.Context, l Launch) (*proc.Process, error)
}

// Checker is implemented by a Program that can run Launch's checks without starting the process.
type Checker interface {
	Check(l Launch) error
}

// Launch holds the parameters for one start of a Program.
type Launch struct {
	ConnectionID string
	// Owner and Since have the same meaning as in Route. Together they select the connector's state folder, so each
	// credential gets a separate folder.
	Owner    string
	Since    int64
	Settings map[string]string
	// Session names the state folder of a program with a process for each run. Dial is nil if it only lists its tools.
	Session string
	Dial    Dialer
	// CLI selects the CLI entry point in place of the MCP one. Args are appended to the entry point's own arguments.
	CLI  bool
	Args []string

	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// Command is a tool that starts a new process for each call.
type Command struct {
	Name        string `json:"name" yaml:"name"`
	Description string `json:"description" yaml:"description"`
	// Risk is read, write or destructive.
	Risk string `json:"risk" yaml:"risk"`
	// Args are fixed arguments, which come before those made from Parameters.
	Args       []string    `json:"args,omitempty" yaml:"args"`
	Parameters []Parameter `json:"parameters,omitempty" yaml:"parameters"`
}

// Parameter is a typed argument of a Command.
type Parameter struct {
	Name        string `json:"name" yaml:"name"`
	Description string `json:"description,omitempty" yaml:"description"`
	// Type is string, integer, number, boolean or strings.
	Type     string   `json:"type" yaml:"type"`
	Required bool     `json:"required,omitempty" yaml:"required"`
	Enum     []string `json:"enum,omitempty" yaml:"enum"`
	Pattern  string   `json:"pattern,omitempty" yaml:"pattern"`
	// Flag, such as --limit, is placed before the value on the command line. If neither Flag nor Stdin is set, the value is
	// a positional argument.
	Flag  string `json:"flag,omitempty" yaml:"flag"`
	Stdin bool   `json:"stdin,omitempty" yaml:"stdin"`
}
