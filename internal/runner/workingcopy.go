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
	// notes is set if the folder's other files last.
	notes *notes.Copy
}

// makeWorkingCopy writes the pinned entry over whatever is on disk.
func (r *run) makeWorkingCopy() (err error) {
	pinned := r.start.Context.Instructions
	switch pinned.WorkingCopy {
	case enum.WorkingCopyEntry:
		r.copy.dir = filepath.Join(r.folders.lock.Name(), "agent")
	case enum.WorkingCopyFiles:
		spec := notes.Spec{
			Dir: filepath.Join(r.conn.config.Home, "agents", r.start.Agent.ID), Copy: r.start.Issue.ID,
			Entry: pinned.EntryPath, Remark: r.status, Throwaway: r.start.Replay,
		}
		if r.start.Notes != nil {
			spec.Seed = r.bundles.dirs[r.start.Notes.Digest]
		}
		if r.copy.notes, err = notes.Open(r.ctx, spec); err != nil {
			return err
		}
		r.copy.dir = r.copy.notes.Dir
		// For a run that fails before its agent starts.
		r.cleanUps = append(r.cleanUps, func() {
			saving, cancel := lingering(r.conn.closing, r.conn.patience.delivery)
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
	// The folder goes by its variable, since its path differs in each run and a resumed thread keeps this text.
	guide := fmt.Sprintf("You may improve your own instructions by editing $BELAY_AGENT_DIR/%s. The change holds from your next run on.",
		r.start.Context.Instructions.EntryPath)
	if r.copy.notes != nil {
		guide += " The other files in that folder are your own notes, which last from task to task. " +
			"Read them, and keep there what you will need again."
	}
	return guide
}

// saveWorkingCopy keeps what the agent changed. Trouble here is told, and does not fail the work.
func (r *run) saveWorkingCopy(ctx context.Context) {
	if r.copy.dir == "" {
		return
	}
	if err := r.handInEntry(ctx); err != nil {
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

func (r *run) handInEntry(ctx context.Context) error {
	if r.start.Replay {
		return nil
	}
	text, err := readEntry(r.copy.dir, r.start.Context.Instructions.EntryPath)
	if err != nil || text == r.bundles.entryText {
		return err
	}
	// The commit that follows must not wait on a server that stays away.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(r.unheld, cancel)()
	reply, err := r.conn.callThroughOutage(ctx, wire.Message{Edit: &wire.Edit{Lease: r.start.Lease, Text: r.masker.String(text)}})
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

// readEntry reads outside the sandbox what the agent could write, so it stays in dir and opens only a regular file.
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
