package store

import (
	"context"
	"fmt"
	"testing"

	"github.com/belay/belay/internal/store/db"
)

func TestAWriteReadsItsOwnStatementsWithTheArgumentsThatTheyHad(t *testing.T) {
	eachStore(t, func(t *testing.T, s *Store) {
		const count = 2*maxHeldStatements + 1
		run := addRunningRun(t, s, "run").RunID
		must(t, s.Write(t.Context(), company, func(ctx context.Context, tx *Tx) error {
			var reused []byte
			for seq := range int64(count) {
				reused = fmt.Appendf(reused[:0], "%03d", seq)
				if err := tx.InsertRunEvent(ctx, db.InsertRunEventParams{RunID: run, Seq: seq + 1, Text: reused}); err != nil {
					return err
				}
			}
			events, err := tx.ListRunEvents(ctx, run, 0, count)
			for i, event := range events {
				if string(event.Text) != fmt.Sprintf("%03d", i) {
					t.Errorf("event %d has the text %q", i, event.Text)
				}
			}
			if len(events) != count {
				t.Errorf("read %d events", len(events))
			}
			return err
		}))
	})
}

func TestAWriteOfNoCompanyFailsWithItsLastStatement(t *testing.T) {
	eachStore(t, func(t *testing.T, s *Store) {
		if err := s.Write(t.Context(), NoCompany, inOrder(addCompany("lost"), breakConstraint)); err == nil || hasCompany(t, s, "lost") {
			t.Errorf("got %v, want an error and no change", err)
		}
		must(t, s.Write(t.Context(), NoCompany, addCompany("later")))
	})
}
