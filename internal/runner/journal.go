package runner

import (
	"bufio"
	"encoding/json"
	"errors"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/wire"
)

const (
	outboxFolder = "outbox"
	// maxJournalBytes is the size above which a journal is rewritten without its acknowledged events.
	maxJournalBytes = 4 * maxOutboxBytes
)

// journal is the on-disk copy of an outbox: one JSON line for the header, then one for each event. It protects against
// the runner being killed. It is not fsynced, because a machine that reboots has lost its leases anyway. After a write
// error, as on a full disk, the run continues from memory, and the journal is written anew as soon as that works. The methods
// that an outbox calls do nothing on a nil journal.
type journal struct {
	path   string
	header journalHeader
	log    *slog.Logger
	file   *os.File
	size   int
	// broken is set from a write error until the next rewrite that succeeds.
	broken bool
}

type journalHeader struct {
	wire.Lease
	IssueID string `json:"issueId"`
	// After is the sequence number of the last event that is not in the journal.
	After int64 `json:"after"`
}

// journals returns the folder of this runner's journals. There is one per host id, since a server and a runner may
// share a home.
func (r *Runner) journals() string {
	return filepath.Join(r.config.Home, outboxFolder, r.config.Host.HostID)
}

func (r *Runner) newJournal(start wire.Start) *journal {
	if !isFolderName(start.RunID) {
		return nil
	}
	j := &journal{
		path: filepath.Join(r.journals(), start.RunID), log: r.config.Log,
		header: journalHeader{Lease: start.Lease, IssueID: start.Issue.ID},
	}
	j.rewrite(nil)
	return j
}

func (j *journal) append(event wire.Event) {
	if j != nil && j.file != nil {
		j.disableOnError(j.write(event))
	}
}

// restore tries to write a broken journal anew.
func (j *journal) restore(acknowledged int64, pending []wire.Event) {
	if j != nil && j.broken {
		j.header.After = acknowledged
		j.rewrite(pending)
	}
}

func (j *journal) compact(acknowledged int64, pending []wire.Event) {
	if j != nil && j.file != nil && j.size > maxJournalBytes {
		j.header.After = acknowledged
		j.rewrite(pending)
	}
}

func (j *journal) rewrite(events []wire.Event) {
	j.closeFile()
	staging := j.path + ".new"
	var err error
	j.size = 0
	if j.file, err = os.OpenFile(staging, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600); err == nil {
		err = j.write(j.header)
	}
	for i := 0; i < len(events) && err == nil; i++ {
		err = j.write(events[i])
	}
	if err == nil {
		err = os.Rename(staging, j.path)
	} else {
		_ = os.Remove(staging)
	}
	if err == nil && j.broken {
		j.log.Info("a run's events are on disk again", "run", j.header.RunID)
		j.broken = false
	}
	j.disableOnError(err)
}

func (j *journal) write(value any) error {
	written, err := j.file.Write(append(jsonx.Bytes(value), '\n'))
	j.size += written
	return err
}

func (j *journal) disableOnError(err error) {
	if err == nil {
		return
	}
	if !j.broken {
		j.log.Warn("a run's events are held only in memory", "run", j.header.RunID, "error", err)
	}
	j.close(false)
	j.broken = true
}

func (j *journal) closeFile() {
	if j.file != nil {
		_ = j.file.Close() // every write was checked
	}
	j.file = nil
}

func (j *journal) close(keep bool) {
	if j == nil {
		return
	}
	j.closeFile()
	j.broken = false
	if !keep {
		_ = os.Remove(j.path)
	}
}

// readJournal rebuilds an outbox from a journal. It stops at the first line that is incomplete or out of sequence.
func readJournal(path string, log *slog.Logger) (*outbox, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	lines, j := json.NewDecoder(bufio.NewReader(file)), &journal{path: path, log: log}
	if err := lines.Decode(&j.header); err != nil {
		return nil, err
	}
	if j.header.RunID != filepath.Base(path) || !isFolderName(j.header.IssueID) {
		return nil, errors.New("it is not a run's journal")
	}
	o := newOutbox(j)
	o.lastSeq = j.header.After
	for event := (wire.Event{}); lines.Decode(&event) == nil && event.Seq == o.lastSeq+1; event = (wire.Event{}) {
		o.add(event)
	}
	return o, nil
}
