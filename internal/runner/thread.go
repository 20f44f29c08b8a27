package runner

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/runner/provider"
)

const (
	threadFile        = "thread.json"
	transcriptsFolder = "transcripts"
)

// savedThread is the thread that an agent last had on an issue.
type savedThread struct {
	provider.Thread
	// Setting is the digest of all that the thread was started with and cannot be told anew.
	Setting string `json:"setting"`
}

// thread keeps a provider's conversation from run to run. Its folder lies beside the agent's
// home, and the agent can write only the transcripts in it.
type thread struct {
	run     *run
	dir     string
	setting string
	// answered is true once the model has been at work in this run.
	answered atomic.Bool

	mu sync.Mutex
	// resume is the thread that the provider is asked to take up, and kept the one that it last named.
	resume, kept provider.Thread
	// whyNew says why an earlier thread is not resumed.
	whyNew string
}

// openThread finds the thread to resume. The workspace's lock is held, so no other run uses it.
func (r *run) openThread() (*thread, error) {
	agent := r.start.Agent
	name := agent.ID + ".thread"
	if r.start.ReadOnly {
		// Its changes are dropped, so the agent at work must not remember them as made.
		name += ".read-only"
	}
	t := &thread{
		run: r,
		dir: filepath.Join(r.conn.config.Home, "homes", r.start.Issue.ID, name),
		setting: manifest.Digest(jsonx.Bytes([]any{
			r.start.Context.AggregateDigest, r.instructions(), r.workspace.Dir,
			agent.Provider, agent.Command, agent.Model, agent.BaseURL, agent.Auth, agent.HomeMode,
		})),
	}
	if agent.Provider == enum.ProviderCommand {
		return t, nil
	}
	// A runner that was killed may have left one aside.
	if _, err := t.takeBack(); err != nil {
		return nil, err
	}
	var saved savedThread
	data, err := os.ReadFile(filepath.Join(t.dir, threadFile))
	switch {
	case errors.Is(err, os.ErrNotExist):
		return t, t.startOver("")
	case err != nil || json.Unmarshal(data, &saved) != nil:
		return t, t.startOver("the record of the last one cannot be read")
	case saved.Setting != t.setting:
		return t, t.startOver("the context, the model or the provider has changed since the last one")
	}
	t.resume = saved.Thread
	// A run that was killed has left them as they were.
	if err := scrubTranscripts(t.transcripts(), r.masker); err != nil {
		return t, t.startOver("the transcript of the last one cannot be read")
	}
	return t, nil
}

func (t *thread) transcripts() string { return filepath.Join(t.dir, transcriptsFolder) }

// startOver forgets the saved thread.
func (t *thread) startOver(why string) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.resume, t.kept, t.whyNew = provider.Thread{}, provider.Thread{}, why
	if err := errors.Join(proc.RemoveTree(t.dir), os.MkdirAll(t.transcripts(), 0o700)); err != nil {
		return fmt.Errorf("make the folder of the agent's thread: %w", err)
	}
	return nil
}

func (t *thread) aside() string { return t.dir + ".aside" }

// setAside makes way for a new thread. The fault may be a passing one, so the old thread is kept until the new one is answered.
func (t *thread) setAside(cause string) error {
	t.run.status("the agent's thread could not be resumed (" + cause + ")")
	if t.mask() {
		if err := os.Rename(t.dir, t.aside()); err != nil {
			return fmt.Errorf("set the agent's thread aside: %w", err)
		}
	}
	return t.startOver("")
}

// noteAnswer drops the thread that was set aside, if any.
func (t *thread) noteAnswer() {
	if t.answered.Swap(true) {
		return
	}
	// Without its record, what a kill leaves of the folder is never resumed.
	_ = os.Remove(filepath.Join(t.aside(), threadFile))
	if err := proc.RemoveTree(t.aside()); err != nil {
		t.run.log.Warn("could not remove the agent's earlier thread", "error", err)
	}
}

// takeBack puts the thread that was set aside, if any, in place of the unanswered one.
func (t *thread) takeBack() (found bool, err error) {
	if _, err = os.Lstat(filepath.Join(t.aside(), threadFile)); errors.Is(err, os.ErrNotExist) {
		return false, proc.RemoveTree(t.aside())
	}
	if err == nil {
		err = errors.Join(proc.RemoveTree(t.dir), os.Rename(t.aside(), t.dir))
	}
	if err != nil {
		return false, fmt.Errorf("take back the agent's earlier thread: %w", err)
	}
	return true, nil
}

// keep saves the thread at once, so that it outlives a runner that is killed.
func (t *thread) keep(current provider.Thread) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case current == t.kept:
		return
	case t.kept.ID != "":
	case current.ID == t.resume.ID:
		t.run.status("resuming the agent's thread")
	case t.whyNew != "":
		t.run.status("starting a new thread: " + t.whyNew)
	default:
		t.run.status("starting a new thread")
	}
	t.kept = current
	path := filepath.Join(t.dir, threadFile)
	err := os.WriteFile(path+".new", jsonx.Bytes(savedThread{Thread: current, Setting: t.setting}), 0o600)
	if err == nil {
		err = os.Rename(path+".new", path)
	}
	if err != nil {
		// With stale totals the next run would be charged for this one.
		_ = os.Remove(path)
		t.run.log.Warn("could not save the agent's thread", "error", err)
	}
}

// close is called once the provider's processes have ended.
func (t *thread) close() {
	if t.run.start.Agent.Provider == enum.ProviderCommand {
		return
	}
	if found, err := t.takeBack(); err != nil {
		t.run.log.Warn("could not restore the agent's thread", "error", err)
	} else if found {
		t.run.status("the new thread got no answer either, so the earlier one is kept")
	}
	t.mask()
}

// mask drops the thread if its transcripts cannot be masked.
func (t *thread) mask() (kept bool) {
	err := scrubTranscripts(t.transcripts(), t.run.masker)
	if err != nil {
		t.run.log.Warn("could not mask the agent's transcript, so it is dropped", "error", errors.Join(err, proc.RemoveTree(t.dir)))
	}
	return err == nil
}
