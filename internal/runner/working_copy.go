package runner

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/runner/notes"
	"github.com/belay/belay/internal/textfile"
	"github.com/belay/belay/internal/wire"
)

// workingCopy is the folder at BELAY_AGENT_DIR. It is empty for an agent that has none.
type workingCopy struct {
	dir string
	// notes is set if the folder's files, other than the entry file, persist between runs.
	notes *notes.Copy
}

// makeWorkingCopy creates the agent's working copy, if it has one, and overwrites its entry file with the pinned version.
func (r *run) makeWorkingCopy() (err error) {
	pinned := r.start.Context.Instructions
	switch pinned.WorkingCopy {
	case enum.WorkingCopyEntry:
		r.copy.dir = filepath.Join(r.folders.lock.Name(), "agent")
	case enum.WorkingCopyFiles:
		spec := notes.Spec{
			Dir: filepath.Join(r.hub.config.Home, "agents", r.start.Agent.ID), Copy: r.start.Issue.ID,
			Entry: pinned.EntryPath, Notify: r.status, Throwaway: r.start.Replay || r.start.NoSecrets,
		}
		if r.start.Notes != nil {
			spec.Seed = r.bundles.dirs[r.start.Notes.Digest]
		}
		if r.copy.notes, err = notes.Open(r.ctx, spec); err != nil {
			return err
		}
		r.copy.dir = r.copy.notes.Dir
		// saveWorkingCopy normally saves the notes. This covers a run that fails before its agent starts.
		r.cleanUps = append(r.cleanUps, func() {
			saving, cancel := withGracePeriod(r.hub.closing, r.hub.timeouts.delivery)
			defer cancel()
			r.saveNotes(saving)
		})
	default:
		return nil
	}
	entry := filepath.Join(r.copy.dir, pinned.EntryPath)
	if err := os.MkdirAll(filepath.Dir(entry), 0o700); err != nil {
		return err
	}
	return os.WriteFile(entry, []byte(r.bundles.entryText), 0o600)
}

func (r *run) workingCopyGuide() string {
	if r.copy.dir == "" {
		return ""
	}
	// Refer to the folder by its variable, since its path differs in each run and a resumed thread keeps this text.
	guide := fmt.Sprintf("You may improve your own instructions by editing $BELAY_AGENT_DIR/%s. The change holds from your next run on.",
		r.start.Context.Instructions.EntryPath)
	if r.copy.notes != nil {
		guide += " The other files in that folder are your own notes, which last from task to task. " +
			"Read them, and keep there what you will need again."
	}
	return guide
}

// saveWorkingCopy saves the agent's changes to its instructions and notes. Errors are reported as status events and do
// not fail the run.
func (r *run) saveWorkingCopy(ctx context.Context) {
	if r.copy.dir == "" {
		return
	}
	if err := r.submitEntry(ctx); err != nil {
		r.status("the agent's edit of its instructions was not saved: " + err.Error())
	}
	r.saveNotes(ctx)
}

func (r *run) saveNotes(ctx context.Context) {
	if r.copy.notes == nil {
		return
	}
	if err := r.copy.notes.Save(ctx); err != nil {
		r.status("the agent's notes were not saved, and wait for its next run on this issue: " + err.Error())
	}
	r.copy.notes = nil
}

func (r *run) submitEntry(ctx context.Context) error {
	if r.start.Replay || r.start.NoSecrets {
		return nil
	}
	text, err := readEntry(r.copy.dir, r.start.Context.Instructions.EntryPath)
	if err != nil || text == r.bundles.entryText {
		return err
	}
	// Give up when the lease is lost, so that an unreachable server cannot block the commit that follows.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(r.leaseLost, cancel)()
	reply, err := r.hub.callWithRetry(ctx, wire.Message{Edit: &wire.Edit{Lease: r.start.Lease, Text: r.masker.String(text)}})
	switch {
	case err != nil || reply.EditKept == nil:
		return err
	case reply.EditKept.Conflict:
		r.status(fmt.Sprintf("the agent edited its instructions, but they were changed elsewhere too; "+
			"its edit is kept as revision %d, which a person can restore", reply.EditKept.Revision))
	default:
		r.status(fmt.Sprintf("the agent's edit of its instructions is now revision %d", reply.EditKept.Revision))
	}
	return nil
}

// readEntry reads the entry file. The agent controls the file and the runner reads it outside the sandbox, so readEntry
// accepts only a regular file inside dir.
func readEntry(dir, path string) (string, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return "", err
	}
	defer func() { _ = root.Close() }()
	info, err := root.Lstat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", fmt.Errorf("%s was deleted", path)
	case err != nil:
		return "", err
	case !info.Mode().IsRegular():
		return "", fmt.Errorf("%s is not a regular file", path)
	case info.Size() > manifest.MaxInstructionBytes:
		return "", fmt.Errorf("%s is over the limit of 1 MiB", path)
	}
	text, err := root.ReadFile(path)
	if err != nil {
		return "", err
	}
	return textfile.Decode(path, text)
}
