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

// chain walks a company's log from a link that is trusted, and holds one page of it at a time.
type chain struct {
	store     *store.Store
	companyID string
	// at is the newest entry that was found sound.
	at    store.ChainPosition
	ahead []db.Activity
	// cut is true if the entry after ahead cannot be read.
	cut bool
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
			if !c.cut {
				lastPage, err = c.read(ctx, first)
			}
			if err == nil && c.cut && len(c.ahead) == 0 {
				err = wrongEntry(c.at.Seq+1, "was changed: it holds a value of the wrong type")
			}
			if err != nil || len(c.ahead) == 0 {
				return err
			}
		}
		switch entry, next := &c.ahead[0], c.at.Seq+1; {
		case entry.Seq < next:
			return wrongEntry(entry.Seq, "was added: the log starts at entry 1")
		case entry.Seq > next:
			return wrongEntry(next, "is missing: the log goes on with entry %d", entry.Seq)
		case entry.Hash != store.EntryHash(c.at.Hash, entry):
			return wrongEntry(next, "does not match its hash: it was changed or moved, or the one before it was replaced")
		default:
			c.at = store.ChainPosition{Seq: entry.Seq, Hash: entry.Hash}
		}
	}
	return nil
}

// read fetches the next page. One that holds a mistyped entry is cut before it.
func (c *chain) read(ctx context.Context, first int64) (lastPage bool, err error) {
	if c.ahead, err = c.store.ListActivityFrom(ctx, c.companyID, first, entriesPerRead); !store.IsWrongType(err) {
		return len(c.ahead) < entriesPerRead, err
	}
	readable := sort.Search(entriesPerRead, func(n int) bool {
		_, err := c.store.ListActivityFrom(ctx, c.companyID, first, int64(n+1))
		return err != nil
	})
	c.cut = true
	c.ahead, err = c.store.ListActivityFrom(ctx, c.companyID, first, int64(readable))
	return false, err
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
