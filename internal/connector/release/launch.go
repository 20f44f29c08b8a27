package release

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/belay/belay/internal/connector"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/proc"
)

// Program is an installed release with the operator's settings. Reuse it between launches, since it caches file hashes.
type Program struct {
	Host              *Host
	ConnectorID, Name string
	Release           Release
	Runtime           Runtime
	// Allow adds to the release's permissions. Args are appended to the arguments of its MCP entry point, or of its only
	// entry point.
	Allow, Args []string
	Targets     Targets

	hashes hasher
}

// Commands returns the tools of the release's CLI entry point.
func (p *Program) Commands() []connector.Command { return p.Release.Commands }

// Launch verifies the installation and starts the process.
func (p *Program) Launch(ctx context.Context, l connector.Launch) (*proc.Process, error) {
	spec, err := p.plan(ctx, l)
	if spec.Executable != nil {
		defer spec.Executable.Close()
	}
	var process *proc.Process
	if err == nil && p.IsPerRun() {
		process, err = startInRun(ctx, spec, l.Dial)
	} else if err == nil {
		process, err = proc.Start(ctx, spec)
	}
	return process, p.coded(err)
}

// Check makes all of Launch's checks, but starts nothing.
func (p *Program) Check(l connector.Launch) error {
	spec, err := p.plan(context.Background(), l)
	if spec.Executable != nil {
		_ = spec.Executable.Close() // it was only read
	}
	return p.coded(err)
}

func (p *Program) coded(err error) error {
	if how, drifted := errors.AsType[drift](err); drifted {
		return fault.New(fault.InstallationDrift,
			"the connector %s is not as it was installed: %s; run `belay connector repair %[1]s`", p.Name, how)
	} else if err != nil {
		return fault.New(fault.ConnectorRuntime, "the connector %s cannot start: %w", p.Name, err)
	}
	return nil
}

// plan verifies the installation and returns the process to start. The caller closes the spec's Executable, even after an error.
func (p *Program) plan(ctx context.Context, l connector.Launch) (spec proc.Spec, err error) {
	entry, kind := p.Release.MCP, "MCP"
	if l.CLI {
		entry, kind = p.Release.CLI, "CLI"
	}
	if entry == nil {
		return spec, fmt.Errorf("it has no %s entry point; change the connection's transport", kind)
	}
	if err := p.Release.Needs.Fits(p.Runtime.Profile); err != nil {
		return spec, fmt.Errorf("%w; choose another with `belay connector edit %s --runtime NAME`", err, p.Name)
	}
	if !entry.Direct {
		if spec.Executable, err = p.Runtime.open(&p.hashes); err != nil {
			return spec, err
		}
	}
	if err := p.Host.copyFromElsewhere(ctx, p.ConnectorID, p.Release, p.Runtime); err != nil {
		return spec, err
	}
	dir := p.Host.releaseDir(p.ConnectorID, p.Release.ID)
	held, err := p.verify(dir, entry)
	if err != nil {
		return spec, err
	}
	path := filepath.Join(dir, entry.Part, entry.Path)
	if entry.Direct {
		if spec.Executable, err = p.openDirect(path, held); err != nil {
			return spec, err
		}
	}
	if !p.IsPerRun() {
		l.Session = ""
	}
	state, err := p.Host.stateDir(p.ConnectorID, l)
	if err != nil {
		return spec, err
	}
	if err := p.Host.checkTargets(p.Targets); err != nil {
		return spec, fmt.Errorf("%w; if that is meant, give the permissions again with `belay connector edit %s --allow …`", err, p.Name)
	}
	permissions, home := p.permissions(), filepath.Join(state, "home")
	if Holds(permissions, realHome) {
		home = p.Host.pathOf("~")
	}
	v, err := newValues(slices.Concat(p.Release.Settings, knownSettings[p.Release.Key]), l.Settings, filepath.Join(dir, mainPart), state, home)
	if err != nil {
		return spec, err
	}
	if err := checkArguments(p.Release.Settings, p.Args); err != nil {
		return spec, err
	}
	if spec.Argv, err = p.command(entry, filepath.Join(dir, entry.Part), v); err != nil {
		return spec, err
	}
	spec.Argv = append(spec.Argv, l.Args...)
	inherited, more := p.Host.wayOut(permissions)
	spec.Dir, spec.Stdin, spec.Stdout, spec.Stderr = state, l.Stdin, l.Stdout, l.Stderr
	spec.Sandbox = p.Host.sandbox(append(permissions, more...), p.Runtime.Profile).With(p.trees(dir), []string{state})
	spec.Env, err = v.variables(entry, inherited)
	spec.Env = append(spec.Env, "HOME="+home, "BELAY_CONNECTOR_CONNECTION_ID="+l.ConnectionID, "BELAY_CONNECTOR_KEY="+p.Release.Key,
		"BELAY_CONNECTOR_LANGUAGE="+p.Release.Needs.Kind, "BELAY_CONNECTOR_STATE_DIR="+state)
	return spec, err
}

// verify checks each part of the release against its receipt. It returns the entry point's record from the receipt: a file
// type mark followed by a digest.
func (p *Program) verify(dir string, entry *Entry) (held string, err error) {
	parts, err := p.Host.partsIn(dir, p.Release)
	if err != nil {
		return "", err
	}
	for _, part := range parts {
		files, err := p.hashes.verify(dir, part)
		if err != nil {
			return "", err
		}
		if part.Name == entry.Part {
			held = files[entry.Path]
		}
	}
	// scan follows no links, so any file that it lists is really inside the tree.
	if !strings.HasPrefix(held, markFile) && !strings.HasPrefix(held, markExecutable) {
		return "", fmt.Errorf("its entry point %q is not a regular file of the release; install a release whose is", entry.Path)
	}
	return held, nil
}

// openDirect opens and hashes an executable entry point, so that the process is started from the very file that was
// verified. For a #! script it returns nil, since the interpreter must open a script by its path.
func (p *Program) openDirect(path, held string) (*os.File, error) {
	file, digest, _, err := p.hashes.open(path, syscall.O_NOFOLLOW)
	switch {
	case err != nil:
		return nil, err
	case held != markExecutable+digest:
		return file, drift("its entry point was changed")
	case strings.HasPrefix(firstLine(file), "#!"):
		return nil, file.Close()
	}
	return file, nil
}

func (p *Program) trees(dir string) (trees []string) {
	for _, part := range p.Release.Parts {
		trees = append(trees, filepath.Join(dir, part.Name))
	}
	return trees
}
