package proof

import (
	"context"
	"errors"

	"github.com/belay/belay/internal/attest"
	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// Checkpoint is a signature over the head of a company's activity log, that is, over the newest entry's seq and hash.
type Checkpoint struct {
	attest.LogHead
	Envelope attest.Envelope `json:"envelope" doc:"The other fields, signed. This is what to keep elsewhere"`
}

// Checkpoints lists a company's checkpoints, newest first.
func (s *Service) Checkpoints(
	ctx context.Context, actor control.Actor, companyID string, p control.PageRequest,
) (page control.Page[Checkpoint], err error) {
	if err := actor.RequireCompany(ctx, s.Store, companyID); err != nil {
		return page, err
	}
	before, err := p.Number(control.Highest)
	if err != nil {
		return page, err
	}
	rows, err := s.Store.ListCheckpoints(ctx, companyID, before, p.Fetch())
	items := make([]Checkpoint, len(rows))
	for i := 0; i < len(rows) && err == nil; i++ {
		items[i], err = viewCheckpoint(rows[i])
	}
	return control.NewPage(p, items, func(c Checkpoint) (Checkpoint, string) { return c, control.NumberKey(c.Seq) }), err
}

// Checkpoint signs the head of a company's log. If that head is signed already, it returns the existing checkpoint. It adds
// no activity entry of its own, because the log would then always end in an unsigned entry.
func (s *Service) Checkpoint(ctx context.Context, actor control.Actor, companyID string) (Checkpoint, error) {
	if err := actor.RequireCompany(ctx, s.Store, companyID); err != nil {
		return Checkpoint{}, err
	}
	key, err := s.key(ctx)
	if err != nil {
		return Checkpoint{}, err
	}
	head, err := s.verifiedHead(ctx, key.PublicKey, companyID)
	if finding, ok := errors.AsType[*Finding](err); ok {
		return Checkpoint{}, fault.New(fault.Conflict,
			"nothing was signed, because %s; run `belay verify`, and restore the database from a backup", finding.Message)
	}
	if err != nil {
		return Checkpoint{}, err
	}
	row := db.Checkpoint{CompanyID: companyID, Seq: head.Seq, Hash: head.Hash, CreatedAt: store.Now()}
	envelope, err := key.SignCheckpoint(ctx, headOf(row))
	if err != nil {
		return Checkpoint{}, err
	}
	row.Envelope = jsonx.Encode(envelope)
	return control.Write(ctx, s.Store, actor, companyID, func(ctx context.Context, tx *store.Tx) (Checkpoint, error) {
		if err := tx.InsertCheckpoint(ctx, db.InsertCheckpointParams(row)); err != nil {
			return Checkpoint{}, err
		}
		stored, err := tx.GetCheckpoint(ctx, companyID, row.Seq)
		if err != nil {
			return Checkpoint{}, err
		}
		return viewCheckpoint(stored)
	})
}

// verifiedHead verifies the log from the last checkpoint to its end, and returns the position of the newest entry. This
// keeps a new checkpoint from signing a log that was truncated or rewritten.
func (s *Service) verifiedHead(ctx context.Context, key attest.PublicKey, companyID string) (store.ChainPosition, error) {
	log := chain{store: s.Store, companyID: companyID}
	last, err := s.Store.ListCheckpoints(ctx, companyID, control.Highest, 1)
	if err != nil {
		return log.verified, err
	}
	if len(last) > 0 {
		signed, err := verifyStoredCheckpoint(ctx, key, last[0])
		if err != nil {
			return log.verified, err
		}
		log.verified = store.ChainPosition{Seq: signed.Seq, Hash: signed.Hash}
		there, err := s.Store.ListActivityFrom(ctx, companyID, signed.Seq, 1)
		if err != nil {
			return log.verified, err
		}
		if len(there) == 0 || there[0].Hash != signed.Hash {
			return log.verified, wrongEntry(signed.Seq, "is no longer as the last checkpoint signed it")
		}
	}
	if err = log.advance(ctx, control.Highest); err == nil && log.verified.Seq == 0 {
		err = errEmptyLog()
	}
	return log.verified, err
}

// errEmptyLog is the finding for an empty log. A log is never empty, since its first entry records the company's creation.
func errEmptyLog() error { return wrongEntry(1, "is missing: the log is empty") }

// verifyStoredCheckpoint verifies a stored checkpoint's signature, and checks that its row matches what was signed.
func verifyStoredCheckpoint(ctx context.Context, key attest.PublicKey, row db.Checkpoint) (signed attest.LogHead, err error) {
	envelope, err := attest.ParseEnvelope([]byte(row.Envelope))
	if err == nil {
		signed, err = key.OpenCheckpoint(ctx, envelope)
	}
	if err == nil && jsonx.Encode(signed) != jsonx.Encode(headOf(row)) {
		err = errors.New("its row differs from what was signed")
	}
	if err != nil {
		return signed, wrongCheckpoint(row.Seq, err)
	}
	return signed, nil
}

func headOf(row db.Checkpoint) attest.LogHead {
	return attest.LogHead{CompanyID: row.CompanyID, Seq: row.Seq, Hash: row.Hash, CreatedAt: store.Time(row.CreatedAt)}
}

func viewCheckpoint(row db.Checkpoint) (Checkpoint, error) {
	envelope, err := jsonx.Decode[attest.Envelope](row.Envelope)
	return Checkpoint{LogHead: headOf(row), Envelope: envelope}, err
}
