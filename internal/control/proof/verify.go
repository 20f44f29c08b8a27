package proof

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"strconv"

	"github.com/belay/belay/internal/attest"
	"github.com/belay/belay/internal/blob"
	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// VerifyRequest holds the checkpoints that the caller has saved outside the server, to verify the log against.
type VerifyRequest struct {
	Checkpoints []attest.Envelope `json:"checkpoints,omitempty" maxItems:"1000" doc:"Envelopes of checkpoints that were kept elsewhere"`
}

// verification is the state of one call of Verify or VerifyAll.
type verification struct {
	*Service
	content *blob.Content
	checked Checked
	key     *attest.PublicKey
	// external holds the request's checkpoints by company id, oldest first.
	external map[string][]attest.LogHead
	seen     seenSet
}

// VerifyAll verifies every company that the actor sees.
func (s *Service) VerifyAll(ctx context.Context, actor control.Actor, in VerifyRequest) (Report, error) {
	if actor.Operator {
		return s.verify(ctx, actor, store.NoCompany, in)
	}
	return s.Verify(ctx, actor, actor.CompanyID, in)
}

// Verify checks a company's log, checkpoints, blobs and cached bundles, and changes none of them.
func (s *Service) Verify(ctx context.Context, actor control.Actor, companyID string, in VerifyRequest) (Report, error) {
	if err := actor.RequireCompany(ctx, s.Store, companyID); err != nil {
		return Report{}, err
	}
	return s.verify(ctx, actor, companyID, in)
}

func (s *Service) verify(ctx context.Context, actor control.Actor, only string, in VerifyRequest) (Report, error) {
	v := &verification{Service: s, content: blob.NewContent(s.Blobs), external: map[string][]attest.LogHead{}, seen: seenSet{}}
	err := v.run(ctx, only, in)
	finding, isFinding := errors.AsType[*Finding](err)
	if err != nil && !isFinding {
		return Report{}, err
	}
	report := Report{OK: !isFinding, Finding: finding, Checked: v.checked}
	if actor.Idempotency == nil {
		return report, nil
	}
	// This transaction changes nothing. It only stores the receipt for the request's Idempotency-Key.
	return control.Write(ctx, s.Store, actor, only, func(context.Context, *store.Tx) (Report, error) { return report, nil })
}

func (v *verification) run(ctx context.Context, only string, in VerifyRequest) error {
	if err := v.loadExternal(ctx, only, in.Checkpoints); err != nil {
		return err
	}
	err := v.eachCompany(ctx, only, func(company db.Company) error {
		err := v.checkLog(ctx, company.ID)
		if err == nil {
			err = v.checkBlobs(ctx, company.ID)
		}
		if finding, ok := errors.AsType[*Finding](err); ok {
			finding.CompanyID, finding.Message = company.ID, company.Name+": "+finding.Message
		} else if err == nil {
			v.checked.Companies++
		}
		return err
	})
	if err != nil || only != store.NoCompany {
		return err
	}
	return v.checkWholeCache(ctx)
}

// loadKey loads the public key if that has not been done yet. It is loaded lazily because the first checkpoint, and with it
// the key, may be created after the verification has started.
func (v *verification) loadKey(ctx context.Context) error {
	if v.key != nil {
		return nil
	}
	key, err := v.storedKey(ctx)
	switch {
	case store.IsNoRows(err):
		return newFinding(kindCheckpoint, keyRow,
			"there is a checkpoint, but no signing key: it was removed, or the checkpoint is another instance's")
	case errors.Is(err, errSealedKey):
		return newFinding(kindCheckpoint, keyRow, "%v", err)
	case err == nil:
		v.key = &key.PublicKey
	}
	return err
}

// loadExternal fills v.external with the request's checkpoints, after checking their signatures and that their companies exist.
func (v *verification) loadExternal(ctx context.Context, only string, envelopes []attest.Envelope) error {
	for i, envelope := range envelopes {
		if err := v.loadKey(ctx); err != nil {
			return err
		}
		signed, err := v.key.OpenCheckpoint(ctx, envelope)
		if err != nil {
			return newFinding(kindCheckpoint, strconv.Itoa(i+1), "checkpoint %d of those given is not valid: %v", i+1, err)
		}
		if only != store.NoCompany && signed.CompanyID != only {
			return fault.New(fault.Invalid, "checkpoint %d of those given is another company's; leave it out, or verify that company", i+1)
		}
		if _, err := v.Store.GetCompany(ctx, signed.CompanyID); store.IsNoRows(err) {
			return newFinding(kindCheckpoint, strconv.Itoa(i+1), "checkpoint %d of those given is of the company %s, which is gone with its log",
				i+1, signed.CompanyID)
		} else if err != nil {
			return err
		}
		v.external[signed.CompanyID] = append(v.external[signed.CompanyID], signed)
	}
	for _, heads := range v.external {
		slices.SortFunc(heads, func(a, b attest.LogHead) int { return cmp.Compare(a.Seq, b.Seq) })
	}
	return nil
}

// checkLog verifies a company's log in one pass. It compares the log with each stored and each external checkpoint, in order
// of seq.
func (v *verification) checkLog(ctx context.Context, companyID string) error {
	log, external := chain{store: v.Store, companyID: companyID}, v.external[companyID]
	defer func() { v.checked.Entries += log.verified.Seq }()
	checkUpTo := func(signed attest.LogHead) error {
		err := log.advanceToCheckpoint(ctx, signed)
		if err == nil {
			v.checked.Checkpoints++
		}
		return err
	}
	checkExternalUpTo := func(upTo int64) (err error) {
		for ; err == nil && len(external) > 0 && external[0].Seq <= upTo; external = external[1:] {
			err = checkUpTo(external[0])
		}
		return err
	}
	err := eachRow(ctx, companyID, int64(math.MinInt64), v.Store.ListCheckpointsAfter, func(row db.Checkpoint) (int64, error) {
		if err := checkExternalUpTo(row.Seq); err != nil {
			return 0, err
		}
		if err := v.loadKey(ctx); err != nil {
			return 0, err
		}
		signed, err := verifyStoredCheckpoint(ctx, *v.key, row)
		if err != nil {
			return 0, cmp.Or(log.advance(ctx, row.Seq), err)
		}
		return row.Seq, checkUpTo(signed)
	})
	if err == nil {
		err = checkExternalUpTo(control.Highest)
	}
	if err != nil {
		return err
	}
	signed := log.verified.Seq
	if err = log.advance(ctx, control.Highest); err == nil && log.verified.Seq == 0 {
		err = errEmptyLog()
	}
	v.checked.Unsigned += log.verified.Seq - signed
	return err
}
