package store

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"strconv"

	"github.com/belay/belay/internal/store/db"
)

// ChainPosition is a position in a company's hash-chained activity log. The zero value comes before the first entry.
type ChainPosition struct {
	Seq  int64
	Hash string
}

// EntryHash computes an entry's hash from its fields and the previous entry's hash. Each field is encoded as a netstring,
// and null as "-", so two different entries never hash the same bytes.
func EntryHash(previous string, e *db.Activity) string {
	version, seq, createdAt := "belay.activity.v1", strconv.FormatInt(e.Seq, 10), strconv.FormatInt(e.CreatedAt, 10)
	text := make([]byte, 0, 1024)
	for _, field := range [...]*string{
		&version, &previous, &e.CompanyID, &seq, &e.ActorType, e.UserID, e.AgentID, e.RunID,
		&e.Action, &e.EntityType, &e.EntityID, &e.Details, &createdAt,
	} {
		if field == nil {
			text = append(text, '-')
		} else {
			text = append(append(strconv.AppendInt(text, int64(len(*field)), 10), ':'), *field...)
		}
		text = append(text, ',')
	}
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:])
}

// AppendActivity appends an entry to its company's hash-chained activity log, and sets its sequence number and hash.
//
// On PostgreSQL the log's end was read with the company's lock. Otherwise, to save a query, AppendActivity first assumes that
// the log ends at the position cached in tx.heads. A rollback or another server can make that position stale, so the insert
// takes effect only if the log really ends there. If not, AppendActivity reads the real end and tries again.
func (tx *Tx) AppendActivity(ctx context.Context, entry db.Activity) error {
	if tx.lockedID != NoCompany && tx.lockedID == entry.CompanyID {
		entry.Seq = tx.lockedHead.Seq + 1
		entry.Hash = EntryHash(tx.lockedHead.Hash, &entry)
		tx.lockedHead = ChainPosition{Seq: entry.Seq, Hash: entry.Hash}
		return tx.InsertActivity(ctx, db.InsertActivityParams(entry))
	}
	if guess, known := tx.heads.Load(entry.CompanyID); known {
		if done, err := tx.extend(ctx, guess.(ChainPosition), &entry); done || err != nil {
			return err
		}
	}
	head, err := tx.GetActivityHead(ctx, entry.CompanyID)
	if err != nil && !IsNoRows(err) {
		return err
	}
	if done, err := tx.extend(ctx, ChainPosition(head), &entry); done || err != nil {
		return err
	}
	return errors.New("the activity log grew during a write that should hold its company's lock")
}

func (tx *Tx) extend(ctx context.Context, head ChainPosition, e *db.Activity) (done bool, err error) {
	e.Seq = head.Seq + 1
	e.Hash = EntryHash(head.Hash, e)
	inserted, err := tx.ExtendActivity(ctx, db.ExtendActivityParams{
		CompanyID: e.CompanyID, Seq: e.Seq, ActorType: e.ActorType, UserID: e.UserID, AgentID: e.AgentID, RunID: e.RunID, Action: e.Action,
		EntityType: e.EntityType, EntityID: e.EntityID, Details: e.Details, CreatedAt: e.CreatedAt, Hash: e.Hash, Previous: head.Hash,
	})
	if inserted == 1 {
		tx.heads.Store(e.CompanyID, ChainPosition{Seq: e.Seq, Hash: e.Hash})
	}
	return inserted == 1, err
}
