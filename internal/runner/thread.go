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
	// Setting is a digest of the settings that the thread was started with and that cannot be changed when it is resumed.
	Setting string `json:"setting"`
}

// thread persists a provider's conversation between runs. Its folder is next to the agent's home. The agent can write
// only to the transcripts subfolder.
type thread struct {
	run            *run
	dir            string
	settingsDigest string
	// answered is set once the model has produced any output in this run.
	answered atomic.Bool

	mu sync.Mutex
	// resume is the thread that the provider is asked to resume. saved is the thread that the provider last reported.
	resume, saved provider.Thread
	// whyNew says why an earlier thread is not resumed.
	whyNew string
}

// openThread finds the thread to resume. The workspace's lock is held, so no other run uses it.
func (r *run) openThread() (*thread, error) {
	agent := r.start.Agent
	name := agent.ID + ".thread"
	if r.start.ReadOnly {
		// A read-only run gets its own thread. Its changes are discarded, so a normal run must not remember having made them.
		name += ".read-only"
	}
	t := &thread{
		run: r,
		dir: filepath.Join(r.hub.issueFolder(r.start.Issue.ID), name),
		settingsDigest: manifest.Digest(jsonx.Bytes([]any{
			r.start.Context.AggregateDigest, r.instructions(), r.workspace.Guidance, r.workspace.Dir, r.startFolder(),
			agent.Provider, agent.Command, agent.Model, agent.BaseURL, agent.Auth, agent.HomeMode, agent.NoRepositoryConfig,
		})),
	}
	if agent.Provider == enum.ProviderCommand {
		return t, nil
	}
	// A runner that was killed may have left a backup.
	if _, err := t.restoreBackup(); err != nil {
		return nil, err
	}
	var saved savedThread
	data, err := os.ReadFile(filepath.Join(t.dir, threadFile))
	switch {
	case errors.Is(err, os.ErrNotExist):
		return t, t.startOver("")
	case err != nil || json.Unmarshal(data, &saved) != nil:
		return t, t.startOver("the record of the last one cannot be read")
	case saved.Setting != t.settingsDigest:
		return t, t.startOver("the context, the model or the provider has changed since the last one")
	}
	t.resume = saved.Thread
	// A run that was killed did not get to mask its transcripts.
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
	t.resume, t.saved, t.whyNew = provider.Thread{}, provider.Thread{}, why
	if err := errors.Join(proc.RemoveTree(t.dir), os.MkdirAll(t.transcripts(), 0o700)); err != nil {
		return fmt.Errorf("make the folder of the agent's thread: %w", err)
	}
	return nil
}

func (t *thread) backupDir() string { return t.dir + ".aside" }

// backUpAndStartOver replaces a thread that could not be resumed with a new one. The failure may be transient, so the
// old thread is kept as a backup until the model responds in the new one.
func (t *thread) backUpAndStartOver(cause string) error {
	t.run.status("the agent's thread could not be resumed (" + cause + ")")
	if t.mask() {
		if err := os.Rename(t.dir, t.backupDir()); err != nil {
			return fmt.Errorf("set the agent's thread aside: %w", err)
		}
	}
	return t.startOver("")
}

// noteAnswer records that the model has responded, and deletes the backup thread, if there is one.
func (t *thread) noteAnswer() {
	if t.answered.Swap(true) {
		return
	}
	// Remove the record first, so that a half-deleted backup is never restored after a kill.
	_ = os.Remove(filepath.Join(t.backupDir(), threadFile))
	if err := proc.RemoveTree(t.backupDir()); err != nil {
		t.run.log.Warn("could not remove the agent's earlier thread", "error", err)
	}
}

// restoreBackup replaces the current thread, which the model never responded in, with the backup, if there is one.
func (t *thread) restoreBackup() (found bool, err error) {
	if _, err = os.Lstat(filepath.Join(t.backupDir(), threadFile)); errors.Is(err, os.ErrNotExist) {
		return false, proc.RemoveTree(t.backupDir())
	}
	if err == nil {
		err = errors.Join(proc.RemoveTree(t.dir), os.Rename(t.backupDir(), t.dir))
	}
	if err != nil {
		return false, fmt.Errorf("take back the agent's earlier thread: %w", err)
	}
	return true, nil
}

// save writes the thread's record immediately, so that it survives if the runner is killed.
func (t *thread) save(current provider.Thread) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case current == t.saved:
		return
	case t.saved.ID != "":
	case current.ID == t.resume.ID:
		t.run.status("resuming the agent's thread")
	case t.whyNew != "":
		t.run.status("starting a new thread: " + t.whyNew)
	default:
		t.run.status("starting a new thread")
	}
	t.saved = current
	path := filepath.Join(t.dir, threadFile)
	err := os.WriteFile(path+".new", jsonx.Bytes(savedThread{Thread: current, Setting: t.settingsDigest}), 0o600)
	if err == nil {
		err = os.Rename(path+".new", path)
	}
	if err != nil {
		// Remove the old record. With its stale totals, the next run would be charged for this run's usage.
		_ = os.Remove(path)
		t.run.log.Warn("could not save the agent's thread", "error", err)
	}
}

// close is called once the provider's processes have ended.
func (t *thread) close() {
	if t.run.start.Agent.Provider == enum.ProviderCommand {
		return
	}
	if found, err := t.restoreBackup(); err != nil {
		t.run.log.Warn("could not restore the agent's thread", "error", err)
	} else if found {
		t.run.status("the new thread got no answer either, so the earlier one is kept")
	}
	t.mask()
}

// mask masks the secrets in the thread's transcripts. If that fails, it deletes the thread and returns false.
func (t *thread) mask() (kept bool) {
	err := scrubTranscripts(t.transcripts(), t.run.masker)
	if err != nil {
		t.run.log.Warn("could not mask the agent's transcript, so it is dropped", "error", errors.Join(err, proc.RemoveTree(t.dir)))
	}
	return err == nil
}
