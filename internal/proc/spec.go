package proc

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"
)

// DefaultGrace is how long a tree has between SIGTERM and SIGKILL unless its Spec says otherwise.
const DefaultGrace = 3 * time.Second

// Spec describes a process tree to start.
type Spec struct {
	// Argv's program is looked up on the PATH in Env, or in Dir if its name holds a slash.
	Argv []string
	// Executable, if set, is the already opened file of Argv's program, which must not be a script. On Linux this file
	// is executed, even if its path has since been replaced.
	Executable *os.File
	// Env is the complete environment, as NAME=value. If a name appears twice, the later value wins.
	Env []string
	Dir string

	Stdin io.Reader
	// Stdout and Stderr share one pipe, and so keep their order, if they are the same writer.
	Stdout, Stderr io.Writer
	Terminal       *Terminal

	// Sandbox confines the tree. Nil leaves it unconfined.
	Sandbox *Sandbox
	// Lease, if set, kills the tree when it expires.
	Lease *Lease
	// Locks stay held by the supervisor until the tree is gone, even if this process dies first.
	Locks []*os.File
	Grace time.Duration
	// OnLimit, if set, is called whenever the tree meets one of its sandbox's limits.
	OnLimit func(Resource)
}

// ErrNoProgram marks a program that does not exist or is not executable.
var ErrNoProgram = errors.New("no such program")

// LookPath finds a program as a shell would in dir with the given PATH, except that it
// ignores the PATH's relative entries.
func LookPath(name, path, dir string) (string, error) {
	if strings.Contains(name, "/") {
		if !filepath.IsAbs(name) {
			name = filepath.Join(dir, name)
		}
		if !IsProgram(name) {
			return "", fmt.Errorf("%w: %s is missing or not executable", ErrNoProgram, name)
		}
		return filepath.Abs(name)
	}
	for _, folder := range filepath.SplitList(path) {
		if candidate := filepath.Join(folder, name); filepath.IsAbs(folder) && IsProgram(candidate) {
			return candidate, nil
		}
	}
	return "", fmt.Errorf("%w: %q is not on PATH", ErrNoProgram, name)
}

// IsProgram reports whether path leads to an executable file.
func IsProgram(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}

// startRequest converts the spec into the first message for the supervisor.
func (s Spec) startRequest() (startRequest, error) {
	if len(s.Argv) == 0 {
		return startRequest{}, errors.New("the command is empty")
	}
	request := startRequest{Argv: s.Argv, Dir: s.Dir, Grace: s.Grace}
	if request.Grace == 0 {
		request.Grace = DefaultGrace
	}
	if s.Terminal != nil {
		request.Terminal = s.Terminal.Size.orDefault()
	}
	var path string
	places := map[string]int{}
	for _, entry := range s.Env {
		name, value, _ := strings.Cut(entry, "=")
		if name == "PATH" {
			path = value
		}
		if place, seen := places[name]; seen {
			request.Env[place] = entry
			continue
		}
		places[name] = len(request.Env)
		request.Env = append(request.Env, entry)
	}
	var err error
	if s.Executable != nil && runtime.GOOS == "linux" {
		request.Program, request.ByDescriptor = fmt.Sprintf("/proc/self/fd/%d", executableFD), true
	} else if request.Program, err = LookPath(s.Argv[0], path, s.Dir); err != nil {
		return request, err
	}
	if s.Sandbox != nil && s.Sandbox.Enforced().Files {
		request.Confinement = s.Sandbox.confinement(slices.Concat(filepath.SplitList(path), []string{request.Program, s.Dir}))
	}
	return request, nil
}

// ExitError is returned for a program that did not exit with status 0.
type ExitError struct {
	// Status is the exit status, or -1 if Signal ended the program.
	Status int
	Signal syscall.Signal
	// Limit describes the last limit that the tree met, if it met one.
	Limit string
}

func (e *ExitError) Error() string {
	text := fmt.Sprintf("exit status %d", e.Status)
	if e.Signal != 0 {
		text = fmt.Sprintf("ended by signal %d (%v)", int(e.Signal), e.Signal)
	}
	if e.Limit != "" {
		text += ", after it met " + e.Limit
	}
	return text
}
