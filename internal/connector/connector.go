// Package connector holds what its two halves and their users share. release installs code and
// launches it verified; transport speaks to connections, local or remote.
package connector

import (
	"context"
	"io"

	"github.com/belay/belay/internal/proc"
)

// Program is one release of an installed connector.
type Program interface {
	// Commands are the tools of its CLI entry point, if it has one.
	Commands() []Command
	// Launch plans, verifies and starts it. The process is stopped when ctx ends.
	// Changed files or receipts are a fault.InstallationDrift, and any other failure a fault.ConnectorRuntime.
	Launch(ctx context.Context, l Launch) (*proc.Process, error)
}

// Checker is a Program that can make Launch's checks without starting.
type Checker interface {
	Check(l Launch) error
}

// Launch is one start of a Program.
type Launch struct {
	ConnectionID string
	// Owner and Since are Route's. Each credential of an owner has a state folder apart.
	Owner    string
	Since    int64
	Settings map[string]string
	// CLI chooses the CLI entry point over the MCP one, and Args follow the entry point's own.
	CLI  bool
	Args []string

	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// Command is a tool that is one process for each call.
type Command struct {
	Name        string `json:"name" yaml:"name"`
	Description string `json:"description" yaml:"description"`
	// Risk is read, write or destructive.
	Risk string `json:"risk" yaml:"risk"`
	// Args come before those that the parameters make.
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
	// Flag, such as --limit, comes before the value. With neither Flag nor Stdin the value is positional.
	Flag  string `json:"flag,omitempty" yaml:"flag"`
	Stdin bool   `json:"stdin,omitempty" yaml:"stdin"`
}
