package workspace

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/belay/belay/internal/git"
	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/runner/workspace/clone"
)

// spareWaitLimit bounds the wait for a spare that is being made, in case the process that makes it is frozen.
const spareWaitLimit = 2 * time.Minute

// spareFolder holds a repository's spare: a checkout that is made ahead for its next issue, and that no agent, setup or filter
// has run in. Whoever changes the folder holds its lock.
type spareFolder string

func sparesIn(home string) string { return filepath.Join(home, "spares") }

func (r *Repository) spareFolder() spareFolder {
	return spareFolder(filepath.Join(sparesIn(r.spec.Home), r.mirror.key()))
}

func (f spareFolder) files() string { return filepath.Join(string(f), "files") }

// recordFile is written last and removed first, so files without it are never used.
func (f spareFolder) recordFile() string { return filepath.Join(string(f), "ready.json") }

// queue is locked by the one issue that is waiting for the spare.
func (f spareFolder) queue() string { return filepath.Join(string(f), "queue") }

// spareRecord describes a finished spare.
type spareRecord struct {
	Commit string
	Files  int
	// Rules is the step's digest of the settings that the files were written under.
	Rules string
	// Boot is the bootID. The files are not synced, so they are not trusted after a restart of the machine.
	Boot string
	// IssueID is the issue whose start had the spare made, and Repository is its project's.
	IssueID, Repository string
}

// ready returns the record, if there is a spare that can be used.
func (f spareFolder) ready() (record spareRecord, ok bool) {
	text, err := os.ReadFile(f.recordFile())
	ok = err == nil && json.Unmarshal(text, &record) == nil && exists(f.files()) &&
		git.IsID(record.Commit) && record.Rules != "" && record.Boot == bootID()
	return record, ok
}

// unlock releases a lock at once. Closing alone would leave it with any child process that is between its fork and its exec.
func unlock(lock *os.File) {
	_ = syscall.Flock(int(lock.Fd()), syscall.LOCK_UN) // on failure, the close releases it
	_ = lock.Close()
}

// usesSpares is false for a trial. The times of a spare's files would show it which of them have changed since its base.
func (s Spec) usesSpares() bool { return !s.Sealed && s.Issue.AsOf == 0 }

// canMove reports whether moving a spare to commit gives the files of a new clone, and is less work than making one.
func (m *mirror) canMove(ctx context.Context, spare spareRecord, commit string) bool {
	if spare.Commit == commit {
		return true
	}
	changes, err := m.Changes(ctx, spare.Commit, commit)
	return err == nil && len(changes) <= spare.Files/2 && !slices.ContainsFunc(changes, func(changed git.Change) bool {
		// Git does not write a file again when only its attributes change.
		return strings.EqualFold(path.Base(changed.Path), ".gitattributes")
	})
}

// checkOutFromSpare is CheckOut from the repository's spare. If that cannot be done it returns false, and dir does not exist.
func (w *Workspace) checkOutFromSpare(ctx context.Context, dir string) (done bool, err error) {
	spare, taken := w.takeSpare(ctx, dir)
	if !taken {
		return false, nil
	}
	request := w.request(ctx, clone.Create)
	request.SpareRules = spare.Rules
	report, err := w.mirror.runStep(ctx, w.spec.Confinement, dir, request)
	if err != nil {
		return false, proc.RemoveTree(dir) // a new clone reports any error that is not the spare's
	}
	w.Files = report.Files
	return true, nil
}

// takeSpare renames the spare to dir. One issue at a time waits for a spare that is being made, which is ready sooner than a
// clone begun now. The others do not wait.
func (w *Workspace) takeSpare(ctx context.Context, dir string) (spare spareRecord, taken bool) {
	folder := w.spareFolder()
	if !w.spec.usesSpares() || !exists(string(folder)) {
		return spare, false
	}
	turn, err := tryLock(ctx, folder.queue())
	if err != nil {
		return spare, false
	}
	defer unlock(turn)
	waiting, cancel := context.WithTimeout(ctx, spareWaitLimit)
	defer cancel()
	lock, err := lockFolder(waiting, string(folder), func() { w.spec.notify("waiting for the clone that is being made ahead") })
	if err != nil {
		return spare, false
	}
	defer unlock(lock)
	spare, ok := folder.ready()
	return spare, ok && w.mirror.canMove(ctx, spare, w.branch.local) && os.Rename(folder.files(), dir) == nil
}

// SparePlan is a spare that is yet to be made. It stays valid after its workspace is closed.
type SparePlan struct {
	folder  spareFolder
	mirror  *mirror
	request clone.Request
	record  spareRecord
}

// PlanSpare returns the spare for the repository's next issue, or nil if there is to be none. It is of the tip of a person's
// branch, and holds nothing of this issue.
func (w *Workspace) PlanSpare(ctx context.Context) *SparePlan {
	if w.Repository == nil || !w.spec.usesSpares() {
		return nil
	}
	record := spareRecord{
		Commit: w.TrustedCommit(ctx, w.BranchBase), Files: w.Files, Boot: bootID(),
		IssueID: w.spec.Issue.ID, Repository: w.spec.Project.Repository,
	}
	if record.Commit == "" || record.Boot == "" {
		return nil
	}
	return &SparePlan{
		folder: w.spareFolder(), mirror: newMirror(w.mirror.Dir, w.mirror.source), record: record,
		request: clone.Request{
			Step: clone.MakeSpare, Mirror: w.mirror.Dir, Branch: "spare", Kept: record.Commit, Settings: w.mirror.source.settings(),
		},
	}
}

// Make makes the spare, unless one that will do is there or the disk is short of space. When ctx ends it
// returns at once, and leaves the unfinished files to the next call or to FreeSpares.
func (p *SparePlan) Make(ctx context.Context, in Confinement) error {
	lock, err := lockFolder(ctx, string(p.folder), nil)
	if err != nil {
		return err
	}
	defer unlock(lock)
	if spare, ok := p.folder.ready(); ok && p.mirror.canMove(ctx, spare, p.record.Commit) {
		return nil
	}
	if err := p.folder.empty(ctx); err != nil {
		return err
	}
	if err := os.Mkdir(p.folder.files(), 0o755); err != nil {
		return err
	}
	in.Locks = append(slices.Clone(in.Locks), lock)
	report, err := p.mirror.runStep(ctx, in, p.folder.files(), p.request)
	if err != nil || report.Rules == "" {
		return errors.Join(err, p.folder.empty(ctx))
	}
	p.record.Rules = report.Rules
	text, err := json.Marshal(p.record)
	if err != nil {
		return err
	}
	return os.WriteFile(p.folder.recordFile(), text, 0o600)
}

// empty removes the spare. It stops early if ctx ends.
func (f spareFolder) empty(ctx context.Context) error {
	if err := os.RemoveAll(f.recordFile()); err != nil {
		return err
	}
	return removeUntilStopped(ctx, f.files())
}

// removeUntilStopped removes a tree one folder at a time, since removing a large one would hold up a runner that is stopping.
func removeUntilStopped(ctx context.Context, dir string) error {
	entries, _ := os.ReadDir(dir) // RemoveTree reports a folder that cannot be read
	for _, entry := range entries {
		if entry.IsDir() {
			if err := removeUntilStopped(ctx, filepath.Join(dir, entry.Name())); err != nil {
				return err
			}
		}
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return proc.RemoveTree(dir)
}
