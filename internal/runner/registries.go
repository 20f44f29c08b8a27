package runner

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/runner/registry"
	"github.com/belay/belay/internal/runner/workspace"
)

const (
	askLimit = 30 * time.Second
	// answerTTL is how long a tool's answer is reused, since npm takes longer to start than a whole run does.
	answerTTL      = time.Minute
	maxAnswerBytes = 1 << 20

	uvLockName = "uv.lock"
	npmrcName  = ".npmrc"
	// npmrcHeading marks a run's .npmrc as one that Belay may write again.
	npmrcHeading = "; The registries of the user who runs Belay.\n"
)

// settingsVariables name where the user keeps a tool's settings, if that is not in their home.
var settingsVariables = []string{
	"XDG_CONFIG_HOME", "NPM_CONFIG_USERCONFIG", "npm_config_userconfig", "PIP_CONFIG_FILE", "GOENV", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM",
}

// findRegistries asks the user's tools about the ecosystems that the base commit has. repository is nil for a
// plain folder, which has none.
func (r *run) findRegistries(repository *workspace.Repository) error {
	if repository == nil {
		return nil
	}
	files, err := repository.BaseFileNames(r.ctx)
	if err != nil {
		return fmt.Errorf("list the base commit's files: %w", err)
	}
	r.baseFiles = files
	user := registry.User{Ask: r.askUsersTool, Getenv: r.usersVariable, Environ: os.Environ()}
	r.registries = registry.Find(user, files)
	if files[npmrcName] {
		r.registries.Rules = append(r.registries.Rules, registry.InNPMRC(repository.FileOnBaseBranch(r.ctx, npmrcName))...)
	}
	if files[uvLockName] {
		r.registries.Rules = append(r.registries.Rules, registry.InUVLock(repository.FileOnBaseBranch(r.ctx, uvLockName))...)
	}
	r.registries.FindPrivate(user, files, func(name string) string { return repository.FileOnBaseBranch(r.ctx, name) })
	if err := r.ctx.Err(); err != nil {
		return err
	}
	return r.openPrivateAccess()
}

func (r *run) usersVariable(name string) string {
	if value, set := r.start.Agent.Env[name]; set {
		return value
	}
	return os.Getenv(name)
}

// askUsersTool runs a tool with the user's own settings and the agent's variables. It can read the user's home, but
// has no network and writes only to the run's temp folder.
func (r *run) askUsersTool(argv ...string) string {
	env := append(os.Environ(), entriesOf(r.agentEnv())...)
	return r.hub.toolAnswers.get(fmt.Sprintf("%q %q", argv, env), func() (string, bool) {
		settings := []string{hostHome()}
		for _, name := range settingsVariables {
			settings = append(settings, r.usersVariable(name))
		}
		sandbox, output := r.system.With(r.outsideBelayHome(settings), nil), &proc.Tail{Limit: maxAnswerBytes}
		sandbox.Temp = r.folders.temp
		err := proc.Run(r.ctx, proc.Spec{
			Argv: argv, Dir: "/", Stdout: output, Sandbox: sandbox, Lease: proc.NewTimeLimit(askLimit), Locks: r.locks(),
			Env: append(env, "TMPDIR="+r.folders.temp, "XDG_RUNTIME_DIR="+r.folders.temp, "npm_config_cache="+r.folders.temp,
				"npm_config_logs_max=0", "npm_config_update_notifier=false", "GOTOOLCHAIN=local"),
		})
		if err != nil {
			return "", errors.Is(err, proc.ErrNoProgram)
		}
		return output.String(), true
	})
}

// toolAnswers remembers what the user's tools have printed lately.
type toolAnswers struct {
	mu      sync.Mutex
	since   time.Time
	answers map[string]string
}

// get returns the remembered answer, or else ask's, which it remembers if ask says so.
func (t *toolAnswers) get(question string, ask func() (answer string, keep bool)) string {
	t.mu.Lock()
	if time.Since(t.since) > answerTTL {
		t.since, t.answers = time.Now(), map[string]string{}
	}
	answer, known := t.answers[question]
	t.mu.Unlock()
	if known {
		return answer
	}
	answer, keep := ask()
	if keep {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.answers[question] = answer
	}
	return answer
}

// writeNPMRC gives a home the user's registries, unless an agent or a setup has written its own .npmrc there.
func (r *run) writeNPMRC(home string) error {
	if len(r.registries.NPMRC) == 0 || r.usesHostHome() {
		return nil
	}
	path := filepath.Join(home, npmrcName)
	if existing, err := openBeneath(home, npmrcName); err == nil {
		defer existing.Close()
		if heading, _ := io.ReadAll(io.LimitReader(existing, int64(len(npmrcHeading)))); string(heading) == npmrcHeading {
			_ = os.Remove(path) // if it stays, it is used as it is
		}
	}
	// O_EXCL follows no symlink that an agent has left.
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	_, err = file.WriteString(npmrcHeading + strings.Join(r.registries.NPMRC, "\n") + "\n")
	return errors.Join(err, file.Close())
}
