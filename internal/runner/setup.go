package runner

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/belay/belay/internal/proc"
)

const setupOutputBytes = 1 << 10

// installer is a package manager, known by its lockfile. Its command installs what is locked and changes no lockfile.
type installer struct {
	// Only the first installer that applies is used for each ecosystem.
	ecosystem, lockfile, program, command string
}

var installers = []installer{
	{"node", "pnpm-lock.yaml", "pnpm", "CI=true pnpm install --frozen-lockfile"},
	{"node", "yarn.lock", "yarn", "yarn install --frozen-lockfile"},
	{"node", "bun.lock", "bun", "bun install --frozen-lockfile"},
	{"node", "bun.lockb", "bun", "bun install --frozen-lockfile"},
	{"node", "package-lock.json", "npm", "npm ci --no-audit --no-fund"},
	{"node", "npm-shrinkwrap.json", "npm", "npm ci --no-audit --no-fund"},
	{"go", "go.sum", "go", "go mod download"},
	{"rust", "Cargo.lock", "cargo", "cargo fetch --locked"},
	{"python", "uv.lock", "uv", "uv sync --locked"},
	{"python", "poetry.lock", "poetry", "POETRY_VIRTUALENVS_IN_PROJECT=true poetry install --no-interaction"},
	{"ruby", "Gemfile.lock", "bundle", "BUNDLE_FROZEN=true bundle install"},
}

// deriveSetup makes a setup from the lockfiles at the top of a checkout. It also names the programs that are missing.
func deriveSetup(
	read func(name string) (start string, found bool), installed func(program string) bool,
) (command string, missing []string) {
	var commands []string
	done := map[string]bool{}
	manifest, _ := read("package.json")
	_, named, _ := strings.Cut(strings.Join(strings.Fields(manifest), ""), `"packageManager":"`)
	for _, candidate := range installers {
		lock, found := read(candidate.lockfile)
		anotherIsNamed := candidate.ecosystem == "node" && named != "" && !strings.HasPrefix(named, candidate.program+"@")
		if !found || done[candidate.ecosystem] || anotherIsNamed {
			continue
		}
		done[candidate.ecosystem] = true
		switch {
		case !installed(candidate.program):
			missing = append(missing, fmt.Sprintf("%s (for %s)", candidate.program, candidate.lockfile))
		case candidate.program == "yarn" && strings.Contains(lock, "__metadata:"):
			commands = append(commands, "yarn install --immutable") // Yarn 2 and later
		case candidate.program == "go" && hasFile(read, "vendor/modules.txt"):
		default:
			commands = append(commands, candidate.command)
		}
	}
	return strings.Join(commands, " && "), missing
}

func hasFile(read func(string) (string, bool), name string) bool {
	_, found := read(name)
	return found
}

// setupFor is the or the project's setup, or else one that is derived from the checkout in dir.
func (r *run) setupFor(dir string) (command string, derived bool) {
	if given := strings.TrimSpace(r.project().Setup); given != "" {
		return given, false
	}
	read := func(name string) (string, bool) {
		file, err := openBeneath(dir, name)
		if err != nil {
			return "", false
		}
		defer file.Close()
		start, _ := io.ReadAll(io.LimitReader(file, 64<<10)) // if the lockfile is unreadable, the installer reports that
		return string(start), true
	}
	command, missing := deriveSetup(read, func(program string) bool {
		_, err := proc.LookPath(program, strings.Join(r.toolPath(), string(filepath.ListSeparator)), dir)
		return err == nil
	})
	if len(missing) > 0 {
		r.status("some dependencies are not installed, because PATH has no " + strings.Join(missing, ", "))
	}
	if command != "" {
		r.status("setup, from the lockfiles: " + command)
	}
	return command, true
}

// setUp runs the setup command in the workspace. If the command was derived from lockfiles, its failure does not fail
// the run, since fixing the installation may be the agent's task.
func (r *run) setUp() error {
	state, err := r.takeUnfinishedSetup()
	if err != nil {
		return err
	}
	command, derived := r.setupFor(r.workspace.Dir)
	if command == "" {
		return nil
	}
	var output string
	err = r.timed("setup", func() error {
		return r.workspace.AroundSetup(r.ctx, func() (err error) {
			output, err = r.runSetup(command, state)
			return err
		})
	})
	if output = strings.TrimSpace(output); output != "" {
		output = ": " + output
	}
	switch _, advised := errors.AsType[sandboxError](err); {
	case err == nil:
		r.shareSetupCache(command)
		return r.forgetUnfinishedSetup()
	case hasExited(err) && derived:
		r.status("that setup failed, and the agent is told so; `belay do --setup` gives another")
		r.notes = append(r.notes, fmt.Sprintf("The dependencies may be missing, because `%s` failed%s", command, output))
		return r.forgetUnfinishedSetup()
	case advised, !hasExited(err):
		return fmt.Errorf("the project's setup failed (%w)%s", err, output)
	}
	return fmt.Errorf("the project's setup failed (%w)%s; correct the project's setup command", err, output)
}
