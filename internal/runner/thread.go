package runner

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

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
		setting: manifest.Digest(encode([]any{
			r.start.Context.AggregateDigest, r.instructions(), r.workspace.Dir,
			agent.Provider, agent.Command, agent.Model, agent.BaseURL, agent.Auth, agent.HomeMode,
		})),
	}
	if agent.Provider == "command" {
		return t, nil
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
	err := os.WriteFile(path+".new", encode(savedThread{Thread: current, Setting: t.setting}), 0o600)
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
	if t.run.start.Agent.Provider == "command" {
		return
	}
	if err := scrubTranscripts(t.transcripts(), t.run.masker); err != nil {
		t.run.log.Warn("could not mask the agent's transcript, so it is dropped", "error", errors.Join(err, proc.RemoveTree(t.dir)))
	}
}
