package transport

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/belay/belay/internal/connector"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/proc"
)

const maxOutputBytes = 1 << 30

// commands is the service for a CLI connection. It starts one process for each call.
type commands struct {
	session *session
	// Every call holds the read lock.
	running sync.RWMutex
}

func (c *commands) wait() {
	c.running.Lock()
	defer c.running.Unlock()
}

type parameterSchema struct {
	Type        string           `json:"type"`
	Description string           `json:"description,omitempty"`
	Enum        []string         `json:"enum,omitempty"`
	Pattern     string           `json:"pattern,omitempty"`
	Items       *parameterSchema `json:"items,omitempty"`
}

func (c *commands) list(_ context.Context, route connector.Route) (*connector.Catalog, error) {
	// Listing commands does not start a process, so check here that the process could be started. Otherwise a broken
	// connection would look healthy.
	if program, can := route.Program.(connector.Checker); can {
		launch := c.session.launch(route)
		launch.CLI = true
		if err := program.Check(launch); err != nil {
			return nil, err
		}
	}
	var built catalogBuilder
	for _, command := range route.Program.Commands() {
		schema := connector.ObjectSchema[parameterSchema]{Type: "object", Properties: map[string]parameterSchema{}}
		for _, p := range command.Parameters {
			property := parameterSchema{Type: p.Type, Description: p.Description}
			switch p.Type {
			case "string":
				property.Enum, property.Pattern = p.Enum, p.Pattern
			case "strings":
				property.Type, property.Items = "array", &parameterSchema{Type: "string", Enum: p.Enum, Pattern: p.Pattern}
			}
			schema.Properties[p.Name] = property
			if p.Required {
				schema.Required = append(schema.Required, p.Name)
			}
		}
		encoded, _ := json.Marshal(schema) // a value of strings always encodes
		built.add(connector.Tool{
			Name: command.Name, Description: command.Description, InputSchema: encoded, Risk: cmp.Or(command.Risk, connector.RiskWrite),
		})
	}
	return &built.catalog, built.checkSize()
}

func (c *commands) call(ctx context.Context, route connector.Route, call connector.Call) (result connector.Result, err error) {
	c.running.RLock()
	defer c.running.RUnlock()
	declared := route.Program.Commands()
	index := slices.IndexFunc(declared, func(command connector.Command) bool { return command.Name == call.Tool })
	if index < 0 {
		return result, refused("the connector has no command %.100q", call.Tool)
	}
	args, stdin, err := commandLine(declared[index], call.Arguments)
	if err != nil {
		return result, err
	}
	if ctx.Err() != nil {
		return result, notSent(interruption(ctx))
	}
	// The caller needs the exit status before it reads the output, so the output is spooled to an unlinked file.
	file, err := os.CreateTemp("", "belay-output-")
	if err != nil {
		return result, notSent(broken(ctx, "there is no room for the command's output", err))
	}
	_ = os.Remove(file.Name()) // at worst the file stays in the temporary folder
	defer func() {
		if err != nil {
			file.Close()
		}
	}()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	output := &spool{file: file, stop: stop}
	var stderr proc.Tail
	launch := c.session.launch(route)
	launch.CLI, launch.Args, launch.Stdin, launch.Stdout, launch.Stderr = true, args, strings.NewReader(stdin), output, &stderr
	process, err := route.Program.Launch(ctx, launch)
	if err != nil && ctx.Err() != nil {
		return result, interruption(ctx) // not notSent: the command may have started
	} else if err != nil {
		return result, notSent(broken(ctx, "the command did not start", err))
	}
	ending := process.Wait()
	exit, exited := errors.AsType[*proc.ExitError](ending)
	switch {
	case ending == nil:
		result.OK = true
	case exited && exit.Status > 0 && ctx.Err() == nil:
		result.Status, result.Detail = exit.Status, stderr.LastLine()
	default:
		cause := fault.From(broken(ctx, "the command did not finish", ending))
		return result, fault.New(cause.Code, "%w%s", cause, stderrSuffix(&stderr))
	}
	result.Length, result.ContentType = output.size, "text/plain; charset=utf-8"
	result.Body = struct {
		io.Reader
		io.Closer
	}{io.NewSectionReader(file, 0, output.size), file}
	return result, nil
}

// spool writes a command's output to a file, and stops the command if the file grows too large or cannot be written.
type spool struct {
	file *os.File
	size int64
	stop context.CancelCauseFunc
}

func (s *spool) Write(p []byte) (n int, err error) {
	s.size += int64(len(p))
	if s.size > maxOutputBytes {
		err = fault.New(fault.ConnectionProtocol, "the command's output is over the limit of 1 GiB")
	} else if n, err = s.file.Write(p); err != nil {
		err = fault.New(fault.ConnectionUnavailable, "the command's output cannot be kept: %w", err)
	}
	if err != nil {
		s.stop(err)
	}
	return n, err
}
