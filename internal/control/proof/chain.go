package proof

import (
	"context"
	"math"
	"sort"

	"github.com/belay/belay/internal/attest"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

const entriesPerRead = 1000

// chain verifies the hash chain of a company's activity log, starting at a trusted entry. It keeps one page of entries in memory.
type chain struct {
	store     *store.Store
	companyID string
	// verified is the position of the newest entry that has been verified.
	verified store.ChainPosition
	page     []db.Activity
	// nextUnreadable is true if the entry that follows page has a column of the wrong type, and so cannot be read.
	nextUnreadable bool
}

// advance verifies the entries up to seq, or to the end of the log if that comes first.
func (c *chain) advance(ctx context.Context, seq int64) (err error) {
	for lastPage := false; c.verified.Seq < seq; c.page = c.page[1:] {
		if len(c.page) == 0 {
			if lastPage {
				return nil // do not read on until a page is empty: on a busy log that might never happen
			}
			first := c.verified.Seq + 1
			if first == 1 {
				first = math.MinInt64 // start from the lowest seq, to detect a row inserted before entry 1
			}
			if !c.nextUnreadable {
				lastPage, err = c.read(ctx, first)
			}
			if err == nil && c.nextUnreadable && len(c.page) == 0 {
				err = wrongEntry(c.verified.Seq+1, "was changed: it holds a value of the wrong type")
			}
			if err != nil || len(c.page) == 0 {
				return err
			}
		}
		switch entry, next := &c.page[0], c.verified.Seq+1; {
		case entry.Seq < next:
			return wrongEntry(entry.Seq, "was added: the log starts at entry 1")
		case entry.Seq > next:
			return wrongEntry(next, "is missing: the log goes on with entry %d", entry.Seq)
		case entry.Hash != store.EntryHash(c.verified.Hash, entry):
			return wrongEntry(next, "does not match its hash: it was changed or moved, or the one before it was replaced")
		default:
			c.verified = store.ChainPosition{Seq: entry.Seq, Hash: entry.Hash}
		}
	}
	return nil
}

// read fetches the next page. If an entry in it has a column of the wrong type, read keeps only the entries before that one
// and sets nextUnreadable.
func (c *chain) read(ctx context.Context, first int64) (lastPage bool, err error) {
	if c.page, err = c.store.ListActivityFrom(ctx, c.companyID, first, entriesPerRead); !store.IsWrongType(err) {
		return len(c.page) < entriesPerRead, err
	}
	readable := sort.Search(entriesPerRead, func(n int) bool {
		_, err := c.store.ListActivityFrom(ctx, c.companyID, first, int64(n+1))
		return err != nil
	})
	c.nextUnreadable = true
	c.page, err = c.store.ListActivityFrom(ctx, c.companyID, first, int64(readable))
	return false, err
}

// advanceToCheckpoint verifies the log up to a checkpoint, and checks that the entry there has the hash that was signed.
func (c *chain) advanceToCheckpoint(ctx context.Context, signed attest.LogHead) error {
	switch err := c.advance(ctx, signed.Seq); {
	case err != nil:
		return err
	case c.verified.Seq < signed.Seq:
		return wrongEntry(c.verified.Seq+1, "is missing: the log ends before it, but a checkpoint signed %d entries", signed.Seq)
	case c.verified.Hash != signed.Hash:
		return wrongEntry(signed.Seq, "is not the one that a checkpoint signed: the log was rewritten at or before it")
	}
	return nil
}
