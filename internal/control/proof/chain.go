package proof

import (
	"context"
	"math"

	"github.com/belay/belay/internal/attest"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

const entriesPerRead = 1000

// chain walks a company's log from a link that is trusted, and holds one page of it at a time.
type chain struct {
	store     *store.Store
	companyID string
	// at is the newest entry that was found sound.
	at    store.Link
	ahead []db.Activity
}

// advance checks the entries up to seq, or as far as the log goes.
func (c *chain) advance(ctx context.Context, seq int64) (err error) {
	for lastPage := false; c.at.Seq < seq; c.ahead = c.ahead[1:] {
		if len(c.ahead) == 0 {
			if lastPage {
				return nil // a busy log would never be found empty
			}
			first := c.at.Seq + 1
			if first == 1 {
				first = math.MinInt64 // or a row put before the first would go unseen
			}
			if c.ahead, err = c.store.ListActivityFrom(ctx, c.companyID, first, entriesPerRead); err != nil || len(c.ahead) == 0 {
				return err
			}
			lastPage = len(c.ahead) < entriesPerRead
		}
		switch entry, next := &c.ahead[0], c.at.Seq+1; {
		case entry.Seq < next:
			return wrongEntry(entry.Seq, "was added: the log starts at entry 1")
		case entry.Seq > next:
			return wrongEntry(next, "is missing: the log goes on with entry %d", entry.Seq)
		case entry.Hash != store.EntryHash(c.at.Hash, entry):
			return wrongEntry(next, "does not match its hash: it was changed or moved, or the one before it was replaced")
		default:
			c.at = store.Link{Seq: entry.Seq, Hash: entry.Hash}
		}
	}
	return nil
}

// reach checks the log up to a checkpoint, and that it is there as it was signed.
func (c *chain) reach(ctx context.Context, signed attest.LogHead) error {
	switch err := c.advance(ctx, signed.Seq); {
	case err != nil:
		return err
	case c.at.Seq < signed.Seq:
		return wrongEntry(c.at.Seq+1, "is missing: the log ends before it, but a checkpoint signed %d entries", signed.Seq)
	case c.at.Hash != signed.Hash:
		return wrongEntry(signed.Seq, "is not the one that a checkpoint signed: the log was rewritten at or before it")
	}
	return nil
}
