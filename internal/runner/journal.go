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
	// A journal past this size is written again without what has been acknowledged.
	maxJournalBytes = 4 * maxOutboxBytes
)

// journal is an outbox's copy on disk: a line of JSON for the heading, and then one for each event.
// It is not synced, since it is for a killed runner; a machine that restarts has lost its leases.
// If the disk fails it is given up, and the run goes on from memory. So does a nil journal.
type journal struct {
	path    string
	heading journalHeading
	log     *slog.Logger
	file    *os.File
	size    int
}

type journalHeading struct {
	wire.Lease
	IssueID string `json:"issueId"`
	// After is the number of the event before the first line.
	After int64 `json:"after"`
}

// journals is by host, since a server and a runner may share one home.
func (r *Runner) journals() string {
	return filepath.Join(r.config.Home, outboxFolder, r.config.Host.HostID)
}

func (r *Runner) newJournal(start wire.Start) *journal {
	if !isFolderName(start.RunID) {
		return nil
	}
	j := &journal{
		path: filepath.Join(r.journals(), start.RunID), log: r.config.Log,
		heading: journalHeading{Lease: start.Lease, IssueID: start.Issue.ID},
	}
	j.rewrite(nil)
	return j
}

func (j *journal) append(event wire.Event) {
	if j != nil && j.file != nil {
		j.check(j.write(event))
	}
}

func (j *journal) shorten(acknowledged int64, pending []wire.Event) {
	if j != nil && j.file != nil && j.size > maxJournalBytes {
		j.heading.After = acknowledged
		j.rewrite(pending)
	}
}

func (j *journal) rewrite(events []wire.Event) {
	j.close(true)
	staging := j.path + ".new"
	var err error
	j.size = 0
	if j.file, err = os.OpenFile(staging, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600); err == nil {
		err = j.write(j.heading)
	}
	for i := 0; i < len(events) && err == nil; i++ {
		err = j.write(events[i])
	}
	if err == nil {
		err = os.Rename(staging, j.path)
	} else {
		_ = os.Remove(staging)
	}
	j.check(err)
}

func (j *journal) write(value any) error {
	written, err := j.file.Write(append(jsonx.Bytes(value), '\n'))
	j.size += written
	return err
}

func (j *journal) check(err error) {
	if err != nil {
		j.log.Warn("a run's events are held only in memory", "run", j.heading.RunID, "error", err)
		j.close(false)
	}
}

func (j *journal) close(keep bool) {
	if j == nil {
		return
	}
	if j.file != nil {
		_ = j.file.Close() // every write was checked
	}
	if j.file = nil; !keep {
		_ = os.Remove(j.path)
	}
}

// readJournal makes an outbox of what a journal holds, up to a line that was cut short.
func readJournal(path string, log *slog.Logger) (*outbox, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	lines, j := json.NewDecoder(bufio.NewReader(file)), &journal{path: path, log: log}
	if err := lines.Decode(&j.heading); err != nil {
		return nil, err
	}
	if j.heading.RunID != filepath.Base(path) || !isFolderName(j.heading.IssueID) {
		return nil, errors.New("it is not a run's journal")
	}
	o := newOutbox(j)
	o.lastSeq = j.heading.After
	for event := (wire.Event{}); lines.Decode(&event) == nil && event.Seq == o.lastSeq+1; event = (wire.Event{}) {
		o.hold(event)
	}
	return o, nil
}
